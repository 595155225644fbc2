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
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/signalbox-hq/signalbox/internal/keylock"
	"github.com/signalbox-hq/signalbox/internal/store"
)

const (
	// A stored value is the row's version followed by the row's value.
	versionBytes = 8

	cachedRows     = 4096
	cachedRowBytes = 4 << 10
)

// Store keeps rows in Pebble and syncs every commit to disk.
//
// Pebble shows a write to readers before it has synced it. An answer built on
// such a read could be undone by a power cut, so reads wait for the sync.
type Store struct {
	db    *pebble.DB
	clock func() time.Time
	// rows is held for a commit's rows until it is synced, and for a row while it
	// is read from Pebble. Commits on different rows go on together and share a sync.
	rows keylock.Set[store.Key]
	// recent holds only synced rows, and is changed only under rows.
	recent  *lru.Cache[store.Key, store.Row]
	writer  *writer
	version atomic.Uint64
}

// Open opens the store in dir, creating it if need be.
func Open(dir string, opts Options) (s *Store, err error) {
	s = &Store{clock: opts.Clock}
	if s.clock == nil {
		s.clock = time.Now
	}
	// A random start keeps this process's versions apart from those already stored.
	s.version.Store(rand.Uint64()) //nolint:gosec // not a secret
	if s.recent, err = lru.New[store.Key, store.Row](cachedRows); err != nil {
		return nil, err
	}
	if s.db, err = openPebble(dir, opts); err != nil {
		return nil, err
	}
	s.writer = newWriter(s.db)
	return s, nil
}

// Close releases the folder. No call may be in progress.
func (s *Store) Close() error { return s.db.Close() }

// Get implements [store.Store].
func (s *Store) Get(_ context.Context, key store.Key) (store.Row, store.Now, error) {
	if row, ok := s.recent.Get(key); ok {
		return row, s.now(), nil
	}
	if err := key.Check(); err != nil {
		return store.Row{}, store.Now{}, err
	}
	s.rows.Lock(key)
	defer s.rows.Unlock(key)
	row, err := s.read(key)
	return row, s.now(), err
}

// List implements [store.Store].
func (s *Store) List(_ context.Context, r store.Range) ([]store.Row, store.Now, error) {
	if err := r.Check(); err != nil || r.After >= r.Before {
		return nil, s.now(), err
	}
	it, err := s.writer.iterate(&pebble.IterOptions{
		LowerBound: append(pebbleKey(store.Key{Partition: r.Partition, Row: r.After}), 0),
		UpperBound: pebbleKey(store.Key{Partition: r.Partition, Row: r.Before}),
	})
	if err != nil {
		return nil, store.Now{}, fmt.Errorf("embedded store: %w", err)
	}
	var rows []store.Row
	for ok := it.First(); ok && len(rows) < r.Limit; ok = it.Next() {
		key := store.Key{Partition: r.Partition, Row: string(it.Key()[len(r.Partition)+1:])}
		rows = append(rows, parseRow(key, bytes.Clone(it.Value())))
	}
	return rows, s.now(), it.Close()
}

// Commit implements [store.Store].
func (s *Store) Commit(_ context.Context, partition string, writes []store.Write) error {
	if err := store.CheckBatch(partition, writes); err != nil {
		return err
	}
	defer s.lock(partition, writes)()

	changes := make([]change, len(writes))
	for i, w := range writes {
		key := store.Key{Partition: partition, Row: w.Row}
		if err := s.check(key, w.Expect); err != nil {
			return err
		}
		if changes[i].key = pebbleKey(key); !w.Delete {
			changes[i].value = append(binary.BigEndian.AppendUint64(make([]byte, 0, versionBytes+len(w.Value)), s.version.Add(1)), w.Value...)
		}
	}
	if err := s.writer.write(changes); err != nil {
		return err
	}
	for i, w := range writes {
		if w.Expect != store.Unused {
			s.remember(parseRow(store.Key{Partition: partition, Row: w.Row}, changes[i].value))
		}
	}
	return nil
}

func (s *Store) lock(partition string, writes []store.Write) (unlock func()) {
	rows := make([]string, 0, len(writes))
	for _, w := range writes {
		if w.Expect != store.Unused {
			rows = append(rows, w.Row)
		}
	}
	slices.Sort(rows) // one order for everyone, so no deadlock
	for _, row := range rows {
		s.rows.Lock(store.Key{Partition: partition, Row: row})
	}
	return func() {
		for _, row := range rows {
			s.rows.Unlock(store.Key{Partition: partition, Row: row})
		}
	}
}

// check needs the row's lock.
func (s *Store) check(key store.Key, expect store.Version) error {
	if expect == store.Unused {
		return nil
	}
	row, err := s.read(key)
	if err == nil && row.Version != expect && (expect != store.Present || row.Version == store.Absent) {
		return store.ErrConflict
	}
	return err
}

// read needs the row's lock.
func (s *Store) read(key store.Key) (store.Row, error) {
	if row, ok := s.recent.Get(key); ok {
		return row, nil
	}
	stored, closer, err := s.db.Get(pebbleKey(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return store.Row{Key: key}, nil
	}
	if err != nil {
		return store.Row{}, fmt.Errorf("embedded store: %w", err)
	}
	row := parseRow(key, bytes.Clone(stored))
	s.remember(row)
	return row, closer.Close()
}

func (s *Store) remember(row store.Row) {
	if row.Version == store.Absent || len(row.Value) > cachedRowBytes {
		s.recent.Remove(row.Key)
	} else {
		s.recent.Add(row.Key, row)
	}
}

func (s *Store) now() store.Now { return store.NowWithin(s.clock(), time.Millisecond) }

func pebbleKey(key store.Key) []byte { return []byte(key.Partition + "/" + key.Row) }

func parseRow(key store.Key, stored []byte) store.Row {
	if stored == nil {
		return store.Row{Key: key}
	}
	return store.Row{Key: key, Version: store.Version(stored[:versionBytes]), Value: stored[versionBytes:]}
}

// Exclusive marks a store that one process has to itself.
func (*Store) Exclusive() {}
