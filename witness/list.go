package witness

import (
	"context"

	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Status is a configured group, with what stops it from answering pipelines, if anything.
type Status struct {
	Group   *Group
	Problem error
}

// List returns the configured groups, or only the one with the given name.
func (s *Service) List(ctx context.Context, only string, p store.Paging) (store.Page[Status], error) {
	configured := func(yield func(store.Record[string], error) bool) {
		for i, name := range s.names {
			place := store.Record[string]{Key: store.Key{Row: store.Ascending(int64(i))}, Value: name}
			if place.Key.Row > p.After && (only == "" || names.Same(only, name)) && !yield(place, nil) {
				return
			}
		}
	}
	return store.Collect(p, configured, func(place store.Record[string]) (Status, bool, error) {
		g, err := s.Group(ctx, place.Value)
		if fault.ClassOf(err) == fault.Conflict {
			return Status{Group: g, Problem: err}, true, nil
		}
		return Status{Group: g}, true, err
	})
}
