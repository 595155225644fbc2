package simulation_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"
)

// world is one run of the simulation. It lives in a synctest bubble, whose clock
// moves only when every goroutine waits, and every call waits for a time that the seed picks.
//
// The world's own code runs under its mutex, which it gives up only to wait or to call the product.
type world struct {
	sync.Mutex
	*scenario
	began  time.Time
	actors sync.WaitGroup
	// busy counts the actors that must end before the world can be at rest.
	busy   int
	faults faults
	calm   bool

	// repeats counts the rolls of each label at the moment rolledAt.
	repeats  map[uint64]uint64
	rolledAt time.Duration
	// digest sums all rolls, so two runs that made the same calls at the same times have the same.
	digest uint64
	trace  io.Writer
	broken error
	counts map[string]int

	table    *table
	fleet    *fleet
	regions  *regions
	group    *group
	locks    *locks
	datasets *datasets
	messages *messages
}

func (w *world) now() time.Duration { return time.Since(w.began) }

func (w *world) note(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%10.3f "+format+"\n", append([]any{w.now().Seconds()}, args...)...)
	}
}

// require keeps the first broken promise, since the others may only follow from it.
func (w *world) require(kept bool, promise, format string, args ...any) {
	if w.counts[promise]++; !kept && w.broken == nil {
		w.broken = fmt.Errorf("%s is broken at %.3fs: %s", promise, w.now().Seconds(), fmt.Sprintf(format, args...))
		w.note("%v", w.broken)
	}
}

// roll returns dice that depend on the seed, the time and the labels alone. One stream
// for all would depend on the order of goroutines that wake together, and so on that of maps.
func (w *world) roll(labels ...string) dice {
	const fnvPrime = 1099511628211
	if now := w.now(); now != w.rolledAt {
		w.rolledAt = now
		clear(w.repeats)
	}
	hash := w.seed
	for _, label := range labels {
		for _, c := range []byte(label) {
			hash = (hash ^ uint64(c)) * fnvPrime
		}
	}
	w.repeats[hash]++
	d := newDice(hash, uint64(w.rolledAt)*fnvPrime+w.repeats[hash])
	w.digest += d.Uint64()
	return d
}

// outside runs what waits or calls the product.
func (w *world) outside(do func()) {
	w.Unlock()
	defer w.Lock()
	do()
}

func (w *world) sleep(d time.Duration) { w.outside(func() { time.Sleep(d) }) }

// wait sleeps for up to most, unless ctx ends.
func (w *world) wait(ctx context.Context, d dice, most time.Duration) error {
	timer, delay := time.After(d.between(0, most)), d.between(0, time.Millisecond)
	w.outside(func() {
		select {
		case <-timer:
		case <-ctx.Done():
			time.Sleep(delay) // a context wakes its children in no order
		}
	})
	return ctx.Err()
}

// actor is a person, a pipeline or a call that is still on its way.
type actor struct {
	*world
	dice
	name string
	// muddled is set once a call has failed or been repeated, so that the product may know what the actor does not.
	muddled bool
}

// spawn starts an actor that the world waits for.
func (w *world) spawn(name string, act func(*actor)) {
	w.busy++
	w.daemon(name, func(a *actor) {
		act(a)
		w.busy--
	})
}

// daemon starts an actor that may go on while the world is at rest.
func (w *world) daemon(name string, act func(*actor)) {
	a := &actor{world: w, dice: w.roll(name), name: name}
	w.actors.Go(func() {
		w.Lock()
		defer w.Unlock()
		a.pause(0, time.Millisecond)
		act(a)
	})
}

func (a *actor) pause(least, most time.Duration) { a.sleep(a.between(least, most)) }

type dice struct{ *rand.Rand }

func newDice(a, b uint64) dice { return dice{rand.New(rand.NewPCG(a, b))} }

func (d dice) chance(p float64) bool { return d.Float64() < p }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(cmp.Or(most-least, 1))))
}

func (d dice) pick[T any](from ...T) T { return from[d.IntN(len(from))] }
