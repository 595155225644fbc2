package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/witness"
)

// followers is everything that lasts as long as some run.
type followers struct {
	locks []store.Record[lock.Watchlist]
	// admissions leaves out those that merely last as long as their locks.
	admissions []witness.RunRecord
}

// Follow sweeps each engine: it ends the grants, waits and admissions of runs
// that have ended, and looks for reruns that never came to the gate.
func (s *Service) Follow(ctx context.Context) error {
	all, err := s.listFollowers(ctx)
	if err != nil || s.db.Standing().Phase == store.Held { // which would refuse each rerun, and have some cancelled
		return err
	}
	byEngine := all.runIDs()
	for _, e := range s.engines.Set {
		if e.Factory != nil {
			byEngine[e.ID] = slices.Clip(byEngine[e.ID]) // one with no followers may have reruns
		}
	}
	ids := slices.Sorted(maps.Keys(byEngine))
	errs := make([]error, len(ids))
	var wg sync.WaitGroup
	for i, id := range ids {
		wg.Go(func() {
			errs[i] = s.patrol(ctx, id, func() (silence, err error) { return s.sweep(ctx, id, byEngine[id], all) })
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (s *Service) listFollowers(ctx context.Context) (all followers, err error) {
	for list, err := range s.locks.Watchlists(ctx) {
		if err != nil {
			return all, err
		}
		all.locks = append(all.locks, list)
	}
	for run, err := range s.witness.AllRuns(ctx) {
		if err != nil {
			return all, err
		}
		if run.Value.FollowsRun() {
			all.admissions = append(all.admissions, run)
		}
	}
	return all, nil
}

func (f followers) runIDs() map[string][]string {
	byEngine := map[string][]string{}
	for _, list := range f.locks {
		for _, claim := range list.Value.Claims {
			byEngine[claim.Engine] = append(byEngine[claim.Engine], claim.Owner)
		}
	}
	for _, run := range f.admissions {
		byEngine[run.Value.Watch.Engine] = append(byEngine[run.Value.Watch.Engine], run.Value.Owner)
	}
	return byEngine
}

// sweep returns as silence whatever kept the engine from being of use.
func (s *Service) sweep(ctx context.Context, engineID string, runIDs []string, all followers) (silence, err error) {
	e := s.engines.ByID(engineID)
	if e == nil {
		return engine.Retired(engineID), nil
	}
	// The rest of the timer's budget is for writing down what was learnt.
	const askingBudget = 2 * time.Minute
	asking, cancel := context.WithTimeout(ctx, askingBudget)
	defer cancel()
	live, silence := e.Factory.Live(asking)
	if silence != nil {
		return silence, nil
	}
	reports, silence := s.reportOn(asking, e, runIDs, live)
	return silence, errors.Join(s.apply(ctx, all, reports), s.catchReruns(ctx, e, live))
}

// reportOn asks only about the runs that are not in a listing of the live ones.
func (s *Service) reportOn(ctx context.Context, e *engine.Entry, runIDs []string, live []engine.Run) (_ lock.Reports, silence error) {
	listed := map[string]engine.Run{}
	for _, run := range live {
		listed[strings.ToLower(run.ID)] = run
	}
	reports := lock.Reports{}
	var unlisted []engine.Ref
	for _, id := range runIDs {
		ref := engine.Ref{Engine: e.ID, RunID: id}
		if run, ok := listed[strings.ToLower(id)]; ok {
			reports[ref] = engine.Status{State: engine.Alive, Detail: "is " + run.Word}
		} else {
			unlisted = append(unlisted, ref)
		}
	}
	answered := false
	for ref, status := range s.engines.Status(ctx, unlisted) {
		if reports[ref] = status; status.State != engine.Unknown {
			answered = true
		} else {
			silence = status.Cause
		}
	}
	if answered {
		return reports, nil
	}
	return reports, silence
}

// apply touches only the records that the reports change.
func (s *Service) apply(ctx context.Context, all followers, reports lock.Reports) error {
	var writes errgroup.Group
	writes.SetLimit(store.AtOnce)
	for _, list := range all.locks {
		if slices.ContainsFunc(list.Value.Claims, func(c lock.Watched) bool { return c.Changes(reports[c.Run()], list.Now) }) {
			writes.Go(func() error { return s.locks.Report(ctx, list.Value.Lock, reports) })
		}
	}
	for _, run := range all.admissions {
		writes.Go(func() error { return s.followAdmission(ctx, run, reports[run.Value.Ref()]) })
	}
	return writes.Wait()
}

func (s *Service) followAdmission(ctx context.Context, listed witness.RunRecord, status engine.Status) error {
	if run := listed.Value; run.Watch.Judge(status, listed.Now.Reached(run.Until)) == engine.Unchanged {
		return nil
	}
	return s.db.RetryConflicts(ctx, func(int) error {
		g, err := s.witness.Stored(ctx, listed.Value.Group)
		if err != nil {
			return err
		}
		record, err := s.witness.Run(ctx, g, listed.Value.Owner)
		run := &record.Value
		if err != nil || !run.FollowsRun() {
			return err
		}
		if isVoid(g, *run) {
			return s.review(ctx, g, &record)
		}
		var e event.Event
		switch verdict := run.Watch.Judge(status, record.Now.Reached(run.Until)); verdict {
		case engine.Unchanged:
			return nil
		case engine.Noted:
			return s.witness.Note(ctx, &record)
		case engine.Vanished:
			e = runEvent(event.RunVanished, event.System, *run, fmt.Sprintf("Group %s still counts %s as admitted, which once ran but now %s. If that run is gone, end its admission with /gate/done.",
				names.Quote(run.Group), names.Quote(run.Owner), status.Detail))
			e.Alert = true
			return s.witness.Note(ctx, &record, e)
		case engine.Lapsed:
			e = runEvent(event.GateExpired, event.System, *run, "The admission of "+names.Quote(run.Owner)+", which "+status.Detail+", ended at "+names.Time(run.Until)+".")
		case engine.Finished:
			e = runEvent(event.GateDone, event.System, *run, "The admission of "+names.Quote(run.Owner)+" is over: it "+status.Detail+".")
		}
		run.Until = time.Time{}
		if run.State, err = s.stateOf(ctx, g, &record); err != nil {
			return err
		}
		return s.witness.Note(ctx, &record, e)
	})
}

// followGroup asks now about the runs that a drain waits for, rather than at the next sweep.
func (s *Service) followGroup(ctx context.Context, g *witness.Group) error {
	var admitted []witness.RunRecord
	var refs []engine.Ref
	for record, err := range s.witness.Runs(ctx, g, "") {
		if err != nil {
			return err
		}
		if run := record.Value; run.State == witness.Admitted && run.Watch.Follows() {
			admitted, refs = append(admitted, record), append(refs, run.Ref())
		}
	}
	asking, cancel := context.WithTimeout(ctx, engine.Patience)
	defer cancel()
	reports := s.engines.Status(asking, refs)

	var writes errgroup.Group
	writes.SetLimit(store.AtOnce)
	for _, record := range admitted {
		if status := reports[record.Value.Ref()]; status.Ended() || status.State == engine.Unheard {
			writes.Go(func() error {
				for _, name := range record.Value.Locks {
					if err := s.locks.Report(ctx, name, reports); err != nil {
						return err
					}
				}
				return s.followAdmission(ctx, record, status)
			})
		}
	}
	return writes.Wait()
}
