package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Pauses double from the first to the longest. Conflicts clear sooner than outages do.
const (
	firstPause        = 4 * time.Millisecond
	longestOnSilence  = time.Second
	attemptsOnSilence = 14
)

// LongestOnConflict is the longest that a writer pauses after losing to another.
const LongestOnConflict = 100 * time.Millisecond

// errOutdated is a conflict that was seen coming, so nothing was sent.
var errOutdated = fmt.Errorf("%w: outdated before it was sent", ErrConflict)

// RetryConflicts calls try until it returns anything but [ErrConflict], or ctx ends.
func (db *DB) RetryConflicts(ctx context.Context, try func(attempt int) error) error {
	for attempt := 0; ; attempt++ {
		err := try(attempt)
		if !errors.Is(err, ErrConflict) {
			return err
		}
		if attempt == 0 {
			continue // one collision is no sign of a crowd
		}
		if err := db.pause(ctx, attempt, LongestOnConflict); err != nil {
			return fmt.Errorf("store: other writers came first %d times: %w", attempt+1, err)
		}
	}
}

func (db *DB) retryTransient(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		if !errors.Is(err, ErrTransient) || attempt == attemptsOnSilence {
			return err
		}
		if db.pause(ctx, attempt, longestOnSilence) != nil {
			return err
		}
	}
}

// pause sleeps for a random time, so that instances that collided drift apart.
func (db *DB) pause(ctx context.Context, attempt int, longest time.Duration) error {
	return db.Sleep(ctx, db.Jitter(min(firstPause<<min(attempt, 16), longest)))
}

func jitter(most time.Duration) time.Duration { return rand.N(most) } //nolint:gosec // no secret

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
