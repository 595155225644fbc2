package supervise_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/supervise"
)

const ttl = time.Minute

// job works for five hours, and once asked to stop takes some time to tidy up.
type job struct {
	exited  chan struct{}
	exit    func()
	tidying time.Duration
}

func startJob(tidying time.Duration) *job {
	j := &job{exited: make(chan struct{}), tidying: tidying}
	j.exit = sync.OnceFunc(func() { close(j.exited) })
	time.AfterFunc(5*time.Hour, j.exit)
	return j
}

func (j *job) Exited() <-chan struct{} { return j.exited }
func (j *job) Terminate()              { time.AfterFunc(j.tidying, j.exit) }
func (j *job) Kill()                   { j.exit() }

// server keeps a lease, answering each renewal as trouble says.
type server struct {
	start, expires time.Time
	trouble        func(ctx context.Context, elapsed time.Duration) error
}

func (s *server) run(ctx context.Context, j *job) error {
	s.start, s.expires = time.Now(), time.Now().Add(ttl)
	return supervise.Run(ctx, supervise.Lease{Asked: s.start, TTL: ttl, Renew: func(ctx context.Context) error {
		if time.Now().After(s.expires) {
			return supervise.ErrLost
		}
		err := s.trouble(ctx, time.Since(s.start))
		if err == nil {
			s.expires = time.Now().Add(ttl)
		}
		return err
	}}, j)
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAJobOutlivesBriefTrouble(t *testing.T) {
	for name, trouble := range map[string]func(context.Context, time.Duration) error{
		"an outage": func(_ context.Context, elapsed time.Duration) error {
			if elapsed > 10*time.Minute && elapsed < 10*time.Minute+40*time.Second {
				return errors.New("no answer")
			}
			return nil
		},
		"one request that hangs": func(ctx context.Context, elapsed time.Duration) error {
			if elapsed == 10*time.Minute {
				return hang(ctx)
			}
			return nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{trouble: trouble}
			require.NoError(t, s.run(t.Context(), startJob(0)), name)
			assert.Equal(t, 5*time.Hour, time.Since(s.start))
		})
	}
}

func TestAJobIsDeadBeforeALeaseThatCannotBeRenewedEnds(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"refused connections": func(context.Context) error { return errors.New("no answer") },
		"a server that hangs": hang,
	} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{trouble: func(ctx context.Context, elapsed time.Duration) error {
				if elapsed > 10*time.Minute {
					return fail(ctx)
				}
				return nil
			}}
			require.ErrorIs(t, s.run(t.Context(), startJob(time.Hour)), supervise.ErrLost, name)
			assert.WithinRange(t, time.Now(), s.expires.Add(-ttl/4), s.expires.Add(-time.Second), name)
		})
	}
}

func TestARefusalStopsTheJobAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{trouble: func(context.Context, time.Duration) error { return supervise.ErrLost }}
		require.ErrorIs(t, s.run(t.Context(), startJob(time.Second)), supervise.ErrLost)
		assert.Equal(t, ttl/3+time.Second, time.Since(s.start))
	})
}

func TestAnInterruptedJobKeepsItsLeaseWhileItTidiesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s := &server{trouble: func(context.Context, time.Duration) error { return nil }}
		require.NoError(t, s.run(ctx, startJob(10*time.Minute)))
		assert.Equal(t, 11*time.Minute, time.Since(s.start))
		assert.True(t, s.expires.After(time.Now()))
	})
}
