package orchestration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Mode says whether stale datasets are refreshed.
type Mode string

// The modes. A new store is in Manual.
const (
	Manual    Mode = "manual"
	Automatic Mode = "automatic"
)

// Start says what becomes of the datasets when automatic mode is turned on.
type Start string

// The ways to start. StartOutdated is the default.
const (
	StartOutdated Start = "outdated"
	StartFresh    Start = "fresh"
)

// Switch asks for a mode.
type Switch struct {
	Mode  Mode
	Start Start
	// Force makes StartFresh discard recorded changes too.
	Force, DryRun bool
	Reason        string
}

// Plan is what a switch did, or would do.
type Plan struct {
	Mode Mode
	// Marked counts the datasets that it makes OUTDATED.
	Marked int
	// Pending holds those that are then to be refreshed, each after its sources.
	Pending []string
	// Problems says why engines cannot be used. Only a dry run returns any.
	Problems []string
}

// SetMode changes the mode. Setting the present one does nothing.
func (s *Service) SetMode(ctx context.Context, by event.Actor, req Switch) (plan Plan, err error) {
	if err := req.check(); err != nil {
		return plan, err
	}
	var problems []string
	if req.Mode == Automatic {
		if summary, err := s.Summary(ctx); err != nil || summary.Mode == Automatic {
			return Plan{Mode: summary.Mode}, err
		}
		if problems = s.checkEngines(ctx, !req.DryRun); len(problems) > 0 && !req.DryRun {
			return plan, fault.New(fault.Conflict, "engine_not_running", "automatic mode stays off: %s", strings.Join(problems, "; "))
		}
	}
	err = s.do(ctx, by, func(c *change) error {
		plan = c.switchMode(req)
		return nil
	})
	if plan.Problems = problems; err == nil && !req.DryRun {
		s.nudge(ctx)
	}
	return plan, err
}

func (req Switch) check() error {
	switch {
	case req.Mode == Manual && req.Start != "":
		return fault.Invalidf("start applies only to turning automatic mode on")
	case req.Force && req.Start != StartFresh:
		return fault.Invalidf("force applies only to start: fresh")
	}
	return fault.First(names.Required("mode", string(req.Mode)), names.OneOf("mode", req.Mode, Automatic, Manual),
		names.OneOf("start", req.Start, StartOutdated, StartFresh), names.Within("reason", req.Reason, names.MaxText))
}

func (h head) mode() Mode {
	if h.Automatic {
		return Automatic
	}
	return Manual
}

// switchMode writes only the head, however many datasets there are.
func (c *change) switchMode(req Switch) (plan Plan) {
	before := c.head
	if plan.Mode = before.mode(); plan.Mode == req.Mode {
		return plan
	}
	after := before
	after.Tick++
	after.Automatic, after.Switched, after.ModeBy = req.Mode == Automatic, moment{after.Tick, c.Now.Latest}, c.by.Name
	message := "The mode is now " + string(req.Mode)
	switch {
	case !after.Automatic:
	case req.Start == StartFresh:
		after.Outdated, after.Adopting, after.AdoptAll = 0, after.Tick, req.Force
		message += fmt.Sprintf(", with the datasets taken as they are (force: %t)", req.Force)
	default:
		after.Outdated = after.Tick
		message += ", with every dataset to be refreshed"
	}

	c.graph.SetHead(after)
	c.settle(c.Now)
	for _, n := range c.nodes {
		for _, d := range n.datasets {
			if n.job != nil && after.Outdated == after.Tick {
				plan.Marked++
			}
			if after.Automatic && n.oldest != never {
				plan.Pending = append(plan.Pending, d.name)
			}
		}
	}
	if req.DryRun {
		c.graph.SetHead(before)
		return plan
	}
	c.Txn.SetHead(after)
	c.record(event.Event{Kind: event.OrchestrationMode, Message: strings.TrimSpace(message + ". " + req.Reason)})
	plan.Mode = req.Mode
	return plan
}

// checkEngines returns a problem for each lane that has no healthy engine.
func (s *Service) checkEngines(ctx context.Context, wake bool) (problems []string) {
	ctx, cancel := context.WithTimeout(ctx, engine.Patience+2*time.Second)
	defer cancel()
	health := map[*engine.Entry]func() error{}
	for _, e := range s.engines {
		health[e] = sync.OnceValue(func() error { return s.ensure(ctx, e, wake) })
	}
	found := make([]string, len(s.graph.lanes))
	var wg sync.WaitGroup
	for i, l := range s.graph.lanes {
		wg.Go(func() { found[i] = s.checkLane(ctx, l, health) })
	}
	wg.Wait()
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(problem string) bool { return problem == "" })
}

func (s *Service) checkLane(ctx context.Context, l *lane, health map[*engine.Entry]func() error) (problem string) {
	engines := l.engines
	if l.group != "" {
		primary, err := s.groups.Primary(ctx, l.group)
		if err != nil {
			return fault.Public(err).Message
		}
		engines = []*engine.Entry{s.engines.Named(primary.Engine)}
	}
	problems := make([]string, len(engines))
	var wg sync.WaitGroup
	for i, e := range engines {
		wg.Go(func() {
			if err := health[e](); err != nil {
				problems[i] = fmt.Sprintf("engine %s is not running (%v)", names.Quote(e.Name), err)
			}
		})
	}
	if wg.Wait(); slices.Contains(problems, "") {
		return ""
	}
	return strings.Join(problems, "; ")
}

// ensure calls the start hook of an engine that is down, and gives it a moment to come up.
func (s *Service) ensure(ctx context.Context, e *engine.Entry, wake bool) error {
	check := func() error {
		ctx, cancel := context.WithTimeout(ctx, engine.Patience/2)
		defer cancel()
		return e.Client.Health(ctx)
	}
	down := check()
	if down == nil || !wake {
		return down
	}
	if hooked, err := e.Wake(ctx); !hooked {
		return down
	} else if err != nil {
		return fmt.Errorf("%w; its start hook failed: %w", down, err)
	}
	const checks, every = 8, 500 * time.Millisecond
	for range checks {
		if check() == nil {
			return nil
		}
		if s.db.Sleep(ctx, every) != nil {
			break
		}
	}
	return fmt.Errorf("%w; its start hook has been called, so ask again once it is up", down)
}
