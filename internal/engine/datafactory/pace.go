package datafactory

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// A factory allows 1,000 monitoring calls a minute, which its users need too.
// One instance makes at most half of them.
const (
	callsPerSecond = 5
	callsInBurst   = 200
)

const (
	defaultRetryAfter = 5 * time.Second
	longestRetryAfter = time.Hour
	// longestWait is how long a call waits for its turn before it gives up.
	longestWait = 30 * time.Second
)

// pace keeps all of an instance's calls to one factory within its limits.
type pace struct {
	title   string
	db      *store.DB
	limiter *rate.Limiter

	mu        sync.Mutex
	notBefore time.Time
}

func newPace(title string, db *store.DB) *pace {
	return &pace{title: title, db: db, limiter: rate.NewLimiter(callsPerSecond, callsInBurst)}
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

// backOff holds every call back for as long as a Retry-After header says.
func (p *pace) backOff(retryAfter string) error {
	now, delay := p.db.Clock(), defaultRetryAfter
	if seconds, err := strconv.ParseUint(retryAfter, 10, 31); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(retryAfter); err == nil {
		delay = at.Sub(now)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := now.Add(min(delay, longestRetryAfter)); until.After(p.notBefore) {
		p.notBefore = until
	}
	return &engine.Throttled{Engine: p.title, Wait: p.notBefore.Sub(now)}
}

func (p *pace) quietUntil() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.notBefore
}
