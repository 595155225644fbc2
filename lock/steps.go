package lock

import (
	"context"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// stepLists hold the steps of one window each. They share the lock's home, and
// are only ever written together with the lock.
var stepLists = store.Kind[[]Step]{Name: "steps", Format: 1}

// maxStepBytes leaves room for the lock's own record in the same write.
const maxStepBytes = 400 << 10

// Save records a step, a watermark or the completion of some work, unless the grant has ended.
func (s *Service) Save(ctx context.Context, by event.Actor, req Save) (outcome Outcome, err error) {
	if err := req.check(); err != nil {
		return outcome, err
	}
	err = s.update(ctx, s.target(req.Lock, by, Scope{}), func(c *change, tx *store.Tx) error {
		return s.changeSteps(ctx, c, tx, c.workOf(req), func(steps *[]Step) (changed bool, err error) {
			outcome, err = c.save(req, steps)
			return outcome.OK() && (req.Step != "" || req.Complete), err
		})
	})
	return outcome, err
}

// Discard forgets an unfinished window, so that the next run of it starts afresh.
func (s *Service) Discard(ctx context.Context, by event.Actor, name, work, reason string) (discarded bool, err error) {
	if err := fault.First(names.Required("lock", name), names.Required("work", work), names.Reason(reason)); err != nil {
		return false, err
	}
	err = s.update(ctx, s.target(name, by, Scope{}), func(c *change, tx *store.Tx) error {
		return s.changeSteps(ctx, c, tx, work, func(steps *[]Step) (bool, error) {
			discarded = c.discard(work, reason, steps)
			return discarded, nil
		})
	})
	return discarded, err
}

// Checkpoint returns a lock's progress, with the steps of work.
func (s *Service) Checkpoint(ctx context.Context, name, work string) (*Checkpoint, error) {
	if err := fault.First(names.Required("lock", name), names.Optional("work", work)); err != nil {
		return nil, err
	}
	record, err := locks.Get(ctx, s.db, locks.Key(homeOf(name)))
	if err != nil {
		return nil, err
	}
	c, err := s.view(ctx, record, name, epochs{})
	if err != nil {
		return nil, err
	}
	return s.checkpoint(ctx, c.state, work)
}

func (s *Service) checkpoint(ctx context.Context, lock *state, work string) (*Checkpoint, error) {
	checkpoint := &Checkpoint{Progress: lock.Progress, Work: work}
	if !lock.hasSteps(work) {
		return checkpoint, nil
	}
	steps, err := stepLists.Get(ctx, s.db, stepsKey(lock.Name, work))
	checkpoint.Steps = steps.Value
	return checkpoint, err
}

func (s *Service) changeSteps(ctx context.Context, c *change, tx *store.Tx, work string, edit func(*[]Step) (changed bool, err error)) (err error) {
	steps := stepLists.Assume(stepsKey(c.Name, work), store.Absent, c.now)
	if c.hasSteps(work) {
		if steps, err = stepLists.Get(ctx, s.db, steps.Key); err != nil {
			return err
		}
	}
	changed, err := edit(&steps.Value)
	switch {
	case err != nil || !changed:
		return err
	case len(steps.Value) == 0:
		steps.Delete(tx)
	case steps.Save(tx, time.Time{}) > maxStepBytes:
		return fault.New(fault.TooLarge, "too_many_steps", "the steps of work %s would pass the limit of %d KiB", names.Quote(work), maxStepBytes>>10)
	}
	return nil
}

func (p *Progress) hasSteps(work string) bool {
	w := p.window(work)
	return w != nil && w.Steps > 0
}

func stepsKey(lock, work string) store.Key { return stepLists.Key(homeOf(lock), store.ID(work)) }
