package api

import (
	"context"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/gate"
	"github.com/signalbox-hq/signalbox/lock"
)

// GateRequest asks whether a run may start.
type GateRequest struct {
	Group  string `json:"group,omitzero"`
	Region string `json:"region,omitzero"`
	AcquireRequest
}

// GateReply is the gate's answer.
type GateReply struct {
	Decision gate.Decision `json:"decision"`
	Why
	Primary    *string        `json:"primary"`
	Epoch      *int64         `json:"epoch"`
	Token      *int64         `json:"token"`
	ExpiresAt  *time.Time     `json:"expiresAt"`
	Position   *int           `json:"position"`
	Holders    []Holder       `json:"holders"`
	Checkpoint *Checkpoint    `json:"checkpoint"`
	WouldHave  *gate.Decision `json:"wouldHave"`
	pending    `json:"-"`
}

// Why explains an answer, to programs and to people.
type Why struct {
	Code   lock.Code `json:"code"`
	Reason string    `json:"reason"`
}

func (s *server) gate(ctx context.Context, c call, req GateRequest) (GateReply, error) {
	request := req.request()
	request.Group, request.Region = req.Group, req.Region
	reply, result, err := s.ask(ctx, c.by, request)
	if err == nil && req.Block {
		reply.pending, err = s.park(ctx, gate.Ticket{By: c.by, Request: request}, result)
	}
	return reply, err
}

func (s *server) ask(ctx context.Context, by event.Actor, req gate.Request) (GateReply, lock.Result, error) {
	a, err := s.Gate.Ask(ctx, by, req)
	return GateReply{
		Decision: a.Decision, Why: Why(a.Outcome), Primary: orNull(a.Primary), Epoch: orNull(a.Epoch),
		Token: orNull(a.Holder.Token), ExpiresAt: orNull(a.ExpiresAt), Position: orNull(a.Position),
		Holders: each(a.Grants, s.holder), Checkpoint: checkpointOf(a.Checkpoint), WouldHave: orNull(a.WouldHave),
	}, a.Result, err
}

// DoneRequest says that a run has ended.
type DoneRequest struct {
	Group string `json:"group,omitzero"`
	Lock  string `json:"lock,omitzero"`
	Owner string `json:"owner"`
}

// DoneReply says whether the run was still admitted.
type DoneReply struct {
	Done bool `json:"done"`
	Why
}

func (s *server) done(ctx context.Context, c call, req DoneRequest) (DoneReply, error) {
	outcome, err := s.Gate.Done(ctx, c.by, gate.Completion(req))
	return DoneReply{Done: outcome.OK(), Why: Why(outcome)}, err
}

// DecisionsQuery names a run of an engine.
type DecisionsQuery struct {
	Owner string `json:"owner"`
	PageQuery
}

// DecisionsReply is a page of what was decided about a run.
type DecisionsReply struct {
	Decisions []Decision `json:"decisions"`
	Next      *string    `json:"next"`
}

// Decision is the last answer to one of a run's requests.
type Decision struct {
	Time     time.Time     `json:"time"`
	Decision gate.Decision `json:"decision"`
	Why
	Started  bool    `json:"started"`
	Skipped  bool    `json:"skipped"`
	Engine   string  `json:"engine"`
	Group    string  `json:"group"`
	Region   string  `json:"region"`
	Lock     string  `json:"lock"`
	Pipeline string  `json:"pipeline"`
	Work     string  `json:"work"`
	Epoch    *int64  `json:"epoch"`
	Token    *int64  `json:"token"`
	RerunOf  *string `json:"rerunOf"`
}

func (s *server) decisions(ctx context.Context, _ call, q DecisionsQuery) (DecisionsReply, error) {
	page, err := s.Gate.Rulings(ctx, q.Owner, q.paging())
	return DecisionsReply{Next: orNull(page.Next), Decisions: each(page.Items, func(r gate.Ruling) Decision {
		req := r.Request
		return Decision{
			Time: r.Time, Decision: r.Decision, Why: Why{r.Code, r.Reason}, Started: r.Started, Skipped: r.Skipped, Engine: s.Engines.NameOf(req.Watch.Engine),
			Group: req.Group, Region: req.Region, Lock: req.Lock, Pipeline: req.Pipeline, Work: req.Work,
			Epoch: orNull(r.Epoch), Token: orNull(r.Token), RerunOf: orNull(r.RerunOf),
		}
	})}, err
}
