// Package databricks is the engine for Databricks jobs.
package databricks

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/rest"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Databricks limits calls for each workspace, and answers 429 when it is reached.
var limit = rest.Limit{PerSecond: 15, Burst: 100}

// Workspace is one Databricks workspace.
type Workspace struct {
	profile engine.Profile
	rest    *rest.Client
}

// New returns a workspace without contacting it.
func New(profile engine.Profile, opts engine.Options) *Workspace {
	return &Workspace{profile: profile, rest: rest.New(rest.Service{
		Title: profile.Title(), URL: strings.TrimRight(profile.URL, "/") + "/api/2.1/jobs",
		Login: rest.LoginWith(opts, profile.Credentials()), Limit: limit,
	}, opts)}
}

type runNow struct {
	JobID      int64             `json:"job_id"`
	Token      string            `json:"idempotency_token"`
	Parameters map[string]string `json:"job_parameters,omitempty"`
}

type runRef struct {
	ID int64 `json:"run_id"`
}

// Start implements [engine.Engine]. Databricks answers a repeated token with the first run.
func (w *Workspace) Start(ctx context.Context, launch engine.Launch) (engine.Started, error) {
	if err := w.profile.CheckJob(launch.Job, launch.Parameters); err != nil {
		return engine.Started{}, err
	}
	jobID, err := w.jobID(ctx, launch.Job)
	if err != nil {
		return engine.Started{}, engine.NotSent(err)
	}
	if err := w.rest.Turn(ctx); err != nil {
		return engine.Started{}, err
	}
	var run runRef
	switch err := w.rest.Submit(ctx, "/run-now", runNow{jobID, engine.Digest(launch.Key), launch.Parameters.Texts()}, &run); {
	case isMissing(err), rest.RefusalOf(err).Code == "INVALID_PARAMETER_VALUE":
		return engine.Started{}, engine.StartRefused(err)
	case err != nil:
		return engine.Started{}, err
	case run.ID == 0:
		return engine.Started{}, engine.Unavailable("%s sent no run id", w.profile.Title())
	}
	return engine.Started{RunID: strconv.FormatInt(run.ID, 10)}, nil
}

// jobID looks a name up each time, since deploying a job again can change its id.
func (w *Workspace) jobID(ctx context.Context, job string) (int64, error) {
	if id, ok := parseID(job); ok {
		return id, nil
	}
	var page struct {
		Jobs []struct {
			ID int64 `json:"job_id"`
		} `json:"jobs"`
	}
	switch err := w.rest.Get(ctx, "/list?name="+url.QueryEscape(job), &page); {
	case err != nil:
		return 0, err
	case len(page.Jobs) == 0:
		return 0, fault.New(fault.NotFound, "unknown_job", "%s has no job %s that Signalbox may see", w.profile.Title(), names.Quote(job))
	case len(page.Jobs) > 1:
		return 0, fault.Invalidf("%s has several jobs called %s; use the id of one, such as %d", w.profile.Title(), names.Quote(job), page.Jobs[0].ID)
	}
	return page.Jobs[0].ID, nil
}

// Cancel implements [engine.Engine].
func (w *Workspace) Cancel(ctx context.Context, runID string) (asked bool, err error) {
	return w.profile.CancelIfAlive(runID, w.Status(ctx, []string{runID})[runID], func() error {
		id, _ := parseID(runID)
		return w.rest.Call(ctx, http.MethodPost, "/runs/cancel", runRef{id}, nil)
	})
}

// Health shows that jobs can be listed. It cannot show that a cluster will start.
func (w *Workspace) Health(ctx context.Context) error {
	return w.rest.Get(ctx, "/list?limit=1", &struct{}{})
}

func parseID(text string) (int64, bool) {
	id, err := strconv.ParseInt(text, 10, 64)
	return id, err == nil && id > 0
}

// isMissing goes by Databricks' own code, which a wrong URL does not give.
func isMissing(err error) bool {
	refusal := rest.RefusalOf(err)
	return refusal.Code == "RESOURCE_DOES_NOT_EXIST" || refusal.Code == "INVALID_PARAMETER_VALUE" &&
		(strings.Contains(refusal.Message, "does not exist") || strings.Contains(refusal.Message, "doesn't exist"))
}
