package orchestration

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

const (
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
	release := s.hold(ctx, run)
	started, err := e.Client.Start(ctx, engine.Launch{
		Key: run.ID, Job: run.Job, Parameters: run.Parameters, Datasets: run.Datasets, Attempt: run.Attempt, Inputs: run.Inputs,
	})
	release()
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
				if r.Resend {
					r.Doubt, r.Resend = "", false
				}
			})
		}
	})
}

// hold renews the lease on sending a run until release is called, so that a slow answer brings no repeat.
func (s *Service) hold(ctx context.Context, run *Run) (release func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for store.Sleep(ctx, sendLease/2) == nil {
			_ = s.amend(ctx, run, func(c *change, now *Run) { // at worst it is sent again
				c.editRun(now, func(r *Run) { r.NextAt = c.Now.Deadline(sendLease) })
			})
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

func (s *Service) missed(ctx context.Context, run *Run, err error) error {
	why := fault.Public(err).Message
	switch outcome := engine.OutcomeOf(err); {
	case outcome == engine.Refused && run.Sends == 1:
		return s.end(ctx, run, Ending{Outcome: Failed, Message: why})
	case outcome == engine.Refused, outcome == engine.Ambiguous: // a refusal says nothing of an earlier send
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
