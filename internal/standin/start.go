package standin

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/execution"
	"github.com/signalbox-hq/signalbox/internal/standin/expression"
	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

const masked = "**********"

// launch is a request for a run that executes.
type launch struct {
	// run holds the pipeline's name and where the run comes from.
	run        Run
	parameters map[string]any
	// earlier is what a rerun may build on.
	earlier []ActivityRun
}

// recovery says what a rerun keeps of the run that it refers to, besides its parameters.
type recovery struct {
	sameGroup, fromFailure bool
	fromActivity           string
}

// Start starts a run of a pipeline and returns its ID.
func (f *Factory) Start(pipeline string, parameters map[string]any) (id string, err error) {
	return f.startByHand(Run{Pipeline: pipeline}, parameters)
}

// Debug starts a run as the editor's Debug button does. The REST API knows neither it nor its children.
func (f *Factory) Debug(pipeline string, parameters map[string]any) (id string, err error) {
	return f.startByHand(Run{Pipeline: pipeline, Debug: true}, parameters)
}

func (f *Factory) startByHand(run Run, parameters map[string]any) (string, error) {
	parameters, err := expression.Recast[map[string]any](parameters)
	if err != nil {
		return "", err
	}
	now := f.lock()
	defer f.mu.Unlock()
	return f.start(launch{run: run, parameters: parameters}, now)
}

// RerunFromFailure runs an ended run again in its group, without the work that succeeded.
func (f *Factory) RerunFromFailure(id string) (string, error) {
	now := f.lock()
	defer f.mu.Unlock()
	r, err := f.find(id)
	if err != nil {
		return "", err
	}
	return f.rerun(r, recovery{sameGroup: true, fromFailure: true}, now)
}

func (f *Factory) rerun(r *record, how recovery, now time.Time) (string, error) {
	old := r.current()
	definition, err := f.pipeline(old.Pipeline)
	if err != nil {
		return "", err
	}
	l := launch{run: Run{Pipeline: old.Pipeline, Debug: old.Debug}, parameters: r.arguments()}
	if !how.sameGroup {
		return f.start(l, now)
	}
	if !old.Ended() {
		return "", badRequest("pipeline run %s cannot be recovered while it is %s", old.ID, old.Status)
	}
	l.run.GroupID = old.GroupID
	if how.fromActivity != "" {
		again := definition.From(how.fromActivity)
		if len(again) == 0 {
			return "", badRequest("pipeline %s has no activity %s", old.Pipeline, how.fromActivity)
		}
		l.earlier = slices.DeleteFunc(r.activityRuns(), func(a ActivityRun) bool { return pipeline.Named(again, a.Name) >= 0 })
	} else if how.fromFailure {
		l.earlier = r.activityRuns()
	}
	return f.start(l, now)
}

// arguments returns the parameters with the types and secrets that a bare run's lack.
func (r *record) arguments() map[string]any {
	if r.job != nil {
		return r.job.arguments
	}
	arguments := map[string]any{}
	for name, value := range r.current().Parameters {
		arguments[name] = value
	}
	return arguments
}

func (f *Factory) start(l launch, now time.Time) (string, error) {
	if f.life.Err() != nil {
		return "", refuse(http.StatusServiceUnavailable, "ServiceUnavailable", "the factory is closed")
	}
	definition, err := f.pipeline(l.run.Pipeline)
	if err != nil {
		return "", err
	}
	arguments, err := definition.Parameters.Bind(l.parameters)
	if err != nil {
		return "", badRequest("pipeline %s: %v", definition.Name, err)
	}
	run := l.run
	run.Pipeline, run.Parameters = definition.Name, showParameters(definition, arguments)
	if run.Status, err = f.admit(definition, run.Debug); err != nil {
		return "", err
	}
	r := f.add(run, now)
	ctx, stop := context.WithCancel(f.life)
	r.job = &job{factory: f, record: r, definition: definition, arguments: arguments, stop: stop, stopped: ctx.Err}
	plan := execution.Plan{
		Pipeline: definition, System: f.systemVariables(r.current(), arguments), Earlier: l.earlier,
		Host: r.job, Now: f.opts.Now, Sleep: f.opts.Sleep, Client: f.opts.Client, Identity: f.opts.Identity,
	}
	f.working.Go(func() { r.job.execute(ctx, plan) })
	return r.current().ID, nil
}

func showParameters(definition *pipeline.Pipeline, arguments map[string]any) map[string]string {
	shown := map[string]string{}
	for name, value := range arguments {
		if shown[name] = expression.Text(value); definition.Parameters[name].Secure() {
			shown[name] = masked
		}
	}
	return shown
}

func (f *Factory) systemVariables(run Run, arguments map[string]any) map[string]any {
	by := f.invokerOf(run)
	system := map[string]any{
		"DataFactory": f.opts.Name, "Pipeline": run.Pipeline, "RunId": run.ID, "GroupId": run.GroupID,
		"TriggerType": by.Type, "TriggerId": by.ID, "TriggerName": by.Name,
		"TriggerTime": run.Start.Format(expression.RoundTrip), "parameters": arguments,
	}
	if run.ParentID != "" {
		system["TriggeredByPipelineName"], system["TriggeredByPipelineRunId"] = by.Pipeline, run.ParentID
	}
	if f.opts.Kind == DataFactory {
		system["globalParameters"] = f.globals
	}
	return system
}
