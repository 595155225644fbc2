package recovery

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/witness"
)

var interrupted = store.Kind[Run]{Name: "interrupted", Format: 1}

// Run is one that a failover cut short or turned away. It outlives its plan, so
// that a later one takes up whatever is left to do about it.
type Run struct {
	Owner    string           `json:"owner"`
	Was      witness.RunState `json:"was"`
	Pipeline string           `json:"pipeline,omitzero"`
	Work     string           `json:"work,omitzero"`
	Locks    []string         `json:"locks,omitempty"`
	Region   string           `json:"region"`
	Since    time.Time        `json:"since"`
	// Started means that it may have written.
	Started bool `json:"started,omitzero"`
	// Unfinished means that its lock listed its work so at the failover. Only a completion takes it off.
	Unfinished bool `json:"unfinished,omitzero"`
	// Dataset is set for a refresh, which orchestration runs again by itself.
	Dataset string `json:"dataset,omitzero"`
	// Epoch and LostAt are those of the failover.
	Epoch  int64     `json:"epoch"`
	LostAt time.Time `json:"lostAt"`

	// Engine and EngineRun are set if an engine can be asked about it.
	Engine    string `json:"engine,omitzero"`
	EngineRun string `json:"engineRun,omitzero"`
	// End is empty until its engine has confirmed one, or has denied the run. News is that engine's last word.
	End       End    `json:"end,omitzero"`
	News      string `json:"news,omitzero"`
	Cancelled Asks   `json:"cancelled,omitzero"`

	// State and Detail are those of its rerun.
	State  State  `json:"state"`
	Detail string `json:"detail,omitzero"`
	Launch Launch `json:"launch,omitzero"`
	// Intents counts the times that a pass has undertaken to start it. Only one that knows of them all may change it.
	Intents int `json:"intents,omitzero"`
	// NeedsParameters means that an order must give them, or ask for the defaults.
	NeedsParameters bool `json:"needsParameters,omitzero"`
	// Order is an operator's word to run it again, until that has been done.
	Order *Order `json:"order,omitzero"`
}

// End is how an interrupted run came to an end.
type End string

// The ends. A run that its engine denies may still be writing, as a Debug run would.
const (
	Succeeded End = "succeeded"
	Stopped   End = "stopped"
	Denied    End = "denied"
)

// Asks is when an engine first and last accepted a request.
type Asks struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// Order overrides the rules for one rerun.
type Order struct {
	By string `json:"by"`
	// Parameters is nil unless the operator has spoken for them.
	Parameters engine.Parameters `json:"parameters,omitzero"`
}

// MayBeWriting reports whether nothing has shown that the run is over.
func (r *Run) MayBeWriting() bool { return r.Started && r.End != Succeeded && r.End != Stopped }

func (r *Run) ref() engine.Ref { return engine.Ref{Engine: r.Engine, RunID: r.EngineRun} }

func (r *Run) needsCancel() bool { return r.Started && r.EngineRun != "" && r.End == "" }

// runsOf returns a group's interrupted runs, oldest first.
func (s *Service) runsOf(ctx context.Context, stored *witness.Group) (runs []Run, err error) {
	for record, err := range interrupted.At(ctx, s.DB, homeOf(stored), "") {
		if err != nil {
			return nil, err
		}
		runs = append(runs, record.Value)
	}
	slices.SortStableFunc(runs, func(a, b Run) int { return a.Since.Compare(b.Since) })
	return runs, nil
}

// changeRun lets edit change a run's record, which need not exist, and writes it if it differs.
func (s *Service) changeRun(ctx context.Context, stored *witness.Group, owner string, edit func(*Run)) (after Run, err error) {
	key := interrupted.Key(homeOf(stored), store.ID(owner))
	err = s.DB.Update(ctx, key, func(tx *store.Tx) error {
		record, err := interrupted.Get(ctx, s.DB, key)
		if err != nil {
			return err
		}
		before := record.Value
		edit(&record.Value)
		if after = record.Value; after.Owner != "" && !reflect.DeepEqual(before, after) {
			record.Save(tx, after.LostAt.Add(s.Keep))
		}
		return nil
	})
	return after, err
}

// listRuns gives a record to each run that the failover cut short, and to each that was turned away or fell silent not long before.
func (p *pass) listRuns(ctx context.Context) error {
	var writes errgroup.Group
	writes.SetLimit(store.AtOnce)
	var listed atomic.Int64
	for paging := (store.Paging{Limit: store.MaxListed}); ; {
		page, err := p.Gate.Runs(ctx, p.group.name, "", paging)
		if err != nil {
			return errors.Join(err, writes.Wait())
		}
		for _, run := range page.Items {
			recent := p.plan.Since.Sub(run.Since) < p.group.RerunWithin
			if run.Epoch < p.plan.Epoch && (run.State == witness.Voided || !run.IsLive() && recent) {
				writes.Go(func() error {
					stored, err := p.enlist(ctx, run)
					if stored.Epoch == p.plan.Epoch {
						listed.Add(1)
					}
					return err
				})
			}
		}
		if paging.After = page.Next; page.Next == "" {
			break
		}
	}
	err := writes.Wait()
	p.step.State, p.step.Detail = Done, fmt.Sprintf("Cut short or turned away: %d.", listed.Load())
	return err
}

func (p *pass) enlist(ctx context.Context, was witness.Run) (Run, error) {
	run := Run{
		Owner: was.Owner, Was: was.State, Pipeline: was.Pipeline, Work: was.Work, Locks: was.Locks, Region: was.Region, Since: was.Since,
		Started: was.Started, Dataset: was.Dataset, Epoch: p.plan.Epoch, LostAt: p.plan.Since, State: Pending,
	}
	if was.Watch.Follows() {
		run.Engine, run.EngineRun = was.Watch.Engine, was.Owner
	}
	if run.Dataset != "" {
		refresh, err := p.Datasets.Find(ctx, run.Dataset, run.Owner)
		if err != nil {
			return Run{}, err
		}
		if e := p.Engines.ByID(refresh.Engine); e != nil && e.PollEvery() > 0 {
			run.Engine, run.EngineRun = refresh.Engine, refresh.EngineRun
		}
	}
	var err error
	if run.Unfinished, err = p.isUnfinished(ctx, run); err != nil {
		return Run{}, err
	}
	return p.changeRun(ctx, p.stored, run.Owner, func(stored *Run) {
		if stored.Owner == "" {
			*stored = run
		} else if run.Started && !stored.Started { // it was turned away, asked again after a failback, and was admitted
			run.State, run.Detail, run.Launch, run.Intents = stored.State, stored.Detail, stored.Launch, stored.Intents
			*stored = run
		}
	})
}

func (p *pass) isUnfinished(ctx context.Context, run Run) (bool, error) {
	if run.Work == "" || len(run.Locks) != 1 {
		return false, nil
	}
	checkpoint, err := p.Locks.Checkpoint(ctx, run.Locks[0], "")
	return err == nil && listsAsUnfinished(checkpoint, run.Work), err
}

func listsAsUnfinished(checkpoint *lock.Checkpoint, work string) bool {
	return slices.ContainsFunc(checkpoint.Unfinished, func(w lock.Window) bool { return w.Work == work })
}
