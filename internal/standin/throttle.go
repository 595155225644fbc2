package standin

import (
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const monitoringCallsPerMinute = 1000

// throttle holds the service's limit on monitoring calls and Resource Manager's token buckets.
type throttle struct {
	reads, writes, deletes *rate.Limiter

	mu        sync.Mutex
	monitored []time.Time // the calls of the last minute
}

func newThrottle() *throttle {
	return &throttle{reads: rate.NewLimiter(25, 250), writes: rate.NewLimiter(10, 200), deletes: rate.NewLimiter(10, 200)}
}

func (t *throttle) admitToARM(method string, now time.Time) error {
	bucket := t.writes
	switch method {
	case http.MethodGet:
		bucket = t.reads
	case http.MethodDelete:
		bucket = t.deletes
	}
	if bucket.AllowN(now, 1) {
		return nil
	}
	return tooMany("SubscriptionRequestsThrottled", time.Second) // every bucket gains a token sooner
}

func (t *throttle) admitMonitoring(now time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(t.monitored) > 0 && now.Sub(t.monitored[0]) >= time.Minute {
		t.monitored = t.monitored[1:]
	}
	if len(t.monitored) >= monitoringCallsPerMinute {
		return tooMany("TooManyPipelineRunQueryRequests", t.monitored[0].Add(time.Minute).Sub(now))
	}
	t.monitored = append(t.monitored, now)
	return nil
}

func tooMany(code string, wait time.Duration) error {
	return &Error{Status: http.StatusTooManyRequests, Code: code, Message: "too many requests; try again in " + wait.String(), RetryAfter: wait}
}
