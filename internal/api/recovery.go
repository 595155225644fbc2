package api

import (
	"context"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/recovery"
	"github.com/signalbox-hq/signalbox/witness"
)

// RecoveryReply is whether a group should move, whether it could, and how its last recovery is going.
type RecoveryReply struct {
	Group    string            `json:"group"`
	Mode     witness.Mode      `json:"mode"`
	Decision *FailoverDecision `json:"decision"`
	Drift    []string          `json:"drift"`
	// LiveTriggers counts those that a failover would start, as seen at TriggersSeenAt.
	LiveTriggers   int        `json:"liveTriggers"`
	TriggersSeenAt *time.Time `json:"triggersSeenAt"`

	State       recovery.PlanState `json:"state"`
	Epoch       int64              `json:"epoch"`
	From        *string            `json:"from"`
	Primary     string             `json:"primary"`
	Forced      bool               `json:"forced"`
	Since       time.Time          `json:"since"`
	CompletedAt *time.Time         `json:"completedAt"`
	Steps       []Step             `json:"steps"`
	Interrupted int                `json:"interrupted"`
	Runs        []InterruptedRun   `json:"runs"`
	Windows     []SuspectWindow    `json:"windows"`
	Missed      []Missed           `json:"missed"`
}

// FailoverDecision is the policy's last word.
type FailoverDecision struct {
	Time     time.Time           `json:"time"`
	Verdict  recovery.Verdict    `json:"verdict"`
	Reason   string              `json:"reason"`
	Epoch    int64               `json:"epoch"`
	To       *string             `json:"to"`
	Evidence []recovery.Evidence `json:"evidence"`
}

// Step is one part of a recovery.
type Step struct {
	Name   string         `json:"name"`
	State  recovery.State `json:"state"`
	Detail string         `json:"detail"`
	Since  time.Time      `json:"since"`
	Items  []StepItem     `json:"items"`
}

// StepItem is one trigger or endpoint.
type StepItem struct {
	Name   string         `json:"name"`
	State  recovery.State `json:"state"`
	Detail string         `json:"detail"`
	Stop   bool           `json:"stop"`
}

// InterruptedRun is one that a failover cut short or turned away. State and Detail are its rerun's.
type InterruptedRun struct {
	Owner           string           `json:"owner"`
	Was             witness.RunState `json:"was"`
	Pipeline        string           `json:"pipeline"`
	Work            string           `json:"work"`
	Dataset         string           `json:"dataset"`
	Region          string           `json:"region"`
	Since           time.Time        `json:"since"`
	MayBeWriting    bool             `json:"mayBeWriting"`
	State           recovery.State   `json:"state"`
	Detail          string           `json:"detail"`
	RerunID         *string          `json:"rerunId"`
	NeedsParameters bool             `json:"needsParameters"`
}

// SuspectWindow is work whose data may be partial or written twice.
type SuspectWindow struct {
	Risk     recovery.Risk `json:"risk"`
	Trigger  string        `json:"trigger"`
	Run      string        `json:"run"`
	Pipeline string        `json:"pipeline"`
	Work     string        `json:"work"`
	Dataset  string        `json:"dataset"`
	Locks    []string      `json:"locks"`
	Reason   string        `json:"reason"`
}

// Missed is the times at which a trigger should have fired. Count is null if it cannot be told.
type Missed struct {
	Trigger string             `json:"trigger"`
	Kind    engine.TriggerKind `json:"kind"`
	Count   *int               `json:"count"`
	First   time.Time          `json:"first"`
	Last    time.Time          `json:"last"`
}

func (s *server) recovery(ctx context.Context, c call, _ struct{}) (RecoveryReply, error) {
	return recoveryReply(s.Recovery.Report(ctx, c.param("group")))
}

// RetryRequest tries what is left of a recovery now.
type RetryRequest struct {
	Reason string `json:"reason,omitzero"`
}

func (s *server) retry(ctx context.Context, c call, req RetryRequest) (RecoveryReply, error) {
	return recoveryReply(s.Recovery.Retry(ctx, c.by, recovery.Request{Group: c.param("group"), Reason: req.Reason}))
}

// RerunRequest starts one run again, or all that are held.
type RerunRequest struct {
	Run        string            `json:"run,omitzero"`
	Parameters engine.Parameters `json:"parameters,omitzero"`
	// Defaults is the same as empty parameters, for a caller that sends only text.
	Defaults Bool   `json:"defaults,omitzero"`
	Reason   string `json:"reason"`
}

func (s *server) rerun(ctx context.Context, c call, req RerunRequest) (RecoveryReply, error) {
	if req.Defaults && req.Parameters == nil {
		req.Parameters = engine.Parameters{}
	}
	return recoveryReply(s.Recovery.Rerun(ctx, c.by, recovery.Request{Group: c.param("group"), Reason: req.Reason, Run: req.Run, Parameters: req.Parameters}))
}

// ApproveRequest lets one tumbling window trigger catch up, or all that are held.
type ApproveRequest struct {
	Trigger string `json:"trigger,omitzero"`
	Reason  string `json:"reason"`
}

func (s *server) approve(ctx context.Context, c call, req ApproveRequest) (RecoveryReply, error) {
	return recoveryReply(s.Recovery.Approve(ctx, c.by, recovery.Request{Group: c.param("group"), Reason: req.Reason, Trigger: req.Trigger}))
}

// DismissRequest takes one step, trigger or run out of a recovery.
type DismissRequest struct {
	Step    string `json:"step,omitzero"`
	Trigger string `json:"trigger,omitzero"`
	Run     string `json:"run,omitzero"`
	Reason  string `json:"reason"`
}

func (s *server) dismiss(ctx context.Context, c call, req DismissRequest) (RecoveryReply, error) {
	return recoveryReply(s.Recovery.Dismiss(ctx, c.by, recovery.Request{Group: c.param("group"), Reason: req.Reason, Step: req.Step, Trigger: req.Trigger, Run: req.Run}))
}

func recoveryReply(r recovery.Report, err error) (RecoveryReply, error) {
	reply := RecoveryReply{
		Group: r.Group, Mode: r.Mode, Drift: r.Drift, LiveTriggers: r.Remembered, TriggersSeenAt: orNull(r.RememberedAt),
		State: r.State, Epoch: r.Epoch, From: orNull(r.From), Primary: r.To, Forced: r.Forced, Since: r.Since, CompletedAt: orNull(r.CompletedAt),
		Steps: each(r.Steps, stepOf), Interrupted: r.Interrupted, Runs: each(r.Runs, interruptedRun),
		Windows: each(r.Windows, func(w recovery.Window) SuspectWindow { return SuspectWindow(w) }),
		Missed: each(r.Missed, func(t recovery.Item) Missed {
			return Missed{Trigger: t.Name, Kind: t.Gap.Kind, Count: unlessNegative(t.Gap.Count), First: t.Gap.First, Last: t.Gap.Last}
		}),
	}
	if d := r.Decision; d.Verdict != "" {
		reply.Decision = &FailoverDecision{Time: d.Time, Verdict: d.Verdict, Reason: d.Reason, Epoch: d.Epoch, To: orNull(d.To), Evidence: d.Evidence}
	}
	return reply, err
}

func stepOf(s recovery.Step) Step {
	return Step{Name: s.Name(), State: s.State, Detail: s.Detail, Since: s.Since, Items: each(s.Items, func(i recovery.Item) StepItem {
		return StepItem{Name: i.Name, State: i.State, Detail: i.Detail, Stop: i.Stop}
	})}
}

func interruptedRun(r recovery.Run) InterruptedRun {
	return InterruptedRun{
		Owner: r.Owner, Was: r.Was, Pipeline: r.Pipeline, Work: r.Work, Dataset: r.Dataset, Region: r.Region, Since: r.Since,
		MayBeWriting: r.MayBeWriting(), State: r.State, Detail: r.Detail, RerunID: orNull(r.Launch.RunID), NeedsParameters: r.NeedsParameters,
	}
}
