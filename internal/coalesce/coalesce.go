// Package coalesce lets callers that ask the same question share one answer,
// without ever giving them an answer from before they asked.
package coalesce

import (
	"context"

	"golang.org/x/sync/singleflight"

	"github.com/signalbox-hq/signalbox/internal/keylock"
)

// Group runs one call per key at a time. Its zero value is ready to use.
type Group[T any] struct {
	next  singleflight.Group
	turns keylock.Set[string]
}

// Do returns the result of a call that began after Do did. Those who arrive
// during one call share the next, which runs under the first one's context.
func (g *Group[T]) Do(ctx context.Context, key string, call func(context.Context) (T, error)) (value T, err error) {
	result := g.next.DoChan(key, func() (any, error) {
		if _, err := g.turns.LockContext(ctx, key); err != nil {
			return value, err
		}
		defer g.turns.Unlock(key)
		g.next.Forget(key)
		return call(ctx)
	})
	select {
	case r := <-result:
		shared, _ := r.Val.(T)
		return shared, r.Err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
