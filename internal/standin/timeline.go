package standin

import (
	"slices"
	"time"
)

// timeline is every value that something has had, so that queries can lag.
type timeline[T any] []moment[T]

type moment[T any] struct {
	since time.Time
	value T
}

func (t *timeline[T]) set(now time.Time, value T) {
	*t = append(*t, moment[T]{now, value})
}

func (t *timeline[T]) current() T {
	return (*t)[len(*t)-1].value
}

// lagging returns the value of lag ago, if there was one.
func (t *timeline[T]) lagging(now time.Time, lag time.Duration) (value T, existed bool) {
	for _, m := range slices.Backward(*t) {
		if lag == 0 || !m.since.After(now.Add(-lag)) {
			return m.value, true
		}
	}
	return value, false
}
