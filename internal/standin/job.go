package standin

import (
	"cmp"
	"context"

	"github.com/signalbox-hq/signalbox/internal/standin/execution"
	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

// job is the executing side of a run, and the host of its activities.
type job struct {
	factory    *Factory
	record     *record
	definition *pipeline.Pipeline
	arguments  map[string]any
	// stop cancels the run, after which stopped returns an error.
	stop     func()
	stopped  func() error
	returned map[string]any
}

// halt makes a run execute nothing more.
func (r *record) halt() {
	if r.job != nil {
		r.job.stop()
	}
}

func (j *job) execute(ctx context.Context, plan execution.Plan) {
	var result execution.Result
	if j.factory.await(ctx, func() (bool, error) { return j.record.current().Status != Queued, nil }) == nil {
		result = execution.Execute(ctx, plan)
	}
	now := j.factory.lock()
	defer j.factory.mu.Unlock()
	run := j.record.current()
	if !run.Ended() {
		switch {
		case ctx.Err() != nil:
			run.Status = Cancelled
		case result.Failure != nil:
			run.Status, run.ErrorCode, run.Message = Failed, result.Failure.Code, result.Failure.Message
		default:
			run.Status, j.returned = Succeeded, result.Returned
		}
		j.factory.update(j.record, run, now)
	}
	if j.definition.Concurrency != nil {
		j.factory.promote(run.Pipeline, now)
	}
}

func (j *job) Begin(run ActivityRun) (execution.Attempt, error) {
	now := j.factory.lock()
	defer j.factory.mu.Unlock()
	if err := j.stopped(); err != nil {
		return nil, err
	}
	run.Start = now
	a := &attempt{job: j, script: j.factory.scripts[scriptFor(j.definition.Name, run.Name)]}
	if a.script.Outcome == Hang && execution.IsWork(run.Type) {
		a.finished = make(chan error, 1)
	}
	a.set(now, run)
	j.record.activities = append(j.record.activities, a)
	j.factory.announce()
	return a, nil
}

// attempt is the record of an activity run.
type attempt struct {
	timeline[ActivityRun]
	job *job
	hang
	script Behaviour
}

func (a *attempt) End(run ActivityRun) {
	f := a.job.factory
	now := f.lock()
	defer f.mu.Unlock()
	run.Start, run.ChildID, run.End = a.current().Start, a.current().ChildID, now
	a.set(now, run)
	a.release(context.Canceled) // in case it ended before it came to hang
	f.announce()
}

func (a *attempt) StartChild(pipeline string, parameters map[string]any, rerunOf string) (string, error) {
	f := a.job.factory
	now := f.lock()
	defer f.mu.Unlock()
	if err := a.job.stopped(); err != nil { // or the child would escape a recursive cancel
		return "", err
	}
	parent := a.job.record.current()
	l := launch{run: Run{Pipeline: pipeline, ParentID: parent.ID, Debug: parent.Debug}, parameters: parameters}
	if earlier, err := f.find(rerunOf); err == nil && fold(earlier.current().Pipeline) == fold(pipeline) {
		l.run.GroupID, l.earlier = earlier.current().GroupID, earlier.activityRuns()
	}
	id, err := f.start(l, now)
	if err != nil {
		return "", failureOf(err)
	}
	run := a.current()
	run.ChildID = id
	a.set(now, run)
	f.announce()
	return id, nil
}

func (a *attempt) AwaitChild(ctx context.Context) (returned map[string]any, err error) {
	f := a.job.factory
	err = f.await(ctx, func() (bool, error) {
		child, err := f.find(a.current().ChildID)
		if err != nil {
			return false, failureOf(err)
		}
		run := child.current()
		if run.Ended() && run.Status != Succeeded {
			return true, &execution.Error{
				Code:    cmp.Or(run.ErrorCode, run.Status),
				Message: cmp.Or(run.Message, "The child pipeline run ended as "+run.Status+"."),
			}
		}
		if child.job != nil {
			returned = child.job.returned
		}
		return run.Ended(), nil
	})
	return returned, err
}

func failureOf(err error) error {
	refused := asError(err)
	return &execution.Error{Code: refused.Code, Message: refused.Message}
}
