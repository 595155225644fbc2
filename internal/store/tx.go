package store

import (
	"context"
	"errors"
	"fmt"
)

// Tx stages one atomic write within a partition.
type Tx struct {
	db             *DB
	partition      string
	writes         []Write
	changesRecords bool
	now            Now
	// receipt is a row that only this Tx inserts. Its key is the operation id.
	receipt string
	err     error
}

// Begin starts a write in the partition of key. Most callers want [DB.Update].
func (db *DB) Begin(key Key) *Tx {
	return &Tx{db: db, partition: key.Partition, writes: make([]Write, 0, 3)}
}

// Size returns how much has been staged, for a writer that fills a batch.
func (tx *Tx) Size() (rows, bytes int) {
	for _, w := range tx.writes {
		bytes += len(w.Value)
	}
	return len(tx.writes), bytes
}

// Commit writes what was staged. [ErrConflict] means that it certainly did not
// land; after any other error it may have.
func (tx *Tx) Commit(ctx context.Context) error {
	if len(tx.writes) > 0 && tx.receipt == "" {
		receipts.Append(tx, tx.now, struct{}{})
	}
	if tx.err != nil || len(tx.writes) == 0 {
		return tx.err
	}

	// After silence the same batch is sent again rather than decided anew: a copy
	// may still be on its way, and of identical copies only one can land.
	resent := false
	err := tx.db.retryTransient(ctx, func() error {
		err := tx.db.store.Commit(ctx, tx.partition, tx.writes)
		resent = resent || errors.Is(err, ErrTransient)
		return err
	})
	if resent && errors.Is(err, ErrConflict) {
		return tx.findReceipt(ctx)
	}
	return err
}

// findReceipt tells a conflict with our own first copy from one with another
// writer. Later writers change records but never the receipt.
func (tx *Tx) findReceipt(ctx context.Context) error {
	row, _, err := tx.db.get(ctx, Key{Partition: tx.partition, Row: tx.receipt})
	if err == nil && row.Version == Absent {
		return ErrConflict
	}
	return err
}

func (tx *Tx) change(key Key, now Now, w Write) {
	if key.Partition != tx.partition {
		tx.fail(fmt.Errorf("%w: row %s is outside partition %s", ErrLimit, key.Row, tx.partition))
	}
	tx.writes = append(tx.writes, w)
	tx.changesRecords, tx.now = true, now
}

func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}
