package api

import (
	"context"
	"fmt"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// EnginesQuery selects engines.
type EnginesQuery struct {
	Name string `json:"name,omitzero"`
}

// EnginesReply lists the engines, which always fit one page.
type EnginesReply struct {
	Engines []Engine `json:"engines"`
	Next    *string  `json:"next"`
}

// Engine is a configured engine, as it answered just now.
type Engine struct {
	Name    string      `json:"name"`
	Type    engine.Type `json:"type"`
	Factory string      `json:"factory"`
	Healthy bool        `json:"healthy"`
	// Checked is false for a webhook that has no healthUrl.
	Checked bool    `json:"checked"`
	Problem *string `json:"problem"`
}

func (s *server) listEngines(ctx context.Context, _ call, q EnginesQuery) (EnginesReply, error) {
	return EnginesReply{Engines: each(s.Engines.Health(ctx, q.Name), func(c engine.Checkup) Engine {
		e := Engine{Name: c.Name, Type: c.Type, Factory: c.AzureName, Healthy: c.Problem == nil, Checked: c.Type != engine.Webhook || c.HealthURL != ""}
		if !e.Healthy {
			e.Problem = &fault.Public(c.Problem).Message
		}
		return e
	})}, nil
}

// RunningRequest asks whether a pipeline has a run other than the caller's own.
type RunningRequest struct {
	engine.Choice
	Pipeline string `json:"pipeline"`
	Owner    string `json:"owner,omitzero"`
}

// RunningReply lists the oldest of the runs that have not ended.
type RunningReply struct {
	Running bool        `json:"running"`
	Count   int         `json:"count"`
	Reason  string      `json:"reason"`
	Runs    []EngineRun `json:"runs"`
}

// EngineRun is a run as its engine lists it.
type EngineRun struct {
	RunID  string     `json:"runId"`
	Status string     `json:"status"`
	Since  *time.Time `json:"since"`
}

func (s *server) running(ctx context.Context, _ call, req RunningRequest) (RunningReply, error) {
	const mostListed = 100
	runs, err := s.Engines.Running(ctx, req.Choice, req.Pipeline, req.Owner)
	reply := RunningReply{Running: len(runs) > 0, Count: len(runs), Reason: "No other run of pipeline " + names.Quote(req.Pipeline) + " is queued or in progress."}
	if reply.Running {
		reply.Reason = fmt.Sprintf("Run %s of pipeline %s is %s.", names.Quote(runs[0].ID), names.Quote(runs[0].Pipeline), runs[0].Word)
	}
	reply.Runs = each(runs[:min(len(runs), mostListed)], func(r engine.Run) EngineRun {
		return EngineRun{RunID: r.ID, Status: r.Word, Since: orNull(r.Start)}
	})
	return reply, err
}

// StartRequest starts a pipeline once for its ID, however often it is sent.
type StartRequest struct {
	engine.Choice
	Pipeline   string            `json:"pipeline"`
	ID         string            `json:"id"`
	Parameters engine.Parameters `json:"parameters,omitempty"`
}

// StartReply names the run.
type StartReply struct {
	RunID string `json:"runId"`
}

func (s *server) start(ctx context.Context, c call, req StartRequest) (StartReply, error) {
	runID, err := s.Engines.Start(ctx, c.by, req.Choice, engine.Launch{Key: req.ID, Job: req.Pipeline, Parameters: req.Parameters})
	return StartReply{RunID: runID}, err
}

// CancelRequest stops a run and its children.
type CancelRequest struct {
	engine.Choice
	RunID  string `json:"runId"`
	Reason string `json:"reason"`
}

// CancelReply says whether anything was still going.
type CancelReply struct {
	Cancelling bool `json:"cancelling"`
}

func (s *server) cancel(ctx context.Context, c call, req CancelRequest) (CancelReply, error) {
	asked, err := s.Engines.Cancel(ctx, c.by, req.Choice, req.RunID, req.Reason)
	return CancelReply{Cancelling: asked}, err
}
