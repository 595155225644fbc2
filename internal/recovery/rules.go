package recovery

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/witness"
)

// rerunCase is all that decides whether one run is started again.
type rerunCase struct {
	Run
	origin engine.Origin
	// target is the new primary's engine, if it has one.
	target *engine.Entry
	// starter is the listed run that started it, unless that one has succeeded without it.
	starter *Run
	// caughtUp means that its work has since been completed.
	caughtUp       bool
	safe, late     bool
	beingCancelled bool
}

func (r reruns) caseOf(ctx context.Context, run Run) (rerunCase, error) {
	c := rerunCase{
		Run: run, origin: r.originOf(ctx, run), target: r.group.region(r.plan.To).engine, beingCancelled: r.isBeingCancelled(run),
		late: r.stored.Now().Reached(run.LostAt.Add(r.group.RerunWithin)),
	}
	c.safe = r.isRerunSafe(r.group, c.job())
	for _, id := range slices.Concat(c.origin.Ancestors, []string{c.origin.LaunchKey}) {
		if starter := r.listed[strings.ToLower(id)]; starter != nil && !starter.succeededAlone() {
			c.starter = starter
		}
	}
	if !run.Unfinished {
		return c, nil
	}
	checkpoint, err := r.checkpoints[names.Fold(run.Locks[0])]()
	c.caughtUp = err == nil && !listsAsUnfinished(checkpoint, run.Work)
	return c, err
}

// succeededAlone is true of a run that is not repeated, though a child that it did not wait for may have been cut short.
func (r *Run) succeededAlone() bool {
	return r.End == Succeeded && r.Dataset == "" && r.Launch == Launch{}
}

// originOf returns the zero value if the run's parameters are not to be had.
func (r reruns) originOf(ctx context.Context, run Run) engine.Origin {
	if record, known := r.origins[originKey(r.stored, run.Owner)]; known || run.EngineRun == "" {
		return record.Value
	}
	ctx, cancel := context.WithDeadline(ctx, r.askUntil)
	defer cancel()
	origin, _ := r.capture(ctx, r.stored, run.ref()) // the run is held, and asked about again
	return origin
}

// job prefers the factory's own word to the caller's.
func (c rerunCase) job() string { return cmp.Or(c.origin.Pipeline, c.Pipeline) }

// decide returns what to start, or else a state and its reason.
func (c rerunCase) decide() (job engine.Launch, state State, why string) {
	if c.Order == nil {
		if state, why = c.needsNoRerun(); state == "" {
			state, why = c.needsAPerson()
		}
	}
	if state != "" && state != Held {
		return job, state, why
	}
	job, impossible := c.launch()
	if impossible != "" {
		return job, Held, impossible
	}
	return job, state, why
}

func (c rerunCase) needsNoRerun() (State, string) {
	switch {
	case c.Launch.Engine != "": // an attempt may have started, and must be looked for
		return "", ""
	case c.End == Succeeded:
		return Done, "it went on to succeed in " + c.Region
	case c.starter != nil && c.starter.State.isSettled():
		return Done, "run " + c.starter.Owner + " started it, and stands for it"
	case c.starter != nil:
		return Pending, "it goes with run " + c.starter.Owner + ", which started it"
	case c.caughtUp:
		return Done, "its work " + names.Quote(c.Work) + " has been completed"
	}
	return "", ""
}

// needsAPerson is the rule that a voided run is repeated only if it has ended or is safe to overlap.
func (c rerunCase) needsAPerson() (State, string) {
	switch {
	case c.Launch.Engine != "" && c.target != nil && c.Launch.Engine == c.target.ID:
		return "", ""
	case c.Launch.Engine != "" && !c.safe:
		return Held, "a rerun may have been started in an earlier primary"
	case c.late:
		return Held, "it was interrupted longer ago than rerunWithin, and might overwrite newer data"
	case c.Was == witness.Expired && !c.Unfinished:
		return Held, "it fell silent before the failover, and may have been dealt with"
	case c.safe:
		return "", ""
	case !c.Started:
		return Held, "it was turned away before it began, and is not rerunSafe"
	case c.MayBeWriting() && c.beingCancelled:
		return Running, "its end is awaited"
	case c.MayBeWriting():
		return Held, "it may still be writing, and is not rerunSafe"
	}
	return "", ""
}

func (c rerunCase) needsParameters() bool {
	return c.target != nil && (len(c.origin.Masked) > 0 || c.origin.Pipeline == "" && c.target.Type != engine.SQLAgent)
}

func (c rerunCase) launch() (job engine.Launch, impossible string) {
	job = engine.Launch{Key: "rerun-" + engine.Digest(c.Owner)[:32], Job: c.job(), Shown: c.origin.Parameters}
	if c.Order != nil {
		job.Parameters = c.Order.Parameters
	}
	switch {
	case c.target == nil || job.Job == "":
		return job, "Signalbox knows no job for it; run it again yourself, and dismiss it"
	case !c.needsParameters() || job.Parameters != nil:
	case len(c.origin.Masked) > 0:
		return job, "its parameter " + names.Quote(c.origin.Masked[0]) + " is secure, so it needs --defaults, or to be started by hand and dismissed"
	default:
		return job, "its parameters are not known, so it needs --parameter or --defaults"
	}
	if err := c.target.CheckJob(job.Job, job.Parameters); err != nil {
		return job, messageOf(err)
	}
	return job, ""
}
