package store

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/fault"
)

var (
	standings = Kind[Standing]{Name: "store", Format: 1}
	// Servers and restores both insert this row first, so only one of them gets an empty store.
	standingKey = Key{Partition: partitions[0], Row: standings.Name + "."}
)

// Phase says whether a store may be used. It only moves towards Open.
type Phase string

// The phases.
const (
	// Restoring means that rows are missing, so nothing is answered.
	Restoring Phase = "restoring"
	// Held means that it is whole, but admits nothing without an operator's word.
	Held Phase = "held"
	Open Phase = "open"
)

// Standing is what is stored about the store itself. All but Phase is zero unless it was restored.
type Standing struct {
	Phase Phase `json:"phase"`
	// Floor is above every token, epoch and version that the store it replaces can have issued.
	Floor int64 `json:"floor,omitzero"`
	// Backup is the digest of the file, which was begun at TakenAt.
	Backup  string    `json:"backup,omitzero"`
	TakenAt time.Time `json:"takenAt,omitzero"`
}

// ErrRestoring is the answer of a store whose restore has not finished.
var ErrRestoring = fault.New(fault.Unavailable, "store_restoring",
	"the store is half restored; let signalbox restore finish, or if it was stopped, run it again with the same file")

// CheckOpen refuses what would let a run start in a store that is held.
func (s Standing) CheckOpen() error {
	if s.Phase != Held {
		return nil
	}
	return fault.New(fault.Conflict, "store_held",
		"the store was restored from a backup of %s, and knows of no run; once those that the old store admitted have stopped: signalbox restore resume --reason WHY",
		s.TakenAt.Format(time.RFC3339))
}

// Guard makes db a server's: it marks the store as in use, and reads nothing
// from one that is half restored. It must be called before db is used.
func (db *DB) Guard() { db.guarded = true }

// Unguarded returns another DB on the same store, which neither marks it nor minds its phase.
func (db *DB) Unguarded() *DB {
	plain := NewDB(db.store)
	plain.Clock, plain.Sleep, plain.Jitter = db.Clock, db.Sleep, db.Jitter
	return plain
}

// Standing is as of a guarded DB's last read, and costs none of its own.
func (db *DB) Standing() Standing {
	if known := db.standing.Load(); known != nil {
		return *known
	}
	return Standing{}
}

// ReadStanding returns a record that does not exist if neither a server nor a restore has used the store.
func (db *DB) ReadStanding(ctx context.Context) (Record[Standing], error) {
	return standings.Get(ctx, db, standingKey)
}

// ChangeStanding is [DB.Update] for the store's standing.
func (db *DB) ChangeStanding(ctx context.Context, decide func(*Tx, *Record[Standing]) error) error {
	return db.Update(ctx, standingKey, func(tx *Tx) error {
		record, err := db.ReadStanding(ctx)
		if err != nil {
			return err
		}
		return decide(tx, &record)
	})
}

// learnStanding marks a store that has no standing as open.
func (db *DB) learnStanding(ctx context.Context) (record Record[Standing], err error) {
	err = db.Unguarded().ChangeStanding(ctx, func(tx *Tx, stored *Record[Standing]) error {
		if !stored.Exists() {
			stored.Value.Phase = Open
			stored.Save(tx, time.Time{})
		}
		record = *stored
		return nil
	})
	if err != nil {
		return record, err
	}
	if db.standing.Store(&record.Value); record.Value.Phase == Restoring {
		return record, ErrRestoring
	}
	return record, nil
}

// read makes a call that reads. Until the store is known to be open, its standing is read alongside.
func (db *DB) read(ctx context.Context, try func() error) error {
	if !db.guarded || db.Standing().Phase == Open {
		return db.retryTransient(ctx, try)
	}
	knownWhole := db.Standing().Phase == Held
	var learning errgroup.Group
	learning.Go(func() error {
		_, err := db.learnStanding(ctx)
		return err
	})
	err := db.retryTransient(ctx, try)
	if err := fault.First(learning.Wait(), err); err != nil || knownWhole || db.Standing().Floor == 0 {
		return err
	}
	return db.retryTransient(ctx, try) // the restore may have finished between the two reads
}

// CheckWritable shows that writes are allowed, by making one whose condition cannot hold.
func (db *DB) CheckWritable(ctx context.Context) error {
	err := db.retryTransient(ctx, func() error {
		return db.store.Commit(ctx, partitions[0], []Write{{Row: "never.", Expect: Present, Value: markerValue}})
	})
	if errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}
