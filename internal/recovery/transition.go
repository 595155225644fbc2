package recovery

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/witness"
)

const (
	// lease is how long other instances leave a step to one that has stopped renewing its claim.
	lease = 6 * time.Second
	// How soon a step is looked at again.
	whileRunning = 2 * time.Second
	whileWaiting = 10 * time.Second
	whileAtRest  = 30 * time.Second
	longestRetry = 5 * time.Minute
	// How long work waits for something that would only make it go better.
	setupPatience = 10 * time.Minute
	stopPatience  = time.Minute
)

// move is a change of primary, as a plan needs to know it.
type move struct {
	witness.Move
	// lostAt is zero unless the old primary's checks show it as down.
	lostAt time.Time
}

// succeed returns the plan that takes this one's place. What this one left undone about runs is in their own records.
func (p *plan) succeed(g *group, m move, now store.Now) plan {
	next := plan{Epoch: m.Epoch, From: m.From, To: m.To, Forced: m.Forced, Since: m.Since, LostAt: cmp.Or(m.lostAt, m.Since), Source: p.Source}
	switch {
	case p.Epoch == 0 && m.Epoch == 2: // it moved before any timer had run
		next.Source, next.Credible = m.From, m.lostAt.IsZero()
	case p.Epoch > 0 && p.hasTriggers():
		next.Source, next.Credible = p.To, m.lostAt.IsZero() && p.Epoch == m.Epoch-1
	}
	add := func(wanted bool, kind StepKind, region string) {
		if wanted {
			next.Steps = append(next.Steps, Step{Kind: kind, Region: region, State: Pending, Since: now.Earliest, NextAt: p.clearFor(kind, now)})
		}
	}
	to, moved := g.region(m.To), m.From != ""
	switches := moved && !g.LeaveTriggers
	add(switches && to.hasFactory(), RecallTriggers, m.From)
	add(moved && to.hasFactory(), Endpoints, m.To)
	add(switches && to.hasFactory(), StartTriggers, m.To)
	add(moved && to.Job != nil, StartJob, m.To)
	add(moved, ListRuns, m.From)
	add(moved, Rerun, m.To)
	add(moved, CancelRuns, m.From)
	for _, r := range g.regions {
		add(switches && to.hasFactory() && r.hasFactory() && r.Name != to.Name, StopTriggers, r.Name)
	}
	add(true, watch, "")
	return next
}

// clearFor returns when a step of the next plan may begin. A switch that is still
// on its way must land before any trigger is read back.
func (p *plan) clearFor(kind StepKind, now store.Now) time.Time {
	at := now.Earliest
	for _, s := range p.Steps {
		if kind.switches() && s.Kind.switches() && s.Holder != "" && s.NextAt.After(at) {
			at = s.NextAt
		}
	}
	return at
}

// awaited returns the step that must come first, or "".
func (p *plan) awaited(s *Step, now store.Now) StepKind {
	unfinished := func(other Step) bool { return other.State == Pending || other.State == Running }
	settingUp := func(kind StepKind) bool {
		return !now.Reached(p.Since.Add(setupPatience)) && unfinished(Step{State: p.stateOf(kind)})
	}
	// In a planned failover no schedule should fire in both regions. A forced one cannot wait.
	stopping := !p.Forced && !now.Reached(p.Since.Add(stopPatience)) &&
		slices.ContainsFunc(p.Steps, func(other Step) bool { return other.Kind == StopTriggers && unfinished(other) })
	switch kind := s.Kind; {
	case kind.switches() && !p.stateOf(RecallTriggers).isSettled():
		return RecallTriggers // stopping them first would wipe out what was live
	case (kind == Rerun || kind == CancelRuns) && !p.stateOf(ListRuns).isSettled():
		return ListRuns
	case (kind == StartTriggers || kind == StartJob || kind == Rerun) && settingUp(Endpoints):
		return Endpoints // the first runs would only fail
	case (kind == StartTriggers || kind == Rerun) && settingUp(StartJob):
		return StartJob
	case kind == StartTriggers && stopping:
		return StopTriggers
	}
	return ""
}

// claim takes the steps that are due, and returns how long it is until another is.
func (p *plan) claim(holder string, now store.Now) (claimed []Step, pause time.Duration) {
	pause = time.Duration(math.MaxInt64)
	for i := range p.Steps {
		switch s := &p.Steps[i]; {
		case s.NextAt.IsZero() || p.awaited(s, now) != "":
		case now.Reached(s.NextAt):
			s.Holder, s.NextAt = holder, now.Deadline(lease)
			claimed = append(claimed, *s)
		default:
			pause = min(pause, s.NextAt.Sub(now.Earliest))
		}
	}
	return claimed, pause
}

// finish stores a step as a pass left it.
func (p *plan) finish(g *group, after Step, now store.Now) (events []event.Event) {
	s := p.step(after.Name())
	before := *s
	*s = after
	s.Holder, s.Again, s.Failures = "", false, 0
	if s.State == Failing {
		s.Failures = before.Failures + 1
	}
	if s.State != before.State {
		s.Since = now.Earliest
	}
	s.NextAt = s.nextAt(now)
	if before.Again {
		s.hurry(now)
	}
	if rerun := p.step(string(Rerun)); s.Kind == CancelRuns && s.Detail != before.Detail {
		rerun.hurry(now) // an end that is confirmed allows a rerun
	}
	if s.State != before.State && s.Kind != watch {
		events = append(events, p.event(g, event.RecoveryStep, "Step %s of the recovery of %s is %s. %s", s.Name(), names.Quote(g.name), s.State, s.Detail))
	}
	return append(events, p.announce(g, now)...)
}

func (s *Step) nextAt(now store.Now) time.Time {
	switch {
	case s.Kind == watch:
		return now.Earliest.Add(whileAtRest)
	case s.State == Failing:
		return now.Earliest.Add(retryAfter(s.Failures))
	case s.State == Running && now.Reached(s.Since.Add(time.Minute)), s.State == Waiting:
		return now.Earliest.Add(whileWaiting)
	case s.State == Running:
		return now.Earliest.Add(whileRunning)
	case s.State == Held, s.Kind == StopTriggers: // a deployment may start them again
		return now.Earliest.Add(whileAtRest)
	}
	return time.Time{}
}

func retryAfter(failures int) time.Duration {
	return min(time.Second<<min(max(failures-1, 0), 16), longestRetry)
}

// hurry makes a step due now, or as soon as the pass under way has ended.
// One that is settled stays so, but for the reruns, to which an order can add.
func (s *Step) hurry(now store.Now) {
	switch {
	case s.State == Dismissed, s.State == Done && s.Kind != Rerun:
	case s.Holder != "":
		s.Again = true
	default:
		s.NextAt = now.Earliest
	}
}

func (p *plan) hurry(now store.Now) {
	for i := range p.Steps {
		p.Steps[i].hurry(now)
	}
}

func (p *plan) event(g *group, kind event.Kind, format string, args ...any) event.Event {
	return event.Event{Kind: kind, By: event.System.Name, Group: g.name, Region: p.To, Epoch: p.Epoch, Message: fmt.Sprintf(format, args...)}
}
