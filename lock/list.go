package lock

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Status is a lock as it stands.
type Status struct {
	Name     string
	Capacity int
	Grants   []Grant
	Waiters  []Waiter
}

// Filter selects locks. A zero field selects all.
type Filter struct {
	Name string
	// InUse selects the locks that have a holder or a waiter.
	InUse bool
}

// List returns the locks that are configured or have ever been asked for.
func (s *Service) List(ctx context.Context, f Filter, p store.Paging) (store.Page[Status], error) {
	records := s.all(ctx, p.After)
	if f.Name != "" {
		records = s.one(ctx, f.Name)
	}
	known := epochs{}
	return store.Collect(p, records, func(record store.Record[state]) (Status, bool, error) {
		c, err := s.view(ctx, record, f.Name, known)
		if err != nil {
			return Status{}, false, err
		}
		status := Status{Name: c.name, Capacity: c.rules.Capacity, Grants: c.grants(), Waiters: c.Waiters}
		return status, !f.InUse || len(c.Holders)+len(c.Waiters) > 0, nil
	})
}

// view settles a lock in memory only, for a caller that changes nothing.
func (s *Service) view(ctx context.Context, record store.Record[state], name string, known epochs) (*change, error) {
	if err := s.learnEpochs(ctx, &record.Value, known); err != nil {
		return nil, err
	}
	c := s.begin(&record, name, event.System)
	c.settle(known, math.MaxInt)
	return c, nil
}

func (s *Service) one(ctx context.Context, name string) iter.Seq2[store.Record[state], error] {
	return func(yield func(store.Record[state], error) bool) {
		record, err := locks.Get(ctx, s.db, locks.Key(homeOf(name)))
		if _, configured := s.configured[names.Fold(name)]; err != nil || configured || record.Exists() {
			yield(record, err)
		}
	}
}

// all yields the stored locks, with the configured ones that were never used in their places.
func (s *Service) all(ctx context.Context, after string) iter.Seq2[store.Record[state], error] {
	return func(yield func(store.Record[state], error) bool) {
		unused := s.configuredAfter(after)
		for record, err := range locks.All(ctx, s.db, after) {
			for ; err == nil && len(unused) > 0 && unused[0].Key.Row <= record.Key.Row; unused = unused[1:] {
				if unused[0].Key != record.Key && !yield(unused[0], nil) {
					return
				}
			}
			if !yield(record, err) {
				return
			}
		}
		for _, record := range unused {
			if !yield(record, nil) {
				return
			}
		}
	}
}

func (s *Service) configuredAfter(after string) (records []store.Record[state]) {
	for _, lock := range s.configured {
		if key := locks.Key(homeOf(lock.name)); key.Row > after {
			records = append(records, store.Record[state]{Key: key, Value: state{Name: lock.name}})
		}
	}
	slices.SortFunc(records, func(a, b store.Record[state]) int { return cmp.Compare(a.Key.Row, b.Key.Row) })
	return records
}
