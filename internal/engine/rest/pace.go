package rest

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Limit is how fast one instance may call a service. The zero value sets no limit.
type Limit struct {
	PerSecond rate.Limit
	Burst     int
}

const (
	defaultRetryAfter = 5 * time.Second
	longestRetryAfter = time.Hour
	// longestWait is how long a call waits for its turn before it gives up.
	longestWait = 30 * time.Second
)

// pace keeps all of an instance's calls to one service within its limits.
type pace struct {
	title   string
	db      *store.DB
	limiter *rate.Limiter

	mu        sync.Mutex
	notBefore time.Time
}

func newPace(title string, limit Limit, db *store.DB) *pace {
	return &pace{title: title, db: db, limiter: rate.NewLimiter(cmp.Or(limit.PerSecond, rate.Inf), limit.Burst)}
}

// wait returns when a call may be made. It fails at once if that is too late for ctx.
func (p *pace) wait(ctx context.Context) error {
	now := p.db.Clock()
	turn := p.limiter.ReserveN(now, 1)
	delay := max(turn.DelayFrom(now), p.quietUntil().Sub(now))
	if delay <= 0 {
		return nil
	}
	deadline, bounded := ctx.Deadline()
	if delay > longestWait || bounded && delay > time.Until(deadline) || p.db.Sleep(ctx, delay) != nil {
		turn.CancelAt(now)
		return &engine.Throttled{Engine: p.title, Wait: delay}
	}
	if more := p.quietUntil().Sub(p.db.Clock()); more > 0 { // another call was refused meanwhile
		return &engine.Throttled{Engine: p.title, Wait: more}
	}
	return nil
}

// backOff holds every call back for as long as the service has asked.
func (p *pace) backOff(delay time.Duration) error {
	now := p.db.Clock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := now.Add(delay); until.After(p.notBefore) {
		p.notBefore = until
	}
	return &engine.Throttled{Engine: p.title, Wait: p.notBefore.Sub(now)}
}

func (p *pace) quietUntil() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.notBefore
}
