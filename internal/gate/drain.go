package gate

import (
	"context"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/witness"
)

const (
	// drainBudget is how long a request works on a drain before leaving it to the sweep.
	drainBudget    = 3 * time.Second
	drainLookEvery = 5 * time.Second
)

// Failover moves a primary: at once if it is forced or nothing is admitted, and
// otherwise when the last admitted run has ended.
func (s *Service) Failover(ctx context.Context, by event.Actor, req witness.Failover) (*witness.Group, error) {
	g, err := s.witness.Failover(ctx, by, req)
	if err != nil {
		return nil, err
	}
	if g.Drain() != nil {
		if err := s.followGroup(ctx, g); err != nil {
			s.log.WarnContext(ctx, "the runs of a drain were left to the next sweep", "group", g.Name(), "error", err)
		}
	}
	return s.tryDrain(ctx, g), nil
}

// Visitors returns the gate's part of a sweep.
func (s *Service) Visitors() []store.Visitor {
	return []store.Visitor{
		s.witness.RunVisitor(s.review),
		s.witness.DrainVisitor(s.advanceDrain),
		tickets.Expiry(s.db), rulings.Expiry(s.db), reruns.Expiry(s.db),
	}
}

func (s *Service) advanceDrain(ctx context.Context, name string) error {
	g, err := s.witness.FinishDrain(ctx, name, s.isGoing)
	if err != nil || g.Drain() == nil || len(s.engines.Set) == 0 || !s.drainLooks.AllowN(g.Now().Earliest, 1) {
		return err
	}
	if err := s.followGroup(ctx, g); err != nil {
		return err
	}
	_, err = s.witness.FinishDrain(ctx, name, s.isGoing)
	return err
}

// tryDrain finishes a drain if it can. The caller's own change is already
// stored, so a failure here is no failure of theirs.
func (s *Service) tryDrain(ctx context.Context, g *witness.Group) *witness.Group {
	if g.Drain() == nil {
		return g
	}
	ctx, cancel := context.WithTimeout(ctx, drainBudget)
	defer cancel()
	after, err := s.witness.FinishDrain(ctx, g.Name(), s.isGoing)
	if err != nil {
		s.log.WarnContext(ctx, "drain left to the next sweep", "group", g.Name(), "error", err)
		return g
	}
	return after
}

// isGoing reports whether a drain must wait for a run. It clears away one that
// has ended, so that the next look is shorter.
func (s *Service) isGoing(ctx context.Context, g *witness.Group, run *witness.RunRecord) (bool, error) {
	if run.Value.State != witness.Admitted {
		return false, nil
	}
	err := s.review(ctx, g, run)
	return run.Value.State == witness.Admitted, err
}
