package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// trialGap is how long a namespace that is down is left alone after each failure.
const trialGap = time.Second

// namespace remembers whether sends are getting through, so that an outage costs one timeout and not one for each message.
type namespace struct {
	Namespace
	timeout time.Duration
	log     *slog.Logger

	mu      sync.Mutex
	current *connection
	// failure is why it is marked down, or nil.
	failure   error
	nextTrial time.Time
}

// parcel is a message on its way to an entity.
type parcel struct {
	entity string
	send   func(context.Context, Sender) error
}

func parcelOf(entity string, m *azservicebus.Message) parcel {
	return parcel{entity, func(ctx context.Context, s Sender) error { return s.SendMessage(ctx, m, nil) }}
}

// outcome is how one namespace took a parcel.
type outcome struct {
	namespace string
	err       error
}

// post sends in the background, whatever becomes of its caller: only a whole timeout shows that a namespace hangs.
func (n *namespace) post(p parcel, outcomes chan<- outcome) {
	c, err := n.connect()
	if err != nil {
		outcomes <- outcome{n.Name, err}
		return
	}
	begin(context.Background(), n.timeout, func(ctx context.Context) error { return c.send(ctx, p) }, func(err error) {
		n.learn(c, err)
		outcomes <- outcome{n.Name, err}
	})
}

// send is post for a caller that waits.
func (n *namespace) send(ctx context.Context, p parcel) error {
	c, err := n.connect()
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	if deadline, hasOne := ctx.Deadline(); c.proven.Load() && (!hasOne || time.Until(deadline) > n.timeout) {
		return n.sendHere(ctx, c, p)
	}
	outcomes := make(chan outcome, 1)
	n.post(p, outcomes)
	select {
	case o := <-outcomes:
		return o.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendHere saves a goroutine, which is a fifth of a send's time on a fast network.
func (n *namespace) sendHere(ctx context.Context, c *connection, p parcel) error {
	bounded, cancel := context.WithTimeout(ctx, n.timeout)
	defer cancel()
	err := classify(c.send(bounded, p))
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	n.learn(c, err)
	return err
}

func (n *namespace) connect() (_ *connection, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current == nil {
		n.current, err = n.dial()
	}
	return n.current, err
}

// learn takes no refusal for an outage, since that may be about one entity alone.
func (n *namespace) learn(c *connection, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch silent := errors.Is(err, ErrOutage); {
	case c != n.current:
	case silent || errors.Is(err, ErrThrottled):
		if n.failure == nil {
			n.log.Warn("a namespace is marked down", "error", err)
		}
		n.failure, n.nextTrial = err, time.Now().Add(trialGap)
		if silent {
			n.current = nil
			c.close()
		}
	case n.failure != nil:
		n.log.Info("a namespace answers again")
		n.failure = nil
	}
}

// down returns why the namespace is marked down, or nil.
func (n *namespace) down() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.failure == nil {
		return nil
	}
	return fmt.Errorf("marked down, since %w", n.failure)
}

// trial now and then sends a spare copy to a namespace that is down. Nobody waits for it.
func (n *namespace) trial(p parcel) {
	n.mu.Lock()
	due := time.Now().After(n.nextTrial)
	if due {
		n.nextTrial = time.Now().Add(n.timeout + trialGap)
	}
	n.mu.Unlock()
	if due {
		n.post(p, make(chan outcome, 1))
	}
}

func (n *namespace) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current != nil {
		n.current.close()
		n.current = nil
	}
}
