package orchestration

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/inbound"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// keepChangeIDs is far longer than any sender goes on retrying.
const keepChangeIDs = 7 * day

var changeIDs = store.Kind[struct{}]{Name: "changeid", Format: 1}

// Change says that a dataset was written.
type Change = inbound.Change

// Receipt answers a [Change].
type Receipt struct {
	Version string
	// Changed is false for a repeat, and for the same version as last time.
	Changed bool
}

// Changed records changes, and starts what they make ready. If it fails, some may have been recorded.
func (s *Service) Changed(ctx context.Context, by event.Actor, changes ...Change) ([]Receipt, error) {
	changes = slices.Clone(changes)
	datasets := make([]*dataset, len(changes))
	for i, reported := range changes {
		var err error
		if datasets[i], err = s.datasetNamed(reported.Dataset); err != nil {
			return nil, err
		}
		if err := names.Optional("id", reported.ID); err != nil {
			return nil, err
		}
		changes[i].Version = boundedVersion(reported.Version)
	}
	receipts := make([]Receipt, len(changes))
	var writes errgroup.Group
	writes.SetLimit(store.MaxWrites) // they share transactions
	for i := range changes {
		write := func() (err error) {
			receipts[i], err = s.changed(ctx, by, datasets[i], changes[i])
			return err
		}
		if changes[i].Version == "" {
			writes.Go(write)
		} else if err := write(); err != nil { // versions must be recorded in order
			return nil, fault.First(err, writes.Wait())
		}
	}
	err := writes.Wait()
	if err == nil && len(changes) > 0 {
		s.nudge(ctx)
	}
	return receipts, err
}

func (s *Service) changed(ctx context.Context, by event.Actor, d *dataset, reported Change) (receipt Receipt, err error) {
	var seen store.Record[struct{}]
	op := s.op(by, func(c *change) error {
		receipt.Changed = false
		if reported.ID == "" {
			receipt.Changed = c.report(d, reported)
		} else if !seen.Exists() && c.Claim(seen.Key) {
			seen.Save(c.Tx, c.Now.Deadline(keepChangeIDs))
			receipt.Changed = c.report(d, reported)
		}
		receipt.Version = d.record.version()
		return nil
	})
	if reported.ID != "" {
		op.Read = func(ctx context.Context) (err error) {
			seen, err = changeIDs.Get(ctx, s.db, changeIDs.Key(s.state.Home(), store.ID(d.name), store.ID(reported.ID)))
			return err
		}
	}
	err = s.state.Do(ctx, op)
	return receipt, err
}

func (c *change) report(d *dataset, reported Change) (changed bool) {
	hasJob, origin := d.node.job != nil, never
	if hasJob && reported.Observed && !reported.At.IsZero() && reported.At.Before(d.record.LastEnd) {
		return false // it is late news of a run that has been counted
	}
	// While it has a run, the report is likely that run's own, and the run's end says what it covers.
	elsewhere := hasJob && len(d.runs) == 0 && (reported.Version == "" || reported.Version != d.record.Reported)
	if startKnown := !reported.Observed || !reported.Started.IsZero(); elsewhere && startKnown && !d.node.changedAfter(reported.Started) {
		origin = c.takeAsBuilt(d)
	}
	if !c.update(d, reported.Version, origin) {
		return false
	}
	if elsewhere && !reported.Observed {
		c.overtakeSiblings(d)
	}
	c.record(event.Event{
		Kind: event.DatasetChanged, Dataset: d.name,
		Message: fmt.Sprintf("Dataset %s changed to version %s.", names.Quote(d.name), names.Quote(d.record.version())),
	})
	return true
}

// overtakeSiblings makes stale what d's own job builds from d, which no edge stands for.
func (c *change) overtakeSiblings(d *dataset) {
	for _, sibling := range d.node.datasets {
		if slices.ContainsFunc(sibling.sources, func(s Source) bool { return s.Name == d.name && !s.Passive }) {
			c.edit(sibling, func(r *record) { r.Overtaken = d.record.Changed.Tick })
		}
	}
}

// takeAsBuilt counts a dataset as rebuilt just now, and returns the oldest change that this covers.
func (c *change) takeAsBuilt(d *dataset) (origin tick) {
	c.settle(c.Now)
	origin = d.node.need.origin
	c.rebuilt(d, c.next().Tick, c.definitionOf(d))
	return origin
}

// changedAfter reports whether work that began at t, if that is known, has missed a change.
func (n *node) changedAfter(t time.Time) bool {
	return !t.IsZero() && slices.ContainsFunc(n.sources, func(e edge) bool { return !e.Passive && e.from.record.Changed.At.After(t) })
}

// Complete records the end of a run that its job reports, and starts what that
// makes ready. It returns false for a repeat, and for a run that was voided.
func (s *Service) Complete(ctx context.Context, by event.Actor, runID string, end Ending) (accepted bool, err error) {
	if err := fault.First(names.Required("runId", runID), names.Required("status", string(end.Outcome)),
		names.OneOf("status", end.Outcome, Succeeded, Failed)); err != nil {
		return false, err
	}
	end.Version = boundedVersion(end.Version)
	if end.Outcome == Failed && end.Message == "" {
		end.Message = "The job reported a failure."
	}
	var run *Run
	var recorded Outcome
	err = s.do(ctx, by, func(c *change) error {
		if run, recorded = c.runs[runID], ""; run != nil && run.Group == "" {
			recorded = c.finish(run, end, false)
		}
		return nil
	})
	if err == nil && run != nil && run.Group != "" {
		if err = by.SpeaksFor(run.Region); err == nil {
			recorded, err = s.endBy(ctx, by, run, end)
		}
	}
	if err == nil && recorded != "" {
		s.nudge(ctx)
	}
	return recorded == end.Outcome, err
}

// Builds reports whether a job of that name builds any dataset.
func (s *Service) Builds(job string) bool { return len(s.graph.byJob[names.Fold(job)]) > 0 }

// Notice takes a run that the gate has just first admitted as a refresh of the datasets
// whose job it is, if someone else started it. Run needs only its ID, Job,
// Engine, and its group if it has one.
func (s *Service) Notice(ctx context.Context, admitted Run) error {
	e := s.engines.ByID(admitted.Engine)
	nodes := slices.DeleteFunc(slices.Clone(s.graph.byJob[names.Fold(admitted.Job)]), func(n *node) bool { return !slices.Contains(n.job.lane.engines, e) })
	n, err := matching(ctx, e, admitted.ID, nodes)
	if n == nil {
		return err
	}
	return s.view(ctx, event.System, func(c *change) error {
		p := c.progressOf(n)
		if !c.inCharge() && p.differsFrom(n.job) { // it matches a job that has since been edited
			return nil
		}
		// One of its own whose id is not yet known may be this very run.
		const mostAtOnce = 5
		if c.runs[admitted.ID] != nil || len(p.runs) >= mostAtOnce ||
			slices.ContainsFunc(p.runs, func(r *Run) bool { return !r.accepted() || names.Same(r.EngineRun, admitted.ID) }) {
			return nil
		}
		run := c.newRun(n, admitted.ID, e)
		run.Foreign, run.EngineRun, run.AcceptedAt, run.Cause = true, admitted.ID, run.Start.At, "someone else started it"
		run.Group, run.Region, run.Epoch = admitted.Group, admitted.Region, admitted.Epoch
		c.putRun(run)
		return nil
	})
}

// matching returns the node whose parameters a run was given, the one with most if several were.
func matching(ctx context.Context, e *engine.Entry, runID string, nodes []*node) (best *node, err error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	if len(nodes) == 1 && len(nodes[0].job.parameters) == 0 {
		return nodes[0], nil
	}
	sets := make([]engine.Parameters, len(nodes))
	for i, n := range nodes {
		sets[i] = n.job.parameters
	}
	given, err := e.Factory.StartedWith(ctx, runID, sets)
	for i, n := range nodes {
		if err == nil && given[i] && (best == nil || len(n.job.parameters) > len(best.job.parameters)) {
			best = n
		}
	}
	return best, err
}
