// Package embedded is a [store.Store] in a local folder, on Pebble, for one process.
package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/signalbox-hq/signalbox/internal/keylock"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// A stored value is the row's version followed by the row's value.
const versionBytes = 8

// Store keeps rows in Pebble and syncs every commit to disk.
//
// Pebble shows a write to readers before it has synced it. An answer built on
// such a read could be undone by a power cut, so reads wait for the sync.
type Store struct {
	db    *pebble.DB
	clock func() time.Time
	// writing holds a commit's rows until it is synced. Commits on different rows
	// go on together and share a sync.
	writing keylock.Set[store.Key]
	syncing atomic.Int64
	version atomic.Uint64
}

// Open opens the store in dir, creating it if need be.
func Open(dir string, opts Options) (*Store, error) {
	db, err := openPebble(dir, opts)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, clock: opts.Clock}
	if s.clock == nil {
		s.clock = time.Now
	}
	// A random start keeps this process's versions apart from those already stored.
	s.version.Store(rand.Uint64()) //nolint:gosec // not a secret
	return s, nil
}

// Close releases the folder. No call may be in progress.
func (s *Store) Close() error { return s.db.Close() }

// Get implements [store.Store].
func (s *Store) Get(_ context.Context, key store.Key) (store.Row, store.Now, error) {
	if err := key.Check(); err != nil {
		return store.Row{}, store.Now{}, err
	}
	row, err := s.read(key)
	s.writing.Wait(key)
	return row, s.now(), err
}

// List implements [store.Store].
func (s *Store) List(_ context.Context, r store.Range) ([]store.Row, store.Now, error) {
	if err := r.Check(); err != nil || r.After >= r.Before {
		return nil, s.now(), err
	}
	it, err := s.db.NewIter(&pebble.IterOptions{
		LowerBound: append(pebbleKey(r.Partition, r.After), 0),
		UpperBound: pebbleKey(r.Partition, r.Before),
	})
	if err != nil {
		return nil, store.Now{}, fmt.Errorf("embedded store: %w", err)
	}
	var rows []store.Row
	for ok := it.First(); ok && len(rows) < r.Limit; ok = it.Next() {
		key := store.Key{Partition: r.Partition, Row: string(it.Key()[len(r.Partition)+1:])}
		rows = append(rows, parseRow(key, it.Value()))
	}
	if err = it.Close(); err == nil && s.syncing.Load() > 0 {
		err = s.db.LogData(nil, pebble.Sync)
	}
	return rows, s.now(), err
}

// Commit implements [store.Store].
func (s *Store) Commit(_ context.Context, partition string, writes []store.Write) error {
	if err := store.CheckBatch(partition, writes); err != nil {
		return err
	}
	rows := make([]string, len(writes))
	for i, w := range writes {
		rows[i] = w.Row
	}
	slices.Sort(rows) // one order for everyone, so no deadlock
	for _, row := range rows {
		s.writing.Lock(store.Key{Partition: partition, Row: row})
	}
	defer func() {
		for _, row := range rows {
			s.writing.Unlock(store.Key{Partition: partition, Row: row})
		}
	}()

	batch := s.db.NewBatch()
	defer batch.Close()
	for _, w := range writes {
		if err := s.stage(batch, partition, w); err != nil {
			return err
		}
	}
	s.syncing.Add(1)
	defer s.syncing.Add(-1)
	return batch.Commit(pebble.Sync)
}

func (s *Store) stage(batch *pebble.Batch, partition string, w store.Write) error {
	row, err := s.read(store.Key{Partition: partition, Row: w.Row})
	switch {
	case err != nil:
		return err
	case row.Version != w.Expect && (w.Expect != store.Present || row.Version == store.Absent):
		return store.ErrConflict
	case w.Delete:
		return batch.Delete(pebbleKey(partition, w.Row), nil)
	}
	value := binary.BigEndian.AppendUint64(make([]byte, 0, versionBytes+len(w.Value)), s.version.Add(1))
	return batch.Set(pebbleKey(partition, w.Row), append(value, w.Value...), nil)
}

func (s *Store) read(key store.Key) (store.Row, error) {
	value, closer, err := s.db.Get(pebbleKey(key.Partition, key.Row))
	if errors.Is(err, pebble.ErrNotFound) {
		return store.Row{Key: key}, nil
	}
	if err != nil {
		return store.Row{}, fmt.Errorf("embedded store: %w", err)
	}
	return parseRow(key, value), closer.Close()
}

func (s *Store) now() store.Now { return store.NowWithin(s.clock(), time.Millisecond) }

func pebbleKey(partition, row string) []byte { return []byte(partition + "/" + row) }

func parseRow(key store.Key, stored []byte) store.Row {
	return store.Row{Key: key, Version: store.Version(stored[:versionBytes]), Value: bytes.Clone(stored[versionBytes:])}
}
