package recovery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const (
	// jobAttempts is how often a region's job runs and fails before it is left to a person.
	jobAttempts = 3
	// jobPatience is how long it runs before a person is told.
	jobPatience = time.Hour
)

// Launch is a run that recovery starts: a region's job, or a rerun.
type Launch struct {
	// Attempt counts from 0, and is part of the key under which the run is started once.
	Attempt int `json:"attempt,omitzero"`
	// Engine is set while a start may have been sent, and RunID and At once it has been accepted.
	Engine string    `json:"engine,omitzero"`
	RunID  string    `json:"runId,omitzero"`
	At     time.Time `json:"at,omitzero"`
	// NotBefore delays an attempt that follows one which did no work.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Failed counts the attempts that ran and failed since a person last spoke.
	Failed int `json:"failed,omitzero"`
}

func (l Launch) ref() engine.Ref { return engine.Ref{Engine: l.Engine, RunID: l.RunID} }

// next returns the attempt after this one.
func (l Launch) next(notBefore time.Time) Launch {
	return Launch{Attempt: l.Attempt + 1, Failed: l.Failed, NotBefore: notBefore}
}

// start is safe to repeat. It returns Held if it will never be known whether the run began.
func (p *pass) start(ctx context.Context, l *Launch, e *engine.Entry, job engine.Launch) (State, string) {
	job.Key = fmt.Sprintf("%s-%d", job.Key, l.Attempt)
	err := engine.NotSent(p.checkEpoch(ctx))
	var started engine.Started
	if err == nil {
		started, err = e.Client.Start(ctx, job)
	}
	if outcome := engine.OutcomeOf(err); err == nil || outcome != engine.Unsent && outcome != engine.Refused {
		l.Engine = e.ID
	}
	if started.RunID != "" {
		l.RunID, l.At = started.RunID, p.stored.Now().Earliest
	}
	switch {
	case err != nil && engine.OutcomeOf(err) == engine.Ambiguous:
		return Held, messageOf(err)
	case err != nil:
		return Failing, messageOf(err)
	case started.Status.Ended():
		return p.follow(ctx, l, started.Status)
	case e.PollEvery() == 0:
		return Done, e.Title() + " accepted run " + l.RunID
	}
	return Running, "run " + l.RunID + " has started"
}

// follow says what the status of a launch's run means. If it did no work, or failed, the launch moves on to its next attempt.
func (p *pass) follow(ctx context.Context, l *Launch, status engine.Status) (State, string) {
	run, now := "run "+l.RunID, p.stored.Now().Earliest
	if !status.Ended() {
		if status.Cause != nil {
			return Failing, run + " " + status.Detail
		}
		return Running, run + " " + status.Detail
	}
	refusal, unsure, err := p.Gate.TurnedAway(ctx, l.RunID)
	switch {
	case err != nil:
		return Failing, messageOf(err)
	case unsure: // to repeat it unasked might write its data twice
		status.Message = cmp.Or(status.Message, refusal)
	case refusal != "" || status.Declined:
		*l = l.next(now.Add(min(whileAtRest<<min(l.Attempt, 5), slowAfter)))
		return Running, run + " did no work, and is tried again at " + names.Time(l.NotBefore) + ": " + engine.Brief(cmp.Or(refusal, "it "+status.Detail))
	case status.State == engine.Succeeded:
		return Done, run + " has succeeded"
	}
	*l = l.next(now.Add(whileAtRest))
	l.Failed++
	return Failing, strings.TrimSuffix(run+" "+status.Detail+": "+engine.Brief(status.Message), ": ")
}

// startJob runs the new primary's own job, and follows it to its end.
func (p *pass) startJob(ctx context.Context) error {
	r, l := p.group.region(p.step.Region), &p.step.Launch
	if r.Job == nil {
		return fault.New(fault.Conflict, "no_job", "region %s no longer has a job in the configuration", p.step.Region)
	}
	var detail string
	switch {
	case l.RunID != "":
		p.step.State, detail = p.follow(ctx, l, p.statusOf(ctx, []engine.Ref{l.ref()})[l.ref()])
	case p.step.State == Held, !p.stored.Now().Reached(l.NotBefore):
		return nil
	default:
		p.step.State, detail = p.start(ctx, l, p.Engines.Named(cmp.Or(r.Job.Engine, r.Engine)), engine.Launch{
			Key: fmt.Sprintf("failover-%s-%d", p.stored.ID(), p.plan.Epoch), Job: r.Job.Name, Parameters: r.Job.Parameters,
		})
	}
	switch {
	case l.Failed >= jobAttempts:
		p.step.State = Held
	case p.step.State == Running && l.RunID != "" && p.stored.Now().Reached(l.At.Add(jobPatience)):
		p.step.State, detail = Failing, detail+", and began at "+names.Time(l.At)
	}
	p.step.Detail = "Job " + names.Quote(r.Job.Name) + ": " + strings.TrimSuffix(detail, ".") + "."
	if p.step.State == Held {
		p.step.Detail += " To run it again: " + command("recovery retry", p.group.name, "")
	}
	return nil
}
