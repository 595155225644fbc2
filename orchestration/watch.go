package orchestration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

const pollPatience = 30 * time.Second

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
		switch refusal, unsure, err := s.groups.TurnedAway(ctx, run.EngineRun); {
		case err != nil:
			return err
		case refusal == "", unsure && status.State == engine.Failed:
		case unsure && !run.RerunSafe:
			return s.giveUpOnEnded(ctx, run, refusal)
		default:
			return s.end(ctx, run, Ending{Outcome: TurnedAway, Message: refusal})
		}
	}
	switch {
	case status.Ended():
		return s.end(ctx, run, endingOf(status))
	case e == nil, status.State == engine.Unheard && s.db.Time().After(run.AcceptedAt.Add(patience)):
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
		return "sha256:" + engine.Digest(version)
	}
	return version
}

func endingOf(status engine.Status) Ending {
	if status.State == engine.Succeeded {
		return Ending{Outcome: Succeeded, Version: boundedVersion(status.Version)}
	}
	if status.Declined {
		return Ending{Outcome: TurnedAway, Message: "It " + status.Detail + "."}
	}
	if status.Message == "" {
		return Ending{Outcome: Failed, Message: "It " + status.Detail + "."}
	}
	return Ending{Outcome: Failed, Message: status.Message}
}

// canCancel is false for an engine that is not polled, which has no handle on its runs.
func (s *Service) canCancel(run *Run) bool {
	e := s.engines.ByID(run.Engine)
	return e != nil && e.PollEvery() > 0 && run.accepted() && !run.Foreign
}

// cancel tells a run that has timed out or been voided to stop. A poll sees whether it does.
func (s *Service) cancel(ctx context.Context, run *Run) error {
	err := engine.ErrCannotCancel
	if s.canCancel(run) {
		asking, cancel := context.WithTimeout(ctx, engine.Patience)
		defer cancel()
		var asked bool
		if asked, err = s.engines.ByID(run.Engine).Client.Cancel(asking, run.EngineRun); err == nil && !asked && !run.Voided {
			return nil // it had ended, and may have succeeded while nobody was looking
		}
	}
	switch {
	case run.Voided:
		return s.giveUpOn(ctx, run, fmt.Sprintf("group %s failed over while it ran in %s", names.Quote(run.Group), run.Region))
	case errors.Is(err, engine.ErrCannotCancel):
		return s.giveUpOn(ctx, run, "it passed its timeout, and its engine cannot cancel it")
	case s.db.Time().After(run.deadline().Add(patience)):
		return s.giveUpOn(ctx, run, "it passed its timeout, and has not stopped since it was cancelled")
	}
	return nil
}

// checkEpoch finds forced failovers. A planned one waits for the runs.
func (s *Service) checkEpoch(ctx context.Context, group string, runs []*Run) error {
	epoch, err := s.groups.Epoch(ctx, group)
	for _, run := range runs {
		if err == nil && epoch > run.Epoch && run.accepted() { // sending the others finds out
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
