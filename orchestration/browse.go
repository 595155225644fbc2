package orchestration

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Order says how a search is sorted. Ties are in order of name.
type Order string

// The orders. ByState puts the least healthy first, and ByUpdate the latest.
const (
	ByName   Order = "name"
	ByState  Order = "state"
	ByUpdate Order = "updated"
)

// Search selects datasets for a person to page through. A zero field selects all.
type Search struct {
	// Text is part of a name, in any letter case.
	Text          string
	State         State
	Order         Order
	Offset, Limit int
}

// Search returns a page of the datasets that match, and how many do.
func (s *Service) Search(ctx context.Context, q Search) (page []Status, total int, err error) {
	limit, err := store.Paging{Limit: q.Limit}.Size()
	if err := fault.First(err, names.OneOf("state", q.State, States()...), names.OneOf("sort", q.Order, ByName, ByState, ByUpdate)); err != nil {
		return nil, 0, err
	}
	text := strings.ToLower(strings.TrimSpace(q.Text))
	named := slices.DeleteFunc(slices.Clone(s.graph.byName), func(d *dataset) bool { return text != "" && !strings.Contains(strings.ToLower(d.name), text) })
	err = s.view(ctx, event.System, func(c *change) error {
		found := slices.DeleteFunc(slices.Clone(named), func(d *dataset) bool { return q.State != "" && c.stateOf(d.node) != q.State })
		switch q.Order {
		case ByState:
			states := States()
			slices.SortStableFunc(found, func(a, b *dataset) int {
				return cmp.Compare(slices.Index(states, c.stateOf(b.node)), slices.Index(states, c.stateOf(a.node)))
			})
		case ByUpdate:
			slices.SortStableFunc(found, func(a, b *dataset) int { return b.record.Built.At.Compare(a.record.Built.At) })
		default:
		}
		out := s.memory.copyAt(s.db.Clock())
		page, total, found = nil, len(found), found[min(q.Offset, len(found)):]
		for _, d := range found[:min(limit, len(found))] {
			page = append(page, c.statusOf(d, out))
		}
		return nil
	})
	return page, total, err
}

// Neighbour is a dataset in a part of the graph.
type Neighbour struct {
	Glance
	// Sources are those within that part, and Beyond counts the sources and readers that are not.
	Sources []Source
	Beyond  int
}

// MostNeighbours is about as many as a picture can show.
const MostNeighbours = 40

// Neighbourhood returns a dataset with its nearest ancestors and descendants. With no name it
// returns the whole graph if that is small enough, and otherwise nothing.
func (s *Service) Neighbourhood(ctx context.Context, name string) (all []Neighbour, err error) {
	near := s.graph.byName
	if name != "" {
		focus, err := s.datasetNamed(name)
		if err != nil {
			return nil, err
		}
		near = around(focus)
	} else if len(near) > MostNeighbours {
		return nil, nil
	}
	err = s.view(ctx, event.System, func(c *change) error {
		all = nil
		for _, d := range near {
			n := Neighbour{Name: d.name, Version: d.record.version(), State: c.stateOf(d.node)}
			for _, source := range d.node.sources {
				if slices.Contains(near, source.from) {
					n.Sources = append(n.Sources, source.Source)
				}
			}
			n.Beyond = len(slices.DeleteFunc(append(d.parents(), d.children()...), func(other *dataset) bool { return slices.Contains(near, other) }))
			all = append(all, n)
		}
		return nil
	})
	return all, err
}

func (d *dataset) parents() (all []*dataset) {
	for _, source := range d.node.sources {
		all = append(all, source.from)
	}
	return all
}

func (d *dataset) children() (all []*dataset) {
	for _, reader := range d.readers {
		all = append(all, reader.datasets...)
	}
	return all
}

// around walks up and down, and gives each direction half of the room so that neither hides the other.
func around(focus *dataset) []*dataset {
	const farthest = 2
	near := []*dataset{focus}
	for _, next := range []func(*dataset) []*dataset{(*dataset).parents, (*dataset).children} {
		room, ring := len(near)+(MostNeighbours-1)/2, []*dataset{focus}
		for range farthest {
			before := len(near)
			for _, d := range ring {
				for _, other := range next(d) {
					if len(near) < room && !slices.Contains(near, other) {
						near = append(near, other)
					}
				}
			}
			ring = near[before:]
		}
	}
	return near
}
