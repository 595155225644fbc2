package gate

import (
	"context"
	"maps"
	"slices"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/orchestration"
	"github.com/signalbox-hq/signalbox/witness"
)

// Refreshes is the gate as orchestration uses it.
type Refreshes struct{ *Service }

// Primary implements [orchestration.Gate].
func (r Refreshes) Primary(ctx context.Context, group string) (primary orchestration.Primary, err error) {
	g, err := r.witness.Group(ctx, group)
	if err != nil {
		return primary, err
	}
	regions, err := r.witness.Regions(group)
	for _, region := range regions {
		if g.IsPrimary(region.Name) {
			primary = orchestration.Primary{Region: region.Name, Engine: region.Engine, Epoch: g.Epoch(), Draining: g.Drain() != nil}
		}
	}
	return primary, err
}

// Epoch implements [orchestration.Gate].
func (r Refreshes) Epoch(ctx context.Context, group string) (int64, error) {
	g, err := r.witness.Stored(ctx, group)
	if err != nil {
		return 0, err
	}
	return g.Epoch(), nil
}

// Admit implements [orchestration.Gate]. The admission has the longest lease
// there is, since orchestration itself follows the run.
func (r Refreshes) Admit(ctx context.Context, run *orchestration.Run) (orchestration.Admission, error) {
	group, err := r.witness.PresentName(ctx, run.Group)
	if err != nil {
		return orchestration.Refused, err
	}
	answer, err := r.decide(ctx, event.System, Request{
		Group: group, Region: run.Region, dataset: run.Datasets[0],
		Owner: run.ID, Pipeline: run.Job, TTLSeconds: names.MaxSeconds, Probe: true,
	})
	if err != nil || answer.Decision == Run && answer.Epoch == run.Epoch {
		return orchestration.Admitted, err
	}
	// A standby's answer does not say whether an earlier attempt was admitted.
	if voided, err := r.End(ctx, run); err != nil || voided {
		return orchestration.Revoked, err
	}
	return orchestration.Refused, nil
}

// End implements [orchestration.Gate].
func (r Refreshes) End(ctx context.Context, run *orchestration.Run) (voided bool, err error) {
	outcome, err := r.doneIn(ctx, event.System, r.witness.Stored, Completion{Group: run.Group, Owner: run.ID})
	return outcome.Code == lock.CodeVoided, err
}

// TurnedAway returns what was said to an engine's run that was not admitted, or "".
// If one request was told both to skip and to run, either answer may have gone to
// a copy that was late, so nothing shows whether the run did its work: it is unsure.
func (s *Service) TurnedAway(ctx context.Context, engineRun string) (why string, unsure bool, err error) {
	all, err := s.rulingsOf(ctx, engineRun)
	for _, subject := range slices.Sorted(maps.Keys(all)) {
		switch ruling := all[subject]; {
		case !ruling.Started && ruling.Decision == Skip:
			return ruling.Reason, false, nil
		case ruling.Skipped:
			why, unsure = "the gate told it both to skip and to run, so it may have done no work", true
		}
	}
	return why, unsure, err
}

// Listener hears of an engine's run that a group has admitted.
type Listener func(ctx context.Context, group *witness.Group, run engine.Ref, pipeline string)

// Tell has the gate tell datasets, and a listener, of the engines' runs that it admits. It must
// be called before the gate is used.
func (s *Service) Tell(datasets *orchestration.Service, onAdmit Listener) {
	s.datasets, s.onAdmit = datasets, onAdmit
}

func (s *Service) remember(ctx context.Context, req Request, answer Answer) {
	if s.onAdmit != nil && answer.group != nil && answer.Code != CodeObserved {
		s.onAdmit(ctx, answer.group, engine.Ref{Engine: req.Watch.Engine, RunID: req.Owner}, req.Pipeline)
	}
}

// tell is for a request's first admission. It never fails the request: at worst
// the run does not count, and its job runs again.
func (s *Service) tell(ctx context.Context, req Request, answer Answer) {
	s.remember(ctx, req, answer)
	if s.datasets == nil || answer.Code == CodeObserved || !s.datasets.Builds(req.Pipeline) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, engine.Patience/2)
	defer cancel()
	others, err := s.rulingsOf(ctx, req.Owner)
	delete(others, req.subject())
	// One that was admitted before has been at work since then, and so has missed what changed meanwhile.
	if err == nil && !slices.ContainsFunc(slices.Collect(maps.Values(others)), func(r Ruling) bool { return r.Started }) {
		err = s.datasets.Notice(ctx, orchestration.Run{
			ID: req.Owner, Job: req.Pipeline, Engine: req.Watch.Engine, Group: req.Group, Region: req.Region, Epoch: answer.Epoch,
		})
	}
	if err != nil {
		s.log.WarnContext(ctx, "a run will not count as a refresh", "owner", req.Owner, "error", err)
	}
}
