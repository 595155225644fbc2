package coalesce_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-hq/signalbox/internal/coalesce"
)

func TestThoseWhoArriveDuringACallShareTheNextOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group coalesce.Group[int]
		calls, finish, answers := 0, make(chan struct{}), make(chan int, 11)
		ask := func() {
			n, _ := group.Do(t.Context(), "key", func(context.Context) (int, error) {
				calls++
				<-finish
				return calls, nil
			})
			answers <- n
		}
		go ask()
		synctest.Wait()
		for range 10 {
			go ask()
		}
		synctest.Wait()

		finish <- struct{}{}
		assert.Equal(t, 1, <-answers)
		close(finish)
		for range 10 {
			assert.Equal(t, 2, <-answers, "an answer from before it asked would be stale")
		}
	})
}

func TestACallerLeavesWhenItsContextEnds(t *testing.T) {
	var group coalesce.Group[int]
	ctx, cancel := context.WithCancel(t.Context())
	finish := make(chan struct{})
	defer close(finish)
	_, err := group.Do(ctx, "key", func(context.Context) (int, error) {
		cancel()
		<-finish
		return 1, nil
	})
	assert.ErrorIs(t, err, context.Canceled)
}
