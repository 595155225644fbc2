package gate

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/witness"
)

// Runs lists a group's runs as they stand now, all of them or those in one state.
func (s *Service) Runs(ctx context.Context, group string, only witness.RunState, p store.Paging) (page store.Page[witness.Run], err error) {
	if err := names.OneOf("state", only, witness.Admitted, witness.Waiting, witness.TurnedAway, witness.Voided, witness.Expired); err != nil {
		return page, err
	}
	g, err := s.witness.Inspect(ctx, group)
	if err != nil {
		return page, err
	}
	records, err := store.Collect(p, s.witness.Runs(ctx, g, p.After), func(record witness.RunRecord) (witness.RunRecord, bool, error) {
		mayBe := record.Value.State == only || record.Value.IsLive()
		return record, only == "" || mayBe, nil
	})
	if err != nil {
		return page, err
	}
	runs := make([]witness.Run, len(records.Items))
	var checks errgroup.Group
	checks.SetLimit(store.AtOnce)
	for i, record := range records.Items {
		checks.Go(func() (err error) {
			runs[i] = record.Value
			runs[i].State, err = s.stateOf(ctx, g, &record)
			return err
		})
	}
	err = checks.Wait()
	runs = slices.DeleteFunc(runs, func(run witness.Run) bool { return run.State == witness.Ended || only != "" && run.State != only })
	return store.Page[witness.Run]{Items: runs, Next: records.Next}, err
}

// stateOf works out where a run stands. Its record may be behind, because
// releasing or losing a lock does not touch the group.
func (s *Service) stateOf(ctx context.Context, g *witness.Group, record *witness.RunRecord) (witness.RunState, error) {
	run := record.Value
	if !run.IsLive() {
		return run.State, nil
	}
	var locks lock.Standing
	for i := len(run.Locks) - 1; i >= 0 && !locks.Holds; i-- {
		standing, err := s.locks.StandingOf(ctx, run.Locks[i], run.Owner)
		if err != nil {
			return run.State, err
		}
		locks = locks.And(standing)
	}
	state := judge(g, run, locks, record.Now)
	if state == witness.Admitted && run.Dataset != "" && s.datasets != nil {
		// A sender that had stalled can admit a refresh after its end, and nothing would end it again.
		if going, err := s.datasets.IsGoing(ctx, run.Owner); err != nil || going {
			return state, err
		}
		return witness.Ended, nil
	}
	return state, nil
}

// judge is the one place that says what has become of a run that was admitted or waiting.
func judge(g *witness.Group, run witness.Run, locks lock.Standing, now store.Now) witness.RunState {
	admitted := run.State == witness.Admitted
	switch {
	case locks.Voided, admitted && run.Epoch < g.Epoch() && (locks.Holds || run.Outlasts(g.Since())):
		if admitted {
			return witness.Voided
		}
		return witness.TurnedAway
	case admitted && (locks.Holds || run.Outlasts(now.Earliest)):
		return witness.Admitted
	case locks.Waits, locks.Holds:
		return witness.Waiting
	case locks.Expired:
		return witness.Expired
	}
	return witness.Ended
}

// review brings a run's record up to date.
func (s *Service) review(ctx context.Context, g *witness.Group, record *witness.RunRecord) error {
	run := record.Value
	state, err := s.stateOf(ctx, g, record)
	if err != nil || state == run.State && !record.Overdue() {
		return err
	}
	var events []event.Event
	switch {
	case state == run.State:
	case state == witness.Voided:
		events = append(events, runEvent(event.GateVoided, event.System, run, voided(run).Reason))
	case state == witness.TurnedAway:
		events = append(events, runEvent(event.GateTurnedAway, event.System, run, "A failover ended the wait of "+names.Quote(run.Owner)+"."))
	case state == witness.Ended && len(run.Locks) == 0 && run.Dataset == "":
		events = append(events, runEvent(event.GateExpired, event.System, run, "The admission of "+names.Quote(run.Owner)+" ended at "+names.Time(run.Until)+"."))
	}
	record.Value.State = state
	return s.witness.Note(ctx, record, events...)
}

// isVoid reports whether a run was admitted in an epoch that has ended.
func isVoid(g *witness.Group, run witness.Run) bool {
	return run.State == witness.Voided || run.Started && run.Epoch < g.Epoch()
}

func voided(run witness.Run) lock.Outcome {
	return lock.Outcome{Code: lock.CodeVoided, Reason: fmt.Sprintf("%s was admitted in %s at epoch %d, and group %s has failed over since.",
		names.Quote(run.Owner), run.Region, run.Epoch, names.Quote(run.Group))}
}

func runEvent(kind event.Kind, by event.Actor, run witness.Run, message string) event.Event {
	return event.Event{
		Kind: kind, Message: message, By: by.Name,
		Group: run.Group, Region: run.Region, Epoch: run.Epoch, Owner: run.Owner, Pipeline: run.Pipeline, Work: run.Work,
	}
}
