package standin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/execution"
	"github.com/signalbox-hq/signalbox/internal/standin/expression"
)

// Outcome is how a work activity ends. Work is every type of activity but control flow and Web.
type Outcome int

// The outcomes.
const (
	Succeed Outcome = iota
	Fail
	// Hang lasts until [Factory.Finish], cancellation or the activity's timeout.
	Hang
)

// Behaviour is what a work activity does.
type Behaviour struct {
	Outcome Outcome
	// Output is anything that can be written as JSON. The default is an empty object.
	Output any
	// Duration is slept before it succeeds or fails.
	Duration time.Duration
}

type scriptKey struct{ pipeline, activity string }

func scriptFor(pipeline, activity string) scriptKey { return scriptKey{fold(pipeline), fold(activity)} }

// Script sets the outcome of a work activity from now on, and keeps its output and duration.
func (f *Factory) Script(pipeline, activity string, outcome Outcome) {
	f.lock()
	defer f.mu.Unlock()
	behaviour := f.scripts[scriptFor(pipeline, activity)]
	behaviour.Outcome = outcome
	f.scripts[scriptFor(pipeline, activity)] = behaviour
}

// ScriptBehaviour sets all that a work activity does from now on.
func (f *Factory) ScriptBehaviour(pipeline, activity string, behaviour Behaviour) (err error) {
	if behaviour.Output, err = expression.Recast[any](behaviour.Output); err != nil {
		return err
	}
	f.lock()
	defer f.mu.Unlock()
	f.scripts[scriptFor(pipeline, activity)] = behaviour
	return nil
}

// Finish ends a hanging activity of a run: the oldest, if a ForEach has several.
func (f *Factory) Finish(id, activity string, outcome Outcome) error {
	if outcome == Hang {
		return fmt.Errorf("activity %s cannot finish by hanging", activity)
	}
	f.lock()
	defer f.mu.Unlock()
	r, err := f.find(id)
	if err != nil {
		return err
	}
	for _, a := range r.activities {
		if fold(a.current().Name) == fold(activity) && r.job.stopped() == nil && a.release(outcome.err()) {
			return nil
		}
	}
	return fmt.Errorf("run %s has no hanging activity %s", id, activity)
}

func (o Outcome) err() error {
	if o == Fail {
		return &execution.Error{Code: "ScriptedFailure", Message: "The activity was scripted to fail."}
	}
	return nil
}

// hang is the state of an attempt that was scripted to hang.
type hang struct {
	// finished is nil for any other attempt.
	finished chan error
	released bool
	deadline time.Time
}

// release ends the hang, and reports whether there was one.
func (h *hang) release(err error) bool {
	if h.finished == nil || h.released {
		return false
	}
	h.released = true
	h.finished <- err
	return true
}

func (a *attempt) Work(ctx context.Context, deadline time.Time) (output any, err error) {
	opts := a.job.factory.opts
	if a.finished != nil {
		err = a.awaitFinish(ctx, deadline)
	} else {
		if a.script.Duration > 0 {
			err = opts.Sleep(ctx, min(a.script.Duration, deadline.Sub(opts.Now())))
		}
		err = cmp.Or(err, a.script.Outcome.err())
	}
	if err != nil {
		return nil, err
	}
	return a.script.Output, nil
}

// awaitFinish does not sleep until the deadline, since that would send an injected clock there at once.
func (a *attempt) awaitFinish(ctx context.Context, deadline time.Time) error {
	f := a.job.factory
	now := f.lock()
	a.deadline, f.hanging = deadline, append(f.hanging, a)
	f.expireHanging(now)
	f.mu.Unlock()
	select {
	case err := <-a.finished:
		return err
	case <-time.After(deadline.Sub(now)):
		return execution.ErrTimedOut
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (f *Factory) expireHanging(now time.Time) {
	f.hanging = slices.DeleteFunc(f.hanging, func(a *attempt) bool {
		if !now.Before(a.deadline) {
			a.release(execution.ErrTimedOut)
		}
		return a.released
	})
}
