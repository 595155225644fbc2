package databricks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// endings are the only stages of its life that a run never leaves.
var endings = []string{"TERMINATED", "SKIPPED", "INTERNAL_ERROR"}

type state struct {
	Stage   string `json:"life_cycle_state"`
	Result  string `json:"result_state"`
	Message string `json:"state_message"`
}

type run struct {
	State state `json:"state"`
	Tasks []struct {
		runRef
		Key   string `json:"task_key"`
		State state  `json:"state"`
	} `json:"tasks"`
}

// Status implements [engine.Engine].
func (w *Workspace) Status(ctx context.Context, runIDs []string) map[string]engine.Status {
	return engine.StatusOfEach(runIDs, func(runID string) (engine.Status, error) {
		id, ok := parseID(runID)
		if !ok {
			return w.profile.Unheard(), w.Health(ctx)
		}
		var r run
		switch err := w.rest.Get(ctx, fmt.Sprint("/runs/get?run_id=", id), &r); {
		case isMissing(err):
			return w.profile.Unheard(), nil
		case err != nil:
			return engine.Status{}, err
		case r.State.Stage == "":
			return engine.Status{}, engine.Unavailable("%s gave no status", w.profile.Title())
		}
		return w.describe(ctx, r), nil
	})
}

// describe counts SUCCESS_WITH_FAILURES as failed: a task that failed may have left its data unbuilt.
func (w *Workspace) describe(ctx context.Context, r run) engine.Status {
	if !slices.Contains(endings, r.State.Stage) {
		return engine.Status{State: engine.Alive, Detail: "is " + engine.Brief(r.State.Stage)}
	}
	ended := "has ended as " + engine.Brief(cmp.Or(r.State.Result, r.State.Stage))
	if r.State.Stage == "TERMINATED" && r.State.Result == "SUCCESS" {
		return engine.Status{State: engine.Succeeded, Detail: ended}
	}
	declined := r.State.Stage == "SKIPPED" || r.State.Result == "MAXIMUM_CONCURRENT_RUNS_REACHED"
	return engine.Status{State: engine.Failed, Detail: ended, Message: engine.Excerpt(w.failureOf(ctx, r)), Declined: declined}
}

// failureOf prefers a task's own error, since the run's message only says where to look for it.
func (w *Workspace) failureOf(ctx context.Context, r run) string {
	for _, task := range r.Tasks {
		if task.State.Result != "FAILED" {
			continue
		}
		var output struct {
			Error string `json:"error"`
		}
		if w.rest.Get(ctx, fmt.Sprint("/runs/get-output?run_id=", task.ID), &output) == nil && strings.TrimSpace(output.Error) != "" {
			return fmt.Sprintf("task %s failed: %s", names.Quote(task.Key), output.Error)
		}
		break
	}
	return r.State.Message
}
