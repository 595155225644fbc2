// Package supervise runs a command for no longer than a lease lasts.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrLost means that the lease was refused or ran out, and the command was stopped.
var ErrLost = errors.New("the lock was lost")

// Process is a running command with everything that it has started.
type Process interface {
	// Exited is closed when the command has ended.
	Exited() <-chan struct{}
	// Terminate asks it to stop. Kill leaves it no choice.
	Terminate()
	Kill()
}

// Lease is a claim that ends unless it is renewed.
type Lease struct {
	// Asked is when the request that granted it was sent. The server counts from
	// later than that, so counting from here can only err on the safe side.
	Asked time.Time
	TTL   time.Duration
	// Renew returns an error that wraps [ErrLost] if the server refuses. Any
	// other error is tried again while there is time.
	Renew func(context.Context) error
}

// grace is how long a command has between being asked to stop and being killed.
func (l Lease) grace() time.Duration { return min(l.TTL/4, 10*time.Second) }

// stopBy is when to give up renewing, so that the command is dead before the lease ends.
func (l Lease) stopBy() time.Time { return l.Asked.Add(l.TTL - l.grace() - l.TTL/20) }

// Run keeps the lease until p has exited. If ctx ends it asks p to stop, and
// still keeps the lease for as long as p takes.
func Run(ctx context.Context, lease Lease, p Process) error {
	defer context.AfterFunc(ctx, p.Terminate)()
	keeping, stopKeeping := context.WithCancel(context.WithoutCancel(ctx))
	var keeper sync.WaitGroup
	defer keeper.Wait()
	defer stopKeeping()
	lost := make(chan error, 1)
	keeper.Go(func() { lost <- lease.keep(keeping) })

	select {
	case <-p.Exited():
		return nil
	case err := <-lost:
		p.Terminate()
		select {
		case <-p.Exited():
		case <-time.After(lease.grace()):
			p.Kill()
			<-p.Exited()
		}
		return err
	}
}

func (l Lease) keep(ctx context.Context) error {
	for next := l.Asked.Add(l.TTL / 3); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(next)):
		}
		asked := time.Now()
		switch err := l.renewOnce(ctx); {
		case err == nil:
			l.Asked, next = asked, asked.Add(l.TTL/3)
		case errors.Is(err, ErrLost):
			return err
		default:
			if next = time.Now().Add(min(l.TTL/20, time.Second)); next.After(l.stopBy()) {
				return fmt.Errorf("%w: it could not be renewed in time: %w", ErrLost, err)
			}
		}
	}
}

// renewOnce leaves time for another attempt if this one hangs.
func (l Lease) renewOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, min(l.TTL/5, time.Until(l.stopBy())))
	defer cancel()
	return l.Renew(ctx)
}
