package orchestration

import (
	"context"

	"github.com/signalbox-hq/signalbox/internal/event"
)

// giveUpOn stops expecting to learn a run's outcome.
func (s *Service) giveUpOn(ctx context.Context, run *Run, why string) error {
	switch {
	case run.Foreign && !run.Voided: // its lock still keeps other runs out
		return s.end(ctx, run, Ending{Outcome: Abandoned, Message: why})
	case run.RerunSafe:
		return s.end(ctx, run, Ending{Outcome: Failed, Message: "Its outcome is unknown: " + why + "."})
	case run.Doubt != "" && !run.Resend:
		return nil
	}
	return s.amend(ctx, run, func(c *change, now *Run) { c.doubt(now, why, false) })
}

// giveUpOnEnded is for a run that has stopped, so that no drain need wait for it.
func (s *Service) giveUpOnEnded(ctx context.Context, run *Run, why string) error {
	if run.Group != "" && !run.Foreign {
		if _, err := s.groups.End(ctx, run); err != nil {
			return err
		}
	}
	return s.giveUpOn(ctx, run, why)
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
