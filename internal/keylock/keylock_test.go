package keylock

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWaitersGoInOrderAndMayGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var set Set[string]
		set.Lock("key")
		set.Lock("another key")
		set.Unlock("another key")

		var served []int
		var wg sync.WaitGroup
		for i, patience := range []time.Duration{time.Hour, time.Second, time.Hour, time.Second} {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				if _, err := set.LockContext(ctx, "key"); err == nil {
					served = append(served, i)
					set.Unlock("key")
				}
			})
			synctest.Wait()
		}
		<-time.After(time.Minute)
		set.Unlock("key")
		wg.Wait()

		assert.Equal(t, []int{0, 2}, served)
		assert.Empty(t, set.entries)
	})
}
