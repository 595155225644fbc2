package embedded

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

// change sets a key to a value, or deletes it if the value is nil.
type change struct{ key, value []byte }

// writer commits to Pebble one synced batch at a time. Changes that arrive
// meanwhile go into the next batch together, and so share its cost.
type writer struct {
	db *pebble.DB
	// turn is held, in order of arrival, while Pebble shows a batch that is not yet synced.
	turn chan struct{}

	mu   sync.Mutex
	next *sharedBatch
}

type sharedBatch struct {
	changes []change
	writes  int
	done    chan struct{}
	err     error
}

func newWriter(db *pebble.DB) *writer { return &writer{db: db, turn: make(chan struct{}, 1)} }

// write applies the changes atomically, and returns once they are on disk.
func (w *writer) write(changes []change) error {
	batch, first := w.join(changes)
	if !first {
		<-batch.done
		return batch.err
	}
	defer close(batch.done)
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	// Yielding lets requests that are ready to run join in. Unlike a pause, it
	// costs a lone write nothing.
	for joined, sealed := 1, false; !sealed; joined, sealed = w.seal(joined) {
		runtime.Gosched()
	}
	if err := w.commit(batch.changes); err != nil {
		batch.err = fmt.Errorf("embedded store: %w", err)
	}
	return batch.err
}

func (w *writer) join(changes []change) (batch *sharedBatch, first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if first = w.next == nil; first {
		w.next = &sharedBatch{done: make(chan struct{})}
	}
	w.next.changes = append(w.next.changes, changes...)
	w.next.writes++
	return w.next, first
}

// seal closes the next batch if it is large, or still has only as many writes as were seen.
func (w *writer) seal(seen int) (writes int, sealed bool) {
	const plenty = 32
	w.mu.Lock()
	defer w.mu.Unlock()
	writes = w.next.writes
	if sealed = writes == seen || writes >= plenty; sealed {
		w.next = nil
	}
	return writes, sealed
}

func (w *writer) commit(changes []change) (err error) {
	batch := w.db.NewBatch()
	defer batch.Close()
	for _, c := range changes {
		if c.value == nil {
			err = batch.Delete(c.key, nil)
		} else {
			err = batch.Set(c.key, c.value, nil)
		}
		if err != nil {
			return err
		}
	}
	return batch.Commit(pebble.Sync)
}

// iterate returns an iterator that sees only what is synced.
func (w *writer) iterate(bounds *pebble.IterOptions) (*pebble.Iterator, error) {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	return w.db.NewIter(bounds)
}
