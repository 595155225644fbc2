// Package replica keeps a set of entries both in the store and in memory, for
// decisions that depend on too many of them to read each time.
//
// Every change is one batch that rewrites a head row by its version, so changes
// happen one at a time across all instances. The batch also holds a copy of what
// it changed, by which the others catch up. Memory is checked against the head
// before each use, so a transaction costs one read and at most one write however
// large the set is.
package replica

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/store"
)

// Model is told of every change, whoever made it, and of its undoing. It must
// not alter what it is given. Calls to it and to operations never overlap.
type Model[H, E any] interface {
	SetHead(H)
	// Replace has nil for an entry that did not exist, or no longer does.
	Replace(before, after *E)
}

// Op is one caller's part of a transaction. It may be run again.
type Op[H, E any] struct {
	// Read, if set, reads rows that only transactions write.
	Read func(context.Context) error
	// Apply must change nothing if it returns an error.
	Apply func(*Txn[H, E]) error
}

// Replica is one instance's copy. It is safe for concurrent use.
type Replica[H, E any] struct {
	journal[H, E]

	// turn guards the journal and pace, and mu the calls that are waiting.
	turn    chan struct{}
	pace    pace
	mu      sync.Mutex
	waiting []*call[H, E]
}

type call[H, E any] struct {
	Op[H, E]
	err  error
	done chan struct{}
}

// New returns a replica that loads itself on first use. Name starts the keys of its rows.
func New[H, E any](db *store.DB, name string, format int, model Model[H, E]) *Replica[H, E] {
	return &Replica[H, E]{journal: newJournal(db, name, format, model), turn: make(chan struct{}, 1)}
}

// Do runs an operation on the latest state, and returns once its changes are
// stored. Operations that arrive together share one transaction.
func (r *Replica[H, E]) Do(ctx context.Context, op Op[H, E]) error {
	c := &call[H, E]{Op: op, done: make(chan struct{})}
	r.mu.Lock()
	r.waiting = append(r.waiting, c)
	r.mu.Unlock()
	for {
		select {
		case <-c.done:
			return c.err
		case r.turn <- struct{}{}:
			r.lead(ctx, c)
		case <-ctx.Done():
			if r.withdraw(c) {
				return ctx.Err()
			}
			r.turn <- struct{}{} // its transaction ends first, and may put it back
			<-r.turn
		}
		if isClosed(c.done) {
			return c.err
		}
	}
}

func isClosed(done chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (r *Replica[H, E]) withdraw(c *call[H, E]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.Index(r.waiting, c)
	if i >= 0 {
		r.waiting = slices.Delete(r.waiting, i, i+1)
	}
	return i >= 0
}

var errAborted = errors.New("replica: a transaction panicked")

// lead runs one transaction for those that have waited longest, and gives up the turn.
func (r *Replica[H, E]) lead(ctx context.Context, own *call[H, E]) {
	defer func() { <-r.turn }()
	if isClosed(own.done) {
		return
	}
	// It acts for others too, so it does not end with its own caller.
	const budget = 8 * time.Second
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), budget)
	defer cancel()
	r.pace.before(ctx, r.db)

	r.mu.Lock()
	batch := slices.Clone(r.waiting[:min(len(r.waiting), fullRows)])
	r.waiting = slices.Delete(r.waiting, 0, len(batch))
	r.mu.Unlock()

	applied, err := 0, errAborted
	defer func() { r.answer(batch, applied, err) }()
	err = r.db.RetryConflicts(ctx, func(attempt int) (err error) {
		applied, err = r.transact(ctx, batch, attempt > 0)
		return err
	})
}

// answer puts back the calls that did not fit.
func (r *Replica[H, E]) answer(batch []*call[H, E], applied int, err error) {
	if errors.Is(err, errAborted) {
		r.load = &load{} // memory may hold half a change
	}
	if err != nil {
		applied = len(batch)
	}
	r.mu.Lock()
	r.waiting = slices.Insert(r.waiting, 0, batch[applied:]...)
	r.mu.Unlock()
	for _, c := range batch[:applied] {
		if err != nil {
			c.err = err
		}
		close(c.done)
	}
}

func (r *Replica[H, E]) transact(ctx context.Context, batch []*call[H, E], behind bool) (applied int, err error) {
	began := r.db.Clock()
	if err := r.catchUp(ctx, behind); err != nil {
		return 0, err
	}
	var reads errgroup.Group
	reads.SetLimit(store.AtOnce)
	for _, c := range batch {
		if c.Read != nil {
			reads.Go(func() error { return c.Read(ctx) })
		}
	}
	if err := reads.Wait(); err != nil {
		return 0, err
	}
	txn, number := r.begin(), r.number
	for ; applied < len(batch) && !txn.Full(); applied++ {
		batch[applied].err = batch[applied].Apply(txn)
	}
	if err = txn.commit(ctx); r.number > number {
		r.pace.wrote(began, r.db.Clock())
	}
	return applied, err
}
