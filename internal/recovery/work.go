package recovery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/signalbox-hq/signalbox/health"
	"github.com/signalbox-hq/signalbox/internal/crew"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/witness"
)

const (
	// idlePause bounds how long a failover that another instance made goes unnoticed.
	idlePause  = 2 * time.Second
	passBudget = 2 * time.Minute
)

// errSuperseded ends a pass whose step is no longer its own.
var errSuperseded = errors.New("recovery: the step was taken over, or a new epoch has begun")

// Serve carries out the plans until ctx ends.
func (s *Service) Serve(ctx context.Context) {
	_ = s.eachGroup(func(g *group) error { // each logs its own failures
		crew.Serve(ctx, s.Log.With("group", g.name), "recover", g.bell, s.planner(g))
		return nil
	})
}

// Tick does all that is due in each plan, and all that follows from it at once.
// Any number of instances may tick together.
func (s *Service) Tick(ctx context.Context) error {
	// All groups share the loop: while one hangs, the host calls no other tick for the rest.
	var failed error
	err := crew.Tick(ctx, func(ctx context.Context, tasks *crew.Shift) (time.Duration, error) {
		var again atomic.Bool
		failed = s.eachGroup(func(g *group) error {
			pause, err := s.planner(g)(ctx, tasks)
			if err == nil && pause == 0 {
				again.Store(true)
			}
			return err
		})
		if again.Load() {
			return 0, nil
		}
		return idlePause, nil
	})
	return errors.Join(err, failed)
}

func (s *Service) planner(g *group) crew.Plan {
	return func(ctx context.Context, tasks *crew.Shift) (pause time.Duration, err error) {
		stored, err := s.Witness.Group(ctx, g.name)
		if fault.ClassOf(err) == fault.Conflict {
			return whileAtRest, nil // it needs an operator
		} else if err != nil {
			return 0, err
		}
		var claimed []Step
		asked := time.Now()
		current, err := s.update(ctx, g, stored, func(p *plan, _ *store.Tx, now store.Now) (changed bool, _ error) {
			claimed, pause = p.claim(uuid.New().String(), now)
			return len(claimed) > 0, nil
		})
		if errors.Is(err, errSuperseded) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		for _, step := range claimed {
			step.Items = slices.Clone(step.Items)
			tasks.Go(func() error {
				return (&pass{Service: s, group: g, stored: stored, plan: current, step: step}).run(ctx, asked)
			})
		}
		return min(pause, idlePause), nil
	}
}

// update lets edit change the plan of the group's epoch, which it makes first if there is none.
func (s *Service) update(ctx context.Context, g *group, stored *witness.Group, edit func(*plan, *store.Tx, store.Now) (changed bool, err error)) (current plan, err error) {
	key := plans.Key(homeOf(stored))
	err = s.DB.Update(ctx, key, func(tx *store.Tx) error {
		record, err := plans.Get(ctx, s.DB, key)
		p := &record.Value
		if err != nil || p.Epoch > stored.Epoch() {
			return cmp.Or(err, errSuperseded)
		}
		isNew := p.Epoch < stored.Epoch()
		if isNew {
			if *p, err = s.nextPlan(ctx, g, stored, record); err != nil {
				return err
			}
		}
		if isNew && p.state() != NoPlan {
			event.Record(tx, record.Now, p.event(g, event.RecoveryPlanned, "The recovery of %s from %s to %s has begun.", names.Quote(g.name), p.From, p.To))
		}
		changed, err := edit(p, tx, record.Now)
		if current = *p; changed || isNew {
			record.Save(tx, time.Time{})
		}
		return err
	})
	return current, err
}

func (s *Service) nextPlan(ctx context.Context, g *group, stored *witness.Group, last store.Record[plan]) (plan, error) {
	m := move{Move: stored.LastMove()}
	checks, err := s.Health.Statuses(ctx, g.region(m.From).Checks...)
	for _, c := range checks {
		if lastPass := c.Run.Since.Add(-c.Every); c.State == health.Down && lastPass.Before(cmp.Or(m.lostAt, m.Since)) {
			m.lostAt = lastPass
		}
	}
	return last.Value.succeed(g, m, last.Now), err
}
