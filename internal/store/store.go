// Package store is where all state lives. [Store] is the small interface that
// Table Storage and the embedded store implement; [DB] builds typed records,
// retries, a log and due times on top of it.
package store

import (
	"context"
	"errors"
	"time"
)

var (
	// ErrConflict means that a write's condition did not hold, and nothing was written.
	ErrConflict = errors.New("store: conflicting write")
	// ErrTransient means that the store gave no definite answer. A write may have
	// landed, or may yet. Asking again can help.
	ErrTransient = errors.New("store: no answer")
	// ErrLimit means that a request breaks one of Table Storage's limits.
	ErrLimit = errors.New("store: over a limit")
)

// Store is a strongly consistent table of rows. An implementation makes one
// attempt at each call and leaves retries to [DB].
type Store interface {
	// Get returns a row, whose version is [Absent] if there is none.
	Get(ctx context.Context, key Key) (Row, Now, error)
	// List returns the first rows of a range in key order. It returns fewer than
	// the range's limit only if there are no more.
	List(ctx context.Context, r Range) ([]Row, Now, error)
	// Commit applies all of the writes durably, or none of them.
	Commit(ctx context.Context, partition string, writes []Write) error
}

// Key locates a row.
type Key struct{ Partition, Row string }

// Version changes with every write to a row, and never comes back.
type Version string

// Conditions that are not a particular version.
const (
	Absent  Version = ""
	Present Version = "*"
	// Unused is Absent for a key that the writer made up, so that only another copy
	// of the same batch can break it. A store that never loses a reply need not check.
	Unused Version = "-"
)

// Row is a stored value. Its bytes may be shared, and must not be changed.
type Row struct {
	Key     Key
	Value   []byte
	Version Version
}

// Range selects the rows of one partition with After < key < Before.
type Range struct {
	Partition     string
	After, Before string
	Limit         int
}

// Write stores or deletes one row. There is no unconditional write.
type Write struct {
	Row    string
	Expect Version
	Value  []byte
	Delete bool
}

// Inserts reports whether the write expects there to be no row.
func (w Write) Inserts() bool { return w.Expect == Absent || w.Expect == Unused }

// Now brackets the store's own time at the moment of a read. Leases are
// measured by it, so that no instance's or caller's clock can shorten one.
type Now struct{ Earliest, Latest time.Time }

// NowWithin returns the bracket around t for a clock that ticks in whole steps.
func NowWithin(t time.Time, step time.Duration) Now {
	t = t.UTC().Truncate(step)
	return Now{Earliest: t, Latest: t.Add(step)}
}

// Deadline returns a time that is certainly d or more away.
func (n Now) Deadline(d time.Duration) time.Time { return n.Latest.Add(d) }

// Extend is [Now.Deadline] for something that already has one, which never moves earlier.
func (n Now) Extend(deadline time.Time, d time.Duration) time.Time {
	if next := n.Deadline(d); next.After(deadline) {
		return next
	}
	return deadline
}

// Reached reports whether t has certainly come.
func (n Now) Reached(t time.Time) bool { return !n.Earliest.Before(t) }
