package recovery

import (
	"context"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/witness"
)

// What follows finds the things that an operator's request names.

// choose returns the owner of the run that is named, or else those of all that are held.
func (s *Service) choose(ctx context.Context, req Request) (owners []string, err error) {
	if req.Run == "" && req.Parameters != nil {
		return nil, fault.Invalidf("parameters belong to one run; send run too")
	}
	_, stored, err := s.open(ctx, req.Group)
	if err != nil {
		return nil, err
	}
	runs, err := s.runsOf(ctx, stored)
	var known []string
	for _, run := range runs {
		if strings.EqualFold(run.Owner, req.Run) {
			return []string{run.Owner}, s.refuseSecrets(ctx, stored, run.Owner, req.Parameters)
		}
		known = append(known, run.Owner)
		if run.State == Held {
			owners = append(owners, run.Owner)
		}
	}
	if req.Run != "" && err == nil {
		return nil, fault.New(fault.NotFound, "unknown_run", "run %s is not among those that were interrupted; %s", names.Quote(req.Run), names.Hint(req.Run, known))
	}
	return owners, err
}

// refuseSecrets keeps the value of a secure parameter out of the store, where an order waits to be carried out.
func (s *Service) refuseSecrets(ctx context.Context, stored *witness.Group, owner string, parameters engine.Parameters) error {
	origin, err := origins.Get(ctx, s.DB, originKey(stored, owner))
	for name := range parameters {
		if names.Among(origin.Value.Masked, name) {
			return fault.Invalidf("parameter %s is secure, and an order is stored; start the run with 'signalbox run start', which stores no parameter, and dismiss this one", names.Quote(name))
		}
	}
	return err
}

func (p *plan) dismissStep(name, why string) (what string, err error) {
	var known []string
	for _, listed := range p.work() {
		if step := p.step(listed.Name()); names.SameRegion(step.Name(), name) {
			step.State, step.Detail, step.Holder, step.NextAt = Dismissed, sentence(why), "", time.Time{}
			return "dismissed step " + step.Name(), nil
		}
		known = append(known, listed.Name())
	}
	return "", fault.New(fault.NotFound, "unknown_step", "the plan has no step %s; %s", names.Quote(name), names.Hint(name, known))
}

// dismissTrigger is about the first step that the trigger holds up. To give up starting it is not to give up stopping it.
func (p *plan) dismissTrigger(name string) (what string, err error) {
	var known []string
	for _, step := range p.Steps {
		left := step.itemNames(func(item Item) bool { return !item.State.isSettled() })
		if !step.Kind.switches() {
			continue
		}
		if names.Among(left, name) {
			p.Abandoned = append(p.Abandoned, step.itemKey(name))
			return "dismissed trigger " + names.Quote(name) + " from step " + step.Name(), nil
		}
		known = append(known, left...)
	}
	return "", unknownTrigger(name, known)
}

func (s *Step) itemNames(wanted func(Item) bool) (found []string) {
	for _, item := range s.Items {
		if wanted(item) {
			found = append(found, item.Name)
		}
	}
	return found
}

func unknownTrigger(name string, known []string) error {
	return fault.New(fault.NotFound, "unknown_trigger", "the plan is not held up by a trigger %s; %s", names.Quote(name), names.Hint(name, known))
}
