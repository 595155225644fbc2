package airflow

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/rest"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const (
	// Up to fewRuns are read one by one. More are looked for in a listing first.
	fewRuns = 4
	// pageSize is the most that Airflow lists by default.
	pageSize = 100
	// recheckPause is how long a DAG that was not paused is taken to stay so.
	recheckPause = 15 * time.Second
)

type dagRun struct {
	ref
	State string `json:"state"`
}

// Status implements [engine.Engine].
func (a *Airflow) Status(ctx context.Context, runIDs []string) map[string]engine.Status {
	var live map[ref]string
	if len(runIDs) > fewRuns {
		live = a.listLive(ctx, runIDs)
	}
	answers := sync.OnceValue(func() error { return a.answers(ctx) })
	paused := map[string]func() bool{} // so that each DAG is asked about once at most
	for _, runID := range runIDs {
		run, _ := parseRef(runID)
		paused[run.DAG] = sync.OnceValue(func() bool { return a.isPaused(ctx, run.DAG) })
	}
	return engine.StatusOfEach(runIDs, func(runID string) (engine.Status, error) {
		run, ok := parseRef(runID)
		state, found := live[run]
		if ok && !found {
			var err error
			if state, found, err = a.get(ctx, run); err != nil {
				return engine.Status{}, err
			}
		}
		if !found {
			return a.profile.Unheard(), answers()
		}
		return a.describe(ctx, run, state, paused[run.DAG]), nil
	})
}

func (a *Airflow) get(ctx context.Context, run ref) (state string, found bool, err error) {
	var reply dagRun
	switch err := a.rest.Get(ctx, run.path(), &reply); {
	case rest.RefusalOf(err).Status == http.StatusNotFound:
		return "", false, nil
	case err != nil:
		return "", false, err
	case reply.State == "":
		return "", false, engine.Unavailable("%s gave no status", a.profile.Title())
	}
	return reply.State, true, nil
}

// listLive returns the states of runs that have not ended. It is only a short cut:
// a run that it misses, for whatever reason, is read by itself.
func (a *Airflow) listLive(ctx context.Context, runIDs []string) map[ref]string {
	dags := map[string]bool{}
	for _, runID := range runIDs {
		if run, ok := parseRef(runID); ok {
			dags[run.DAG] = true
		}
	}
	query := struct {
		DAGs   []string `json:"dag_ids"`
		States []string `json:"states"`
		Offset int      `json:"page_offset"`
		Limit  int      `json:"page_limit"`
	}{DAGs: slices.Sorted(maps.Keys(dags)), States: []string{"queued", "running"}, Limit: pageSize}
	live := map[ref]string{}
	for range len(runIDs) / fewRuns { // any more pages would save no calls
		var page struct {
			Runs  []dagRun `json:"dag_runs"`
			Total int      `json:"total_entries"`
		}
		if a.rest.Call(ctx, http.MethodPost, "/dags/~/dagRuns/list", query, &page) != nil {
			break
		}
		for _, run := range page.Runs {
			if run.State != "" {
				live[run.ref] = run.State
			}
		}
		if query.Offset += len(page.Runs); len(page.Runs) == 0 || query.Offset >= page.Total {
			break
		}
	}
	return live
}

func (a *Airflow) describe(ctx context.Context, run ref, state string, isPaused func() bool) engine.Status {
	switch state {
	case "success":
		return engine.Status{State: engine.Succeeded, Detail: "has ended as success"}
	case "failed":
		return engine.Status{State: engine.Failed, Detail: "has ended as failed", Message: a.failureOf(ctx, run)}
	}
	detail := "is " + engine.Brief(state)
	if isPaused() {
		detail += fmt.Sprintf(", and stays so because DAG %s is paused; unpause it in Airflow, as with: airflow dags unpause %s", names.Quote(run.DAG), run.DAG)
	}
	return engine.Status{State: engine.Alive, Detail: detail}
}

// isPaused only explains a status, so no answer counts as no.
func (a *Airflow) isPaused(ctx context.Context, dag string) bool {
	now := a.opts.DB.Clock()
	if at, ok := a.unpausedAt.Load(dag); ok && now.Sub(at.(time.Time)) < recheckPause {
		return false
	}
	var reply struct {
		Paused bool `json:"is_paused"`
	}
	if a.rest.Get(ctx, dagPath(dag), &reply) == nil && !reply.Paused {
		a.unpausedAt.Store(dag, now)
	}
	return reply.Paused
}

// failureOf names the tasks that failed. Their exceptions are only in Airflow's logs.
func (a *Airflow) failureOf(ctx context.Context, run ref) string {
	var page struct {
		Tasks []struct {
			ID string `json:"task_id"`
		} `json:"task_instances"`
	}
	err := a.rest.Get(ctx, run.path()+"/taskInstances?state=failed", &page)
	var tasks []string
	for _, task := range page.Tasks {
		tasks = append(tasks, names.Quote(task.ID))
	}
	slices.Sort(tasks)
	tasks = slices.Compact(tasks) // a mapped task has many instances
	where := fmt.Sprintf("run %s of DAG %s", names.Quote(run.ID), names.Quote(run.DAG))
	switch {
	case err != nil:
		return engine.Excerpt(fmt.Sprintf("%s failed, and its tasks could not be read: %v", where, err))
	case len(tasks) == 0:
		return where + " failed though no task did: it timed out, or was marked as failed"
	case len(tasks) == 1:
		return fmt.Sprintf("task %s failed in %s", tasks[0], where)
	}
	return fmt.Sprintf("tasks %s failed in %s", engine.Brief(strings.Join(tasks, ", ")), where)
}
