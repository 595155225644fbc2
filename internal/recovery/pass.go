package recovery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/witness"
)

// pass is one instance's turn at one step.
type pass struct {
	*Service
	group  *group
	stored *witness.Group
	// plan is as it was when the step was claimed. Only step may be changed.
	plan plan
	step Step
	// events and writes are stored with the step, and only if it is still the pass's own.
	events []event.Event
	writes []func(*plan, *store.Tx)
	// leased is a time before which no other pass can have the step.
	leased atomic.Pointer[time.Time]
}

// run does a step whose lease was asked for at claimed.
func (p *pass) run(ctx context.Context, claimed time.Time) error {
	working, cancel := context.WithTimeout(ctx, passBudget)
	// An instance that has stalled must not go on to switch a trigger once a later plan may have. Other steps are safe to finish.
	lapse := time.AfterFunc(passBudget, cancel)
	defer lapse.Stop()
	switches := p.step.Kind.switches()
	trust := func(asked time.Time) {
		const trusted = lease - time.Second
		if p.leased.Store(new(asked.Add(trusted))); switches {
			lapse.Reset(trusted - time.Since(asked))
		}
	}
	trust(claimed)
	var renewing sync.WaitGroup
	name, holder := p.step.Name(), p.step.Holder
	every := lease/3 - p.DB.Jitter(lease/12) // steps that were claimed together would all write the plan at once
	renewing.Go(func() {
		defer cancel()
		for store.Sleep(working, every) == nil {
			asked := time.Now()
			if p.renew(working, name, holder) != nil {
				return
			}
			trust(asked)
		}
	})
	err := p.do(working)
	cancel()
	renewing.Wait()
	if errors.Is(err, errSuperseded) || ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		p.step.State, p.step.Detail = p.stateAfter(err, p.step.Region), sentence(messageOf(err))
	}
	p.step.Reached = p.step.Reached || err == nil
	return p.amend(ctx, name, holder, func(current *plan, tx *store.Tx, now store.Now) {
		for _, write := range p.writes {
			write(current, tx)
		}
		event.Record(tx, now, slices.Concat(p.events, current.finish(p.group, p.step, now))...)
	}, nil)
}

func (p *pass) do(ctx context.Context) error {
	steps := map[StepKind]func(context.Context) error{
		RecallTriggers: p.recallTriggers, Endpoints: p.connect, StartTriggers: p.startTriggers, StartJob: p.startJob,
		ListRuns: p.listRuns, Rerun: p.rerunAll, CancelRuns: p.cancelRuns, StopTriggers: p.stopTriggers, watch: p.watch,
	}
	if kind := p.step.Kind; p.group.LeaveTriggers && (kind == RecallTriggers || kind.switches()) {
		p.step.State, p.step.Detail, p.step.Items = Dismissed, "The configuration now has leaveTriggers.", nil
		return nil
	}
	if do := steps[p.step.Kind]; do != nil {
		return do(ctx)
	}
	return fault.New(fault.Unavailable, "newer_format", "this version of Signalbox does not know the step; upgrade it")
}

// stateAfter says what an error in a region means.
func (p *pass) stateAfter(err error, region string) State {
	switch {
	case errors.Is(err, engine.ErrUnderWay):
		return Running
	case fault.ClassOf(err) == fault.Conflict:
		return Held
	case engine.IsOutage(err) && !names.SameRegion(region, p.plan.To) && p.step.Kind != RecallTriggers:
		return Waiting
	}
	return Failing
}

// checkEpoch comes before each call that changes something outside.
func (p *pass) checkEpoch(ctx context.Context) error {
	epoch, err := p.Witness.Epoch(ctx, p.stored.ID())
	if err == nil && epoch != p.plan.Epoch {
		return errSuperseded
	}
	return err
}

func (p *pass) renew(ctx context.Context, name, holder string) error {
	if err := p.checkEpoch(ctx); err != nil {
		return err
	}
	return p.amend(ctx, name, holder, func(current *plan, _ *store.Tx, now store.Now) {
		current.step(name).NextAt = now.Deadline(lease)
	}, errSuperseded)
}

// amend changes the plan if the step is still the holder's, and otherwise returns ifLost.
func (p *pass) amend(ctx context.Context, name, holder string, edit func(*plan, *store.Tx, store.Now), ifLost error) error {
	_, err := p.update(ctx, p.group, p.stored, func(current *plan, tx *store.Tx, now store.Now) (changed bool, err error) {
		if s := current.step(name); s == nil || s.Holder != holder {
			return false, errSuperseded
		}
		edit(current, tx, now)
		return true, nil
	})
	if errors.Is(err, errSuperseded) {
		return ifLost
	}
	return err
}

// factory returns that of the step's region.
func (p *pass) factory() (engine.Factory, error) {
	if r := p.group.region(p.step.Region); r.hasFactory() {
		return r.engine.Factory, nil
	}
	return nil, fault.New(fault.Conflict, "no_factory", "region %s no longer has a factory in the configuration", p.step.Region)
}
