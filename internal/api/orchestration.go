package api

import (
	"context"
	"time"

	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/orchestration"
)

// OrchestrationReply is the datasets taken together.
type OrchestrationReply struct {
	Mode               orchestration.Mode `json:"mode"`
	Since              *time.Time         `json:"since"`
	By                 *string            `json:"by"`
	Normal             int                `json:"normal"`
	Refreshing         int                `json:"refreshing"`
	RefreshingOutdated int                `json:"refreshingOutdated"`
	Outdated           int                `json:"outdated"`
	Late               int                `json:"late"`
	Runs               int                `json:"runs"`
	InCharge           bool               `json:"inCharge"`
}

// Total counts the datasets.
func (r OrchestrationReply) Total() int {
	return r.Normal + r.Refreshing + r.RefreshingOutdated + r.Outdated
}

func (s *server) orchestration(ctx context.Context, _ call, _ struct{}) (OrchestrationReply, error) {
	all, err := s.Datasets.Summary(ctx)
	return OrchestrationReply{
		Mode: all.Mode, Since: orNull(all.Since), By: orNull(all.By), Late: all.Late, Runs: all.Runs, InCharge: all.InCharge,
		Normal: all.Counts[orchestration.Normal], Refreshing: all.Counts[orchestration.Refreshing],
		RefreshingOutdated: all.Counts[orchestration.RefreshingOutdated], Outdated: all.Counts[orchestration.Outdated],
	}, err
}

// ModeRequest turns automatic refreshing on or off.
type ModeRequest struct {
	Mode   orchestration.Mode  `json:"mode"`
	Start  orchestration.Start `json:"start,omitzero"`
	Force  Bool                `json:"force,omitzero"`
	DryRun Bool                `json:"dryRun,omitzero"`
	Reason string              `json:"reason,omitzero"`
}

// ModeReply is what a switch did, or would do.
type ModeReply struct {
	Mode     orchestration.Mode `json:"mode"`
	Outdated int                `json:"outdated"`
	Pending  int                `json:"pending"`
	Plan     []string           `json:"plan"`
	Problems []string           `json:"problems"`
}

func (s *server) setMode(ctx context.Context, c call, req ModeRequest) (ModeReply, error) {
	const mostListed = 1000
	plan, err := s.Datasets.SetMode(ctx, c.by, orchestration.Switch{
		Mode: names.Word(req.Mode), Start: names.Word(req.Start), Force: bool(req.Force), DryRun: bool(req.DryRun), Reason: req.Reason,
	})
	return ModeReply{
		Mode: plan.Mode, Outdated: plan.Marked, Pending: len(plan.Pending), Plan: plan.Pending[:min(len(plan.Pending), mostListed)], Problems: plan.Problems,
	}, err
}

// ChangedRequest reports that a dataset was written.
type ChangedRequest struct {
	Dataset   string `json:"dataset"`
	ID        Label  `json:"id,omitzero"`
	Version   Label  `json:"version,omitzero"`
	StartedAt Time   `json:"startedAt,omitzero"`
}

// ChangedReply has the dataset's version afterwards.
type ChangedReply struct {
	Dataset string `json:"dataset"`
	Version string `json:"version"`
	Changed bool   `json:"changed"`
}

func (s *server) changed(ctx context.Context, c call, req ChangedRequest) (ChangedReply, error) {
	receipts, err := s.Datasets.Changed(ctx, c.by, orchestration.Change{
		Dataset: req.Dataset, ID: string(req.ID), Version: string(req.Version), Started: req.StartedAt.Time,
	})
	if err != nil {
		return ChangedReply{}, err
	}
	return ChangedReply{Dataset: req.Dataset, Version: receipts[0].Version, Changed: receipts[0].Changed}, nil
}

// CompleteRequest is a job's report of its own end.
type CompleteRequest struct {
	RunID   string                `json:"runId"`
	Status  orchestration.Outcome `json:"status"`
	Version Label                 `json:"version,omitzero"`
	Message string                `json:"message,omitzero"`
}

// bodyLimit lets a failure be recorded though its message is a whole log.
func (CompleteRequest) bodyLimit() int64 { return maxEventBytes }

// CompleteReply says whether the report counted.
type CompleteReply struct {
	Accepted bool   `json:"accepted"`
	Reason   string `json:"reason"`
}

func (s *server) complete(ctx context.Context, c call, req CompleteRequest) (CompleteReply, error) {
	accepted, err := s.Datasets.Complete(ctx, c.by, req.RunID, orchestration.Ending{
		Outcome: names.Word(req.Status), Version: string(req.Version), Message: req.Message,
	})
	if !accepted {
		return CompleteReply{Reason: "Run " + names.Quote(req.RunID) + " has already ended, was voided by a failover, or never was."}, err
	}
	return CompleteReply{Accepted: true, Reason: "The end of run " + names.Quote(req.RunID) + " is recorded."}, err
}
