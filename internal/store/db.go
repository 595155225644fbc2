package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"github.com/signalbox-hq/signalbox/internal/keylock"
)

// AtOnce is how many independent calls to the store one piece of work keeps in
// flight. On Table Storage its time is all round trips.
const AtOnce = 16

// DB reads and changes records in a [Store]. It is safe for concurrent use.
type DB struct {
	// Clock may be minutes off, so it only measures spans and tells moments apart. See [DB.Time].
	Clock func() time.Time
	// Sleep waits between attempts.
	Sleep func(context.Context, time.Duration) error
	// Jitter picks a wait that is shorter than the given one.
	Jitter func(time.Duration) time.Duration

	store    Store
	turns    keylock.Set[Key]
	instance string
	commits  atomic.Int64
	// behind is how far Clock was behind the store at the last read, at least.
	behind   atomic.Int64
	guarded  bool
	standing atomic.Pointer[Standing]
}

// NewDB returns a DB on s.
func NewDB(s Store) *DB {
	return &DB{Clock: time.Now, Sleep: Sleep, Jitter: jitter, store: s, instance: strings.ToLower(rand.Text()[:13])}
}

// Update runs decide, which reads the record at key and stages changes, and
// commits them. If another writer came first it starts over, so decide must be
// safe to run again.
func (db *DB) Update(ctx context.Context, key Key, decide func(*Tx) error) error {
	myTurn := false
	defer func() {
		if myTurn {
			db.turns.Unlock(key)
		}
	}()
	return db.RetryConflicts(ctx, func(int) error {
		tx := db.Begin(key)
		if err := decide(tx); err != nil {
			return err
		}
		// Within one process, writers of a record queue up instead of colliding.
		// Those that change no record never wait.
		if tx.changesRecords && !myTurn {
			waited, err := db.turns.LockContext(ctx, key)
			if myTurn = err == nil; waited {
				return cmp.Or(err, errOutdated)
			}
		}
		return tx.Commit(ctx)
	})
}

// IsExclusive reports whether no other process can be using the store.
func (db *DB) IsExclusive() bool {
	_, exclusive := db.store.(interface{ Exclusive() })
	return exclusive
}

// Now returns the store's time, and so also shows that the store answers.
func (db *DB) Now(ctx context.Context) (Now, error) {
	if db.guarded { // for the same read, each tick notices a table that was replaced
		record, err := db.learnStanding(ctx)
		return record.Now, err
	}
	_, now, err := db.get(ctx, standingKey)
	return now, err
}

// Time returns a moment that has certainly come, by the store's last answer and the time since. It makes no call.
// It is the one to compare with what the store or another service has dated.
func (db *DB) Time() time.Time { return db.Clock().Add(time.Duration(db.behind.Load())) }

func (db *DB) noteTime(now Now, err error) {
	if err == nil {
		db.behind.Store(int64(now.Earliest.Sub(db.Clock())))
	}
}

// Refine returns the likeliest moment within now: the instance's own time, if that is possible.
func (db *DB) Refine(now Now) time.Time {
	switch at := db.Clock().UTC(); {
	case at.Before(now.Earliest):
		return now.Earliest
	case at.After(now.Latest):
		return now.Latest
	default:
		return at
	}
}

func (db *DB) get(ctx context.Context, key Key) (row Row, now Now, err error) {
	err = db.read(ctx, func() error {
		row, now, err = db.store.Get(ctx, key)
		db.noteTime(now, err)
		return err
	})
	return row, now, err
}

func (db *DB) list(ctx context.Context, r Range) (rows []Row, now Now, err error) {
	err = db.read(ctx, func() error {
		rows, now, err = db.store.List(ctx, r)
		db.noteTime(now, err)
		return err
	})
	return rows, now, err
}
