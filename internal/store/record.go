package store

import (
	"context"
	"strings"
	"time"
)

// Kind describes the records of one type.
type Kind[T any] struct {
	// Name starts the key of each record.
	Name string
	// Format rises with every change to T that an older program would lose or misread.
	Format int
}

// Record is a value as it was read. Saving or deleting it succeeds only if
// nobody has written it since.
type Record[T any] struct {
	Key   Key
	Value T
	// Now is the store's time at the read.
	Now Now

	format  int
	version Version
	due     time.Time
}

// Key returns the key of the record that belongs to home. Parts, made by [ID],
// [Ascending] or [Descending], tell several of them apart.
func (k Kind[T]) Key(home Home, parts ...string) Key {
	row := k.Name + "." + home.id
	if len(parts) > 0 {
		row += "." + strings.Join(parts, ".")
	}
	return Key{Partition: home.partition, Row: row}
}

// Get reads a record. One that does not exist has the zero value.
func (k Kind[T]) Get(ctx context.Context, db *DB, key Key) (Record[T], error) {
	return k.Reread(ctx, db, Record[T]{Key: key})
}

// Reread is [Kind.Get] for a record that was read before. If it is unchanged
// its value is kept, and so shared, rather than decoded again.
func (k Kind[T]) Reread(ctx context.Context, db *DB, earlier Record[T]) (Record[T], error) {
	row, now, err := db.get(ctx, earlier.Key)
	switch {
	case err != nil || row.Version == Absent:
		return k.Assume(earlier.Key, Absent, now), err
	case row.Version == earlier.version:
		earlier.Now = now
		return earlier, nil
	}
	return k.decode(row, now)
}

// Assume saves a read by taking a record to be [Absent] or [Present]. If it is
// not, writing it conflicts. A record assumed present must have no due time.
func (k Kind[T]) Assume(key Key, version Version, now Now) Record[T] {
	return Record[T]{Key: key, Now: now, format: k.Format, version: version}
}

func (k Kind[T]) decode(row Row, now Now) (Record[T], error) {
	e, err := decode[T](row, k.Format)
	return Record[T]{Key: row.Key, Value: e.Data, Now: now, format: k.Format, version: row.Version, due: e.Due}, err
}

// Exists reports whether the record was in the store.
func (r *Record[T]) Exists() bool { return r.version != Absent }

// Overdue reports whether the record awaits a sweep, which only a write ends.
func (r *Record[T]) Overdue() bool { return !r.due.IsZero() && r.Now.Reached(r.due) }

// Save stages the record and returns its size in bytes. Unless due is zero, the
// first [DB.Sweep] from then on visits it; an earlier sweep may do so too.
func (r *Record[T]) Save(tx *Tx, due time.Time) int {
	// A marker that is merely early is left alone: most writes then touch no marker.
	if !r.due.IsZero() && !r.Overdue() && (due.IsZero() || r.due.Before(due)) {
		due = r.due
	}
	tx.moveMarker(r.Key, r.due, due)
	value := encode(tx, &envelope[T]{Format: r.format, Due: due, Data: r.Value})
	tx.change(r.Key, r.Now, Write{Row: r.Key.Row, Expect: r.version, Value: value})
	return len(value)
}

// Delete stages the record's removal, if it exists.
func (r *Record[T]) Delete(tx *Tx) {
	if r.Exists() {
		tx.moveMarker(r.Key, r.due, time.Time{})
		tx.change(r.Key, r.Now, Write{Row: r.Key.Row, Expect: r.version, Delete: true})
	}
}
