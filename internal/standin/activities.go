package standin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/execution"
	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

// ActivityRun is one attempt at an activity.
type ActivityRun = execution.ActivityRun

func (r *record) activityRuns() []ActivityRun {
	runs := make([]ActivityRun, len(r.activities))
	for i, a := range r.activities {
		runs[i] = a.current()
	}
	return runs
}

func (r *record) executed() []ActivityRun {
	return slices.DeleteFunc(r.activityRuns(), func(a ActivityRun) bool {
		return a.Status == execution.Skipped || a.Status == execution.Inactive
	})
}

// Activities returns what a run has really executed, in order of start, with an entry
// for each retry and each pass of a loop. It hides nothing that is marked secure.
func (f *Factory) Activities(id string) []ActivityRun {
	f.lock()
	defer f.mu.Unlock()
	r, err := f.find(id)
	if err != nil {
		return nil
	}
	return r.executed()
}

// WaitActivity returns once an activity has started in a run, and fails if the run ends
// first. An Execute Pipeline activity has started when its child run exists.
func (f *Factory) WaitActivity(ctx context.Context, id, activity string) error {
	started := func(a ActivityRun) bool {
		return fold(a.Name) == fold(activity) && (a.Type != pipeline.ExecutePipeline || a.ChildID != "" || !a.End.IsZero())
	}
	return f.await(ctx, func() (bool, error) {
		r, err := f.find(id)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(r.executed(), started) {
			return true, nil
		}
		if run := r.current(); run.Ended() {
			return false, fmt.Errorf("run %s ended as %s without starting %s. %s", id, run.Status, activity, run.Message)
		}
		return false, nil
	})
}

// activityBody is an activity run as the API shows it.
type activityBody struct {
	ID       string     `json:"activityRunId"`
	Name     string     `json:"activityName"`
	Type     string     `json:"activityType"`
	Pipeline string     `json:"pipelineName"`
	RunID    string     `json:"pipelineRunId"`
	Status   string     `json:"status"`
	Start    time.Time  `json:"activityRunStart"`
	End      *time.Time `json:"activityRunEnd"`
	Duration *int32     `json:"durationInMs"`
	Input    any        `json:"input"`
	Output   any        `json:"output"`
	Error    any        `json:"error"`
}

func (b activityBody) id() string         { return b.ID }
func (b activityBody) updated() time.Time { return *cmp.Or(b.End, &b.Start) }

var activityTable = table[activityBody]{
	"ActivityName":     textColumn(true, func(b activityBody) string { return b.Name }),
	"ActivityType":     textColumn(false, func(b activityBody) string { return b.Type }),
	"Status":           textColumn(true, func(b activityBody) string { return b.Status }),
	"ActivityRunStart": timeColumn(func(b activityBody) time.Time { return b.Start }),
	"ActivityRunEnd":   timeColumn(func(b activityBody) time.Time { return *cmp.Or(b.End, new(time.Time)) }),
}

func showActivity(run Run, a ActivityRun) activityBody {
	body := activityBody{
		ID: a.ID, Name: a.Name, Type: a.Type, Pipeline: run.Pipeline, RunID: run.ID, Status: a.Status,
		Start: a.Start, Input: maskSecrets(a.Input), Output: a.Output, Error: a.ErrorObject(),
	}
	body.End, body.Duration = showEnd(a.Start, a.End)
	if a.SecureInput {
		body.Input = map[string]string{"SecureInput": masked}
	}
	if a.SecureOutput {
		body.Output = map[string]string{"SecureOutput": masked}
	}
	return body
}

func (f *Factory) queryActivities(c call) (reply, error) {
	var q query
	if err := c.decode(&q); err != nil {
		return reply{}, err
	}
	r, err := f.findListed(c.param("run"))
	if err != nil || f.opts.Kind == Synapse && fold(c.param("name")) != fold(r.current().Pipeline) {
		return reply{}, unknownRun(c.param("run"))
	}
	var rows []activityBody
	for _, a := range r.activities {
		if run, existed := a.lagging(c.now, f.queryLag); existed {
			rows = append(rows, showActivity(r.current(), run))
		}
	}
	found, err := activityTable.search(q, rows)
	return ok(found), err
}
