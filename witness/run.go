package witness

import (
	"context"
	"iter"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/store"
)

var runs = store.Kind[Run]{Name: "run", Format: 1}

// reviewEvery bounds how long the record of a run outlives a lock that was
// released directly, which does not touch the group, or a refresh.
const reviewEvery = 10 * time.Minute

// RunState says where a run stands with its group.
type RunState string

// The states. A run that has ended has no record.
const (
	Ended      RunState = ""
	Admitted   RunState = "admitted"
	Waiting    RunState = "waiting"
	TurnedAway RunState = "turned_away"
	Voided     RunState = "voided"
	Expired    RunState = "expired"
)

// Run is what a group knows of one owner that asked in its primary region.
type Run struct {
	State    RunState `json:"state"`
	Group    string   `json:"group"`
	Owner    string   `json:"owner"`
	Pipeline string   `json:"pipeline,omitzero"`
	Work     string   `json:"work,omitzero"`
	// Dataset is set if the run is a refresh.
	Dataset  string    `json:"dataset,omitzero"`
	Region   string    `json:"region"`
	Epoch    int64     `json:"epoch"`
	Revision int64     `json:"revision"`
	Since    time.Time `json:"since"`
	// Started is set once it has been admitted, and so may have written.
	Started bool `json:"started,omitzero"`
	// An admission lasts until Until, and beyond it while the run holds one of Locks.
	Until time.Time `json:"until,omitzero"`
	Locks []string  `json:"locks,omitempty"`
	// With a Watch, an Until that is set stands for the end of the run.
	Watch engine.Watch `json:"watch,omitzero"`
}

// RunRecord is a run as it was read. Writing it conflicts if it has changed since.
type RunRecord = store.Record[Run]

// Run reads the record of an owner.
func (s *Service) Run(ctx context.Context, g *Group, owner string) (RunRecord, error) {
	return runs.Get(ctx, s.db, g.runKey(owner))
}

// NewRun returns the record of an owner that is presumed to have none yet.
func (g *Group) NewRun(owner string) RunRecord {
	return runs.Assume(g.runKey(owner), store.Absent, g.Now())
}

// Runs yields the group's runs whose keys sort after the given one.
func (s *Service) Runs(ctx context.Context, g *Group, after string) iter.Seq2[RunRecord, error] {
	return runs.At(ctx, s.db, g.home, after)
}

// AllRuns yields the runs of every group, configured or not.
func (s *Service) AllRuns(ctx context.Context) iter.Seq2[RunRecord, error] {
	return runs.All(ctx, s.db, "")
}

// Admit writes a run on the condition that the group has not changed since it
// was read. Otherwise it returns [store.ErrConflict].
func (s *Service) Admit(ctx context.Context, g *Group, run *RunRecord, events ...event.Event) error {
	tx := s.db.Begin(run.Key)
	door := g.door(g.Revision(), store.Present)
	door.Save(tx, time.Time{})
	return s.write(ctx, tx, run, events)
}

// Note writes a run in a way that admits nothing new. One that has ended is deleted.
func (s *Service) Note(ctx context.Context, run *RunRecord, events ...event.Event) error {
	return s.write(ctx, s.db.Begin(run.Key), run, events)
}

// RunVisitor calls review for each run that may have ended, and prunes those
// that were kept only to be listed.
func (s *Service) RunVisitor(review func(context.Context, *Group, *RunRecord) error) store.Visitor {
	return store.Visitor{Kind: runs.Name, Visit: func(ctx context.Context, key store.Key) error {
		return s.db.RetryConflicts(ctx, func(int) error {
			run, err := runs.Get(ctx, s.db, key)
			if err != nil || !run.Overdue() {
				return err
			}
			if run.Value.isHistory() && run.Now.Reached(run.Value.Since.Add(s.keep.Runs)) {
				run.Value.State = Ended
				return s.Note(ctx, &run)
			}
			g, err := s.Stored(ctx, run.Value.Group)
			if err != nil {
				return err
			}
			return review(ctx, g, &run)
		})
	}}
}

func (s *Service) write(ctx context.Context, tx *store.Tx, run *RunRecord, events []event.Event) error {
	switch r := run.Value; {
	case r.State == Ended:
		run.Delete(tx)
	case r.isHistory():
		run.Save(tx, r.Since.Add(s.keep.Runs))
	case run.Now.Reached(r.Until), r.Dataset != "":
		run.Save(tx, run.Now.Deadline(reviewEvery))
	default:
		run.Save(tx, r.Until)
	}
	event.Record(tx, run.Now, events...)
	return tx.Commit(ctx)
}

// IsLive reports whether the run was admitted or waiting when it was last written.
func (r Run) IsLive() bool { return r.State == Admitted || r.State == Waiting }

// FollowsRun reports whether the run is admitted until its engine says that it has ended.
func (r Run) FollowsRun() bool { return r.State == Admitted && r.Watch.Follows() && !r.Until.IsZero() }

// Outlasts reports whether the admission goes on after t, whatever becomes of its locks.
func (r Run) Outlasts(t time.Time) bool { return r.FollowsRun() || r.Until.After(t) }

// Ref names the run in its engine.
func (r Run) Ref() engine.Ref { return engine.Ref{Engine: r.Watch.Engine, RunID: r.Owner} }

func (r Run) isHistory() bool { return r.State != Ended && !r.IsLive() }

func (g *Group) runKey(owner string) store.Key { return runs.Key(g.home, store.ID(owner)) }
