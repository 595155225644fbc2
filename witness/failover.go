package witness

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Failover moves a primary by force, or starts or cancels a drain. It returns
// the group as it left it. A drain is finished by [Service.FinishDrain].
func (s *Service) Failover(ctx context.Context, by event.Actor, req Failover) (g *Group, err error) {
	if _, err := s.specOf(req.Group); err != nil {
		return nil, err
	}
	if err := req.check(); err != nil {
		return nil, err
	}
	err = s.db.RetryConflicts(ctx, func(int) error {
		if g, err = s.Inspect(ctx, req.Group); err != nil {
			return err
		}
		change, err := g.failover(req, by.Name)
		if err != nil {
			return err
		}
		return s.commit(ctx, g, change)
	})
	return g, err
}

// RunTest answers a question about one of a group's runs. It may be called concurrently.
type RunTest func(context.Context, *Group, *RunRecord) (bool, error)

// FinishDrain moves the primary of a draining group if going is false for each
// of its runs. It returns the group as it left it.
func (s *Service) FinishDrain(ctx context.Context, name string, going RunTest) (g *Group, err error) {
	err = s.db.RetryConflicts(ctx, func(int) error {
		if g, err = s.Stored(ctx, name); err != nil || !g.mayFinishDrain() {
			return err
		}
		// The door is read before the runs, so an admission that the listing
		// misses has changed its version, and the move conflicts.
		door, err := doors.Get(ctx, s.db, g.door(g.Revision(), store.Present).Key)
		if err != nil {
			return err
		}
		if busy, err := s.anyRun(ctx, g, going); busy || err != nil {
			return err
		}
		return s.commitAt(ctx, g, g.finishDrain(), door)
	})
	return g, err
}

func (s *Service) anyRun(ctx context.Context, g *Group, test RunTest) (bool, error) {
	var found atomic.Bool
	var tests errgroup.Group
	tests.SetLimit(store.AtOnce)
	for run, err := range s.Runs(ctx, g, "") {
		if err != nil || found.Load() {
			return found.Load(), errors.Join(err, tests.Wait())
		}
		tests.Go(func() error {
			passes, err := test(ctx, g, &run)
			if passes || err != nil {
				found.Store(true)
			}
			return err
		})
	}
	err := tests.Wait()
	return found.Load(), err
}

// DrainVisitor calls advance, at every sweep, with the name of each draining group.
func (s *Service) DrainVisitor(advance func(ctx context.Context, name string) error) store.Visitor {
	return store.Visitor{Kind: groups.Name, Visit: func(ctx context.Context, key store.Key) error {
		record, err := groups.Get(ctx, s.db, key)
		if err != nil || record.Value.Drain == nil {
			return err
		}
		return advance(ctx, record.Value.Drain.Group)
	}}
}
