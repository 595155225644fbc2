package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Patience is how long a request waits for an engine whose answer it can do without.
const Patience = 4 * time.Second

// Service is what callers can ask of the configured engines.
type Service struct {
	Set
	db *store.DB
}

// NewService returns a service that keeps its audit log in db.
func NewService(db *store.DB, set Set) *Service { return &Service{Set: set, db: db} }

// Start starts a pipeline once for the launch's key, and returns its run.
func (s *Service) Start(ctx context.Context, by event.Actor, choice Choice, launch Launch) (runID string, err error) {
	e, err := s.Choose(choice)
	if err := fault.First(err, names.Required("pipeline", launch.Job), names.Required("id", strings.TrimSpace(launch.Key))); err != nil {
		return "", err
	}
	err = s.audit(ctx, event.Event{
		Kind: event.RunStartAsked, By: by.Name, Pipeline: launch.Job,
		Message: fmt.Sprintf("Engine %s was asked for one run of pipeline %s, under id %s.", names.Quote(e.Name), names.Quote(launch.Job), names.Quote(launch.Key)),
	})
	if err != nil {
		return "", err
	}
	started, err := e.Client.Start(ctx, launch)
	if err == nil && started.Status.State == Failed { // a webhook's caller has no other way to learn of it
		return "", fault.New(fault.Conflict, "run_failed", "%s", started.Status.Message)
	}
	return started.RunID, err
}

// Cancel asks an engine to stop a run and its children, and reports whether any was going.
func (s *Service) Cancel(ctx context.Context, by event.Actor, choice Choice, runID, reason string) (asked bool, err error) {
	e, err := s.Choose(choice)
	if err := fault.First(err, names.Required("runId", runID), names.Reason(reason)); err != nil {
		return false, err
	}
	err = s.audit(ctx, event.Event{
		Kind: event.RunCancelAsked, By: by.Name, Owner: runID,
		Message: fmt.Sprintf("Engine %s was asked to cancel run %s: %s", names.Quote(e.Name), names.Quote(runID), reason),
	})
	if err != nil {
		return false, err
	}
	return e.Client.Cancel(ctx, runID)
}

// Running returns the runs of a pipeline that have not ended, but for the caller's own.
func (s *Service) Running(ctx context.Context, choice Choice, pipeline, own string) ([]Run, error) {
	e, err := s.Choose(choice)
	if err := fault.First(err, names.Required("pipeline", pipeline), names.Optional("owner", own)); err != nil {
		return nil, err
	}
	if e.Factory == nil {
		return nil, fault.Invalidf("%s is of type %s; only a factory or a workspace can list its runs", e.Title(), e.Type)
	}
	runs, err := e.Factory.LiveOf(ctx, pipeline)
	return slices.DeleteFunc(runs, func(r Run) bool { return strings.EqualFold(r.ID, own) }), err
}

// Checkup is an engine with what is wrong with it, if anything.
type Checkup struct {
	Profile
	Problem error
}

// Health asks every engine, or only the named one, whether it can be used.
func (s *Service) Health(ctx context.Context, only string) []Checkup {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	chosen := slices.DeleteFunc(slices.Clone(s.Set), func(e *Entry) bool { return only != "" && !names.Same(only, e.Name) })
	return chosen.Checkups(ctx)
}

// Checkups asks the engines, at the same time, whether they can be used.
func (s Set) Checkups(ctx context.Context) []Checkup {
	checkups := make([]Checkup, len(s))
	var wg sync.WaitGroup
	for i, e := range s {
		wg.Go(func() { checkups[i] = Checkup{e.Profile, e.Client.Health(ctx)} })
	}
	wg.Wait()
	return checkups
}

// audit comes before the call that it describes, which cannot be taken back.
func (s *Service) audit(ctx context.Context, e event.Event) error {
	now, err := s.db.Now(ctx)
	if err != nil {
		return err
	}
	return event.Write(ctx, s.db, now, e)
}
