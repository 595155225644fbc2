package orchestration

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Each of these makes a call about a run, and then records what came of it.

const (
	pollPatience = 30 * time.Second
	// recordBudget outlasts the caller: an answer that is not recorded must be asked for again.
	recordBudget = 4 * time.Second
)

func (s *Service) send(ctx context.Context, run *Run, decided time.Time) error {
	e := s.engines.ByID(run.Engine)
	if e == nil {
		return s.giveUpOn(ctx, run, fault.Public(engine.Retired(run.Engine)).Message)
	}
	if run.Group != "" {
		switch admission, err := s.groups.Admit(ctx, run); {
		case err != nil:
			return err
		case admission == Revoked:
			return s.void(ctx, run)
		case admission == Refused:
			s.memory.change(func() { clear(s.memory.surveys) })
			return s.end(ctx, run, Ending{Outcome: unsent, Message: "group " + names.Quote(run.Group) + " is failing over"})
		}
	}
	if s.db.Clock().Sub(decided) > sendLease/2 {
		return nil // after such a stall, another instance may be about to deal with it
	}
	started, err := e.Client.Start(ctx, engine.Launch{
		Key: run.ID, Job: run.Job, Parameters: run.Parameters, Datasets: run.Datasets, Attempt: run.Attempt, Inputs: run.Inputs,
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordBudget)
	defer cancel()
	switch {
	case err != nil:
		return s.missed(ctx, run, err)
	case started.Status.Ended():
		return s.end(ctx, run, endingOf(started.Status))
	}
	return s.amend(ctx, run, func(c *change, now *Run) {
		if !now.accepted() {
			c.editRun(now, func(r *Run) {
				r.EngineRun, r.AcceptedAt, r.News, r.AlertedSlow = started.RunID, c.Now.Latest, "", false
			})
		}
	})
}

func (s *Service) missed(ctx context.Context, run *Run, err error) error {
	why := fault.Public(err).Message
	switch outcome := engine.OutcomeOf(err); {
	case outcome == engine.Refused:
		return s.end(ctx, run, Ending{Outcome: Failed, Message: why})
	case outcome == engine.Ambiguous:
		return s.giveUpOn(ctx, run, why)
	case outcome == engine.Unsent && run.Sends == 1:
		s.memory.change(func() { s.memory.resting[run.Engine] = s.db.Clock().Add(restAfterMiss) })
		return s.end(ctx, run, Ending{Outcome: unsent, Message: why})
	}
	wait := doubled(time.Second/2, run.Sends-1, time.Minute)
	if throttled, ok := errors.AsType[*engine.Throttled](err); ok {
		wait = max(wait, throttled.Wait)
	}
	return s.amend(ctx, run, func(c *change, now *Run) {
		if now.Sends == run.Sends && !now.accepted() {
			c.editRun(now, func(r *Run) { r.News, r.NextAt = "is not confirmed: "+why, c.Now.Deadline(wait) })
		}
	})
}

func (w *shift) interval(e *engine.Entry) time.Duration {
	if w.pollNow || e == nil {
		return 0
	}
	return e.PollEvery() - tendEvery/2 // so that a tick which comes a little early is not missed
}

func (s *Service) poll(ctx context.Context, engineID string, runs []*Run) error {
	refs := make([]engine.Ref, len(runs))
	for i, run := range runs {
		refs[i] = engine.Ref{Engine: engineID, RunID: run.EngineRun}
	}
	asking, cancel := context.WithTimeout(ctx, pollPatience)
	defer cancel()
	statuses := s.engines.Status(asking, refs)

	var writes errgroup.Group
	writes.SetLimit(store.AtOnce)
	for i, run := range runs {
		writes.Go(func() error { return s.hear(ctx, run, statuses[refs[i]]) })
	}
	return writes.Wait()
}

func (s *Service) hear(ctx context.Context, run *Run, status engine.Status) error {
	e := s.engines.ByID(run.Engine)
	if status.Ended() && e.Factory != nil {
		if refusal, err := s.groups.TurnedAway(ctx, run.EngineRun); err != nil {
			return err
		} else if refusal != "" {
			return s.end(ctx, run, Ending{Outcome: TurnedAway, Message: refusal})
		}
	}
	switch {
	case status.Ended():
		return s.end(ctx, run, endingOf(status))
	case e == nil, status.State == engine.Unheard && s.db.Clock().After(run.AcceptedAt.Add(patience)):
		return s.giveUpOn(ctx, run, "it "+status.Detail)
	case status.Detail == run.News:
		return nil
	}
	return s.amend(ctx, run, func(c *change, now *Run) {
		c.editRun(now, func(r *Run) { r.News = status.Detail })
	})
}

// boundedVersion keeps long versions apart, which cutting them short would not.
func boundedVersion(version string) string {
	if names.Optional("version", version) != nil {
		return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(version)))
	}
	return version
}

func endingOf(status engine.Status) Ending {
	if status.State == engine.Succeeded {
		return Ending{Outcome: Succeeded, Version: boundedVersion(status.Version)}
	}
	if status.Message == "" {
		return Ending{Outcome: Failed, Message: "It " + status.Detail + "."}
	}
	return Ending{Outcome: Failed, Message: status.Message}
}

// cancel tells a run that has timed out or been voided to stop. A poll sees whether it does.
func (s *Service) cancel(ctx context.Context, run *Run) error {
	err := engine.ErrCannotCancel
	if e := s.engines.ByID(run.Engine); e != nil && run.accepted() && !run.Foreign {
		asking, cancel := context.WithTimeout(ctx, engine.Patience)
		defer cancel()
		_, err = e.Client.Cancel(asking, run.EngineRun)
	}
	switch {
	case run.Voided:
		return s.giveUpOn(ctx, run, fmt.Sprintf("group %s failed over while it ran in %s", names.Quote(run.Group), run.Region))
	case errors.Is(err, engine.ErrCannotCancel):
		return s.giveUpOn(ctx, run, "it passed its timeout, and its engine cannot cancel it")
	case s.db.Clock().After(run.deadline().Add(patience)):
		return s.giveUpOn(ctx, run, "it passed its timeout, and has not stopped since it was cancelled")
	}
	return nil
}

// checkEpoch finds forced failovers. A planned one waits for the runs.
func (s *Service) checkEpoch(ctx context.Context, group string, runs []*Run) error {
	primary, err := s.groups.Primary(ctx, group)
	if fault.ClassOf(err) == fault.NotFound {
		return nil // it is no longer configured, and so cannot fail over
	}
	for _, run := range runs {
		if err == nil && primary.Epoch > run.Epoch && run.accepted() { // sending the others finds out
			err = s.void(ctx, run)
		}
	}
	return err
}

func (s *Service) void(ctx context.Context, run *Run) error {
	// Its end may have let a drain finish a moment ago, and be about to be recorded.
	if voided, err := s.groups.End(ctx, run); err != nil || !voided {
		return err
	}
	var marked *Run
	err := s.amend(ctx, run, func(c *change, now *Run) {
		marked = c.editRun(now, func(r *Run) { r.Voided, r.NextAt = true, c.Now.Deadline(cancelEvery) })
	})
	if err != nil || marked == nil {
		return err
	}
	return s.cancel(ctx, marked)
}

// giveUpOn stops expecting to learn a run's outcome.
func (s *Service) giveUpOn(ctx context.Context, run *Run, why string) error {
	switch {
	case run.Foreign && !run.Voided: // its lock still keeps other runs out
		return s.end(ctx, run, Ending{Outcome: Abandoned, Message: why})
	case run.RerunSafe:
		return s.end(ctx, run, Ending{Outcome: Failed, Message: "Its outcome is unknown: " + why + "."})
	case run.Doubt != "":
		return nil
	}
	return s.amend(ctx, run, func(c *change, now *Run) { c.doubt(now, why) })
}

// amend changes a run as it is now, if it has not ended.
func (s *Service) amend(ctx context.Context, run *Run, edit func(c *change, now *Run)) error {
	return s.do(ctx, event.System, func(c *change) error {
		if now := c.runs[run.ID]; now != nil {
			edit(c, now)
		}
		return nil
	})
}

func (s *Service) end(ctx context.Context, run *Run, end Ending) error {
	_, err := s.endBy(ctx, event.System, run, end)
	return err
}

// endBy returns how the run is recorded as having ended, or "" if it had already.
func (s *Service) endBy(ctx context.Context, by event.Actor, run *Run, end Ending) (recorded Outcome, err error) {
	// The admission goes first. If this instance dies in between, the run is still there to be ended again.
	var voided bool
	if run.Group != "" && (!run.Foreign || end.Outcome != Abandoned) {
		if voided, err = s.groups.End(ctx, run); err != nil {
			return "", err
		}
	}
	err = s.do(ctx, by, func(c *change) error {
		recorded = ""
		// Another instance may have sent it since, so that it is not unsent after all.
		if now := c.runs[run.ID]; now != nil && (end.Outcome != unsent || now.Sends == run.Sends && !now.accepted()) {
			recorded = c.finish(now, end, voided)
		}
		return nil
	})
	return recorded, err
}
