package orchestration

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// State is where a dataset stands.
type State string

// The states.
const (
	Normal             State = "NORMAL"
	Refreshing         State = "REFRESHING"
	RefreshingOutdated State = "REFRESHING_OUTDATED"
	Outdated           State = "OUTDATED"
)

// States returns them all, healthiest first.
func States() []State { return []State{Normal, Refreshing, RefreshingOutdated, Outdated} }

// Status is a dataset as it stands, and why.
type Status struct {
	Name    string
	State   State
	Reason  string
	Version string
	// UpdatedAt is zero if it has never been built or reported.
	UpdatedAt time.Time
	Paused    bool
	Late      bool
	Sources   []Source
	// Job and Place are empty for a dataset without a job.
	Job, Place string
	// BlockedBy is the ancestor that it waits for. Mend is the command that would let it go on.
	BlockedBy, Mend string
	// Path leads from it to BlockedBy, and Run is the one that is going there, or here. Only Explain sets Path.
	Path []string
	Run  *Run
}

// Summary is the datasets taken together.
type Summary struct {
	Mode       Mode
	Since      time.Time
	By         string
	Counts     map[State]int
	Late, Runs int
	// InCharge is false if another configuration than this instance's is.
	InCharge bool
}

// Summary counts the datasets in each state.
func (s *Service) Summary(ctx context.Context) (summary Summary, err error) {
	err = s.view(ctx, event.System, func(c *change) error {
		summary = Summary{Mode: c.head.mode(), Since: c.head.Switched.At, By: c.head.ModeBy, Counts: map[State]int{}, Runs: len(c.runs), InCharge: c.inCharge() || len(c.nodes) == 0}
		for _, n := range c.nodes {
			summary.Counts[c.stateOf(n)] += len(n.datasets)
			for _, d := range n.datasets {
				if d.isLate() {
					summary.Late++
				}
			}
		}
		return nil
	})
	return summary, err
}

// Filter selects datasets. A zero field selects all.
type Filter struct {
	Name  string
	State State
}

// List returns datasets in order of name, all as of one moment.
func (s *Service) List(ctx context.Context, f Filter, p store.Paging) (page store.Page[Status], err error) {
	limit, err := p.Size()
	if err := fault.First(err, names.OneOf("state", f.State, States()...)); err != nil {
		return page, err
	}
	rest := s.graph.byName[s.graph.indexAfter(p.After):]
	if f.Name != "" {
		if rest = nil; s.graph.datasets[f.Name] != nil {
			rest = []*dataset{s.graph.datasets[f.Name]}
		}
	}
	err = s.view(ctx, event.System, func(c *change) error {
		page = store.Page[Status]{}
		out := s.memory.copyAt(s.db.Clock())
		for _, d := range rest {
			if f.State != "" && c.stateOf(d.node) != f.State {
				continue
			}
			if len(page.Items) == limit {
				page.Next = page.Items[limit-1].Name
				break
			}
			page.Items = append(page.Items, c.statusOf(d, out))
		}
		return nil
	})
	return page, err
}

// Glance is the least that says how a dataset stands.
type Glance struct {
	Name, Version string
	State         State
}

// Glances returns every dataset in order of name, all as of one moment.
func (s *Service) Glances(ctx context.Context) (all []Glance, err error) {
	err = s.view(ctx, event.System, func(c *change) error {
		all = make([]Glance, len(s.graph.byName))
		for i, d := range s.graph.byName {
			all[i] = Glance{Name: d.name, Version: d.record.version(), State: c.stateOf(d.node)}
		}
		return nil
	})
	return all, err
}

func (g *graph) indexAfter(name string) int {
	i, found := slices.BinarySearchFunc(g.byName, name, func(d *dataset, name string) int { return cmp.Compare(d.name, name) })
	if found {
		return i + 1
	}
	return i
}

// Explain returns a dataset's status, traced to the ancestor or run that holds it up.
func (s *Service) Explain(ctx context.Context, name string) (status Status, err error) {
	d, err := s.datasetNamed(name)
	if err != nil {
		return status, err
	}
	err = s.view(ctx, event.System, func(c *change) error {
		status = c.explain(d)
		return nil
	})
	return status, err
}

// History returns a dataset's runs, newest first. Those that are going have no outcome, and head the first page.
func (s *Service) History(ctx context.Context, name string, p store.Paging) (page store.Page[Past], err error) {
	d, err := s.datasetNamed(name)
	if err != nil {
		return page, err
	}
	var going []Past
	if p.After == "" {
		err = s.do(ctx, event.System, func(*change) error {
			going = nil
			for _, run := range slices.Backward(d.runs) {
				going = append(going, Past{Run: *run})
			}
			return nil
		})
	}
	if err != nil {
		return page, err
	}
	page, err = store.Collect(p, history.At(ctx, s.db, s.state.Home(), p.After, store.ID(d.node.name())), func(r store.Record[Past]) (Past, bool, error) {
		going = slices.DeleteFunc(going, func(run Past) bool { return run.ID == r.Value.ID }) // it has ended meanwhile
		return r.Value, true, nil
	})
	page.Items = append(going, page.Items...)
	return page, err
}

// Find returns one of a dataset's runs, or the zero value if there is no longer such a run or dataset.
func (s *Service) Find(ctx context.Context, dataset, runID string) (Past, error) {
	for p := (store.Paging{}); s.graph.datasets[dataset] != nil; {
		page, err := s.History(ctx, dataset, p)
		if i := slices.IndexFunc(page.Items, func(past Past) bool { return past.ID == runID }); i >= 0 {
			return page.Items[i], err
		}
		if p.After = page.Next; err != nil || page.Next == "" {
			return Past{}, err
		}
	}
	return Past{}, nil
}

// IsGoing reports whether a run has yet to end.
func (s *Service) IsGoing(ctx context.Context, runID string) (going bool, err error) {
	err = s.do(ctx, event.System, func(c *change) error {
		going = c.runs[runID] != nil
		return nil
	})
	return going, err
}

// IsRerunSafe reports whether a job builds datasets in a group, and is marked as safe for each of them.
func (s *Service) IsRerunSafe(group, job string) bool {
	nodes := slices.DeleteFunc(slices.Clone(s.graph.byJob[names.Fold(job)]), func(n *node) bool { return !names.Same(n.job.lane.group, group) })
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n *node) bool { return !n.job.rerunSafe })
}

func (g *graph) stateOf(n *node) State {
	switch {
	case n.phase == fresh:
		return Normal
	case n.phase == running && g.outrun(n).exists():
		return RefreshingOutdated
	case n.phase.isStuck(), n.phase == upstream && n.stuckOn != nil:
		return Outdated
	}
	return Refreshing
}

// outrun returns what will be left to do when a node's latest run has succeeded.
func (g *graph) outrun(n *node) need {
	p := g.progressOf(n)
	latest := slices.MaxFunc(p.runs, func(a, b *Run) int { return cmp.Compare(a.Start.Tick, b.Start.Tick) })
	return g.needOf(n, p, max(p.asked, n.deep), max(latest.Start.Tick, p.built), latest.Definition)
}
