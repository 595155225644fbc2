package execution

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/standin/expression"
	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

const (
	defaultBatch        = 20
	maxBatch            = 50
	defaultUntilTimeout = 7 * day
)

// executeInside carries out a container's activities. Their error code does not come out with their failure.
func (s *scope) executeInside(ctx context.Context, activities []*pipeline.Activity) error {
	failure := s.executeAll(ctx, activities)
	if failure == nil {
		return nil
	}
	return &Error{
		Code:    "ActivityFailed",
		Message: fmt.Sprintf("Activity failed because an inner activity failed; Inner activity name: %s, Error: %s", failure.Activity, failure.Message),
	}
}

func (t *task) ifCondition(ctx context.Context) (any, error) {
	holds, err := boolean(t.input["expression"])
	if err != nil {
		return nil, err
	}
	branch := t.activity.Inner.IfFalse
	if holds {
		branch = t.activity.Inner.IfTrue
	}
	return nil, t.inner().executeInside(ctx, branch)
}

func (t *task) switchOn(ctx context.Context) (any, error) {
	on, ok := t.input["on"].(string)
	if !ok {
		return nil, fmt.Errorf("a Switch needs a String, not %s", expression.TypeOf(t.input["on"]))
	}
	cases, branch := t.activity.Inner.Cases, t.activity.Inner.Default
	if i := slices.IndexFunc(cases, func(c pipeline.Case) bool { return c.Value == on }); i >= 0 {
		branch = cases[i].Activities
	}
	return nil, t.inner().executeInside(ctx, branch)
}

func (t *task) items() ([]any, error) {
	items, ok := t.input["items"].([]any)
	if !ok {
		return nil, fmt.Errorf("items must be an Array, not %s", expression.TypeOf(t.input["items"]))
	}
	return items, nil
}

// forEach goes through every item, whatever becomes of the others.
func (t *task) forEach(ctx context.Context) (any, error) {
	items, err := t.items()
	if err != nil {
		return nil, err
	}
	width, err := t.width()
	if err != nil {
		return nil, err
	}
	var passes errgroup.Group
	passes.SetLimit(width)
	for i, item := range items {
		pass := t.inner()
		pass.iteration, pass.item = i, &item
		passes.Go(func() error { return pass.executeInside(ctx, t.activity.Inner.Body) })
	}
	return nil, passes.Wait()
}

func (t *task) width() (int, error) {
	given, err := expression.Recast[struct {
		Sequential bool `json:"isSequential"`
		Batch      *int `json:"batchCount"`
	}](t.input)
	switch {
	case err != nil, given.Sequential:
		return 1, err
	case given.Batch == nil:
		return defaultBatch, nil
	case *given.Batch < 1 || *given.Batch > maxBatch:
		return 0, fmt.Errorf("batchCount must be from 1 to %d", maxBatch)
	}
	return *given.Batch, nil
}

// until goes on after a pass that fails, and fails for it at the end.
func (t *task) until(ctx context.Context) (any, error) {
	given, err := expression.Recast[struct {
		Timeout timespan `json:"timeout"`
	}](t.input)
	if err != nil {
		return nil, err
	}
	t.limit(given.Timeout.or(defaultUntilTimeout))
	var failure error
	before := t.inner()
	for i := 0; ctx.Err() == nil; i++ {
		pass := before.inner()
		pass.iteration, pass.deadline = i, t.deadline
		if err := pass.executeInside(ctx, t.activity.Inner.Body); err != nil {
			failure = err
		}
		t.adopt(pass, t.activity.Inner.Body)
		if t.overdue() {
			return nil, ErrTimedOut
		}
		if done, err := pass.holds(t.activity.Settings["expression"]); err != nil {
			return nil, err
		} else if done {
			return nil, failure
		}
	}
	return nil, ctx.Err()
}
