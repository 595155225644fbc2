package gate

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/witness"
)

// Completion says that a run has ended. Lock is needed without Group, and
// otherwise frees a lock that was granted in a call that then failed.
type Completion struct {
	Group, Lock, Owner string
}

// Done ends a run's admission and frees its locks.
func (s *Service) Done(ctx context.Context, by event.Actor, req Completion) (outcome lock.Outcome, err error) {
	switch err := fault.First(names.Required("owner", req.Owner), names.Optional("lock", req.Lock)); {
	case err != nil:
		return outcome, err
	case req.Group == "" && req.Lock == "":
		return outcome, fault.Invalidf("send group, or lock if the run was admitted without a group")
	case req.Group == "":
		left, err := s.locks.Release(ctx, by, lock.Proof{Lock: req.Lock, Owner: req.Owner})
		return left.Outcome, err
	}

	return s.doneIn(ctx, by, s.witness.Inspect, req)
}

func (s *Service) doneIn(ctx context.Context, by event.Actor, read func(context.Context, string) (*witness.Group, error), req Completion) (outcome lock.Outcome, err error) {
	var g *witness.Group
	err = s.db.RetryConflicts(ctx, func(int) (err error) {
		if g, err = read(ctx, req.Group); err != nil {
			return err
		}
		attempt, err := s.end(ctx, by, g, req)
		if !outcome.OK() { // an attempt that freed a lock and then conflicted still counts
			outcome = attempt
		}
		return err
	})
	if err == nil {
		s.tryDrain(ctx, g)
	}
	return outcome, err
}

func (s *Service) end(ctx context.Context, by event.Actor, g *witness.Group, req Completion) (lock.Outcome, error) {
	record, err := s.witness.Run(ctx, g, req.Owner)
	run := record.Value
	if err := fault.First(err, by.SpeaksFor(run.Region)); err != nil {
		return lock.Outcome{}, err
	}
	if isVoid(g, run) {
		return voided(run), nil
	}
	locks := run.Locks
	if req.Lock != "" && !names.Among(locks, req.Lock) {
		locks = slices.Concat(locks, []string{req.Lock})
	}
	// Locks go first: if this instance dies in between, the admission ends with them.
	released, err := s.releaseAll(ctx, by, req.Owner, locks)
	if err != nil {
		return lock.Outcome{}, err
	}

	outcome := lock.Outcome{Code: CodeNotAdmitted, Reason: names.Quote(req.Owner) + " has no admission in group " + names.Quote(g.Name()) + ": it has ended, or was never made."}
	var events []event.Event
	switch {
	case released.Code == lock.CodeVoided:
		return released.Outcome, nil // it stays listed for replay
	case run.State == witness.TurnedAway, released.Code == "" && released.Standing.Expired:
		return outcome, nil // and so does one that never ran, or whose child fell silent
	case released.Code == lock.CodeBroken, released.Code == lock.CodeExpired:
		outcome = released.Outcome
	case released.OK(), run.State == witness.Admitted && run.Outlasts(record.Now.Earliest):
		outcome = lock.Outcome{Code: lock.CodeOK, Reason: "The admission of " + names.Quote(req.Owner) + " has ended."}
		run.Group, run.Owner = g.Name(), req.Owner
		events = append(events, runEvent(event.GateDone, by, run, outcome.Reason))
	}
	// A child that shares its lock has no admission of its own, so a drain must still wait.
	if record.Value.Until = (time.Time{}); !released.Standing.Holds {
		record.Value.State = witness.Ended
	}
	return outcome, s.witness.Note(ctx, &record, events...)
}

// releaseAll returns the most telling outcome: a lock that was lost, else one released.
func (s *Service) releaseAll(ctx context.Context, by event.Actor, owner string, locks []string) (all lock.Departure, err error) {
	ranking := []lock.Code{lock.CodeOK, lock.CodeExpired, lock.CodeBroken, lock.CodeVoided}
	var mu sync.Mutex
	var releases errgroup.Group
	releases.SetLimit(store.AtOnce)
	for _, name := range locks {
		releases.Go(func() error {
			left, err := s.locks.Release(ctx, by, lock.Proof{Lock: name, Owner: owner})
			mu.Lock()
			defer mu.Unlock()
			if slices.Index(ranking, left.Code) > slices.Index(ranking, all.Code) {
				all.Outcome = left.Outcome
			}
			all.Standing = all.Standing.And(left.Standing)
			return err
		})
	}
	err = releases.Wait()
	return all, err
}
