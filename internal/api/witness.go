package api

import (
	"context"
	"time"

	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/witness"
)

// WitnessQuery asks who is primary. A region that is given must be the group's,
// even if it is empty: a slip in an expression must not read as "standby".
type WitnessQuery struct {
	Region *string `json:"region,omitzero"`
}

// WitnessReply is where a group stands.
type WitnessReply struct {
	Group   string `json:"group"`
	Primary string `json:"primary"`
	Epoch   int64  `json:"epoch"`
	State   string `json:"state"`
	// IsPrimary is false while draining, and otherwise null if no region was named.
	IsPrimary *bool  `json:"isPrimary"`
	Drain     *Drain `json:"drain"`
}

// Drain is a planned failover under way.
type Drain struct {
	To       string    `json:"to"`
	By       string    `json:"by"`
	Reason   string    `json:"reason"`
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"`
}

func (s *server) witness(ctx context.Context, c call, q WitnessQuery) (reply WitnessReply, err error) {
	group, region := c.param("group"), c.by.Region
	if q.Region != nil {
		if region, err = s.Witness.Region(group, *q.Region); err != nil {
			return reply, err
		}
	}
	g, err := s.Witness.Group(ctx, group)
	if err != nil {
		return reply, err
	}
	return witnessReply(g, region), nil
}

// FailoverRequest moves a primary.
type FailoverRequest struct {
	To           string  `json:"to"`
	ExpectEpoch  Number  `json:"expectEpoch"`
	Reason       string  `json:"reason"`
	Force        Bool    `json:"force,omitzero"`
	DrainSeconds Seconds `json:"drainSeconds,omitzero"`
}

func (s *server) failover(ctx context.Context, c call, req FailoverRequest) (WitnessReply, error) {
	g, err := s.Gate.Failover(ctx, c.by, witness.Failover{
		Group: c.param("group"), To: req.To, Reason: req.Reason, ExpectEpoch: int64(req.ExpectEpoch),
		Force: bool(req.Force), DrainTimeout: time.Duration(req.DrainSeconds) * time.Second,
	})
	if err != nil {
		return WitnessReply{}, err
	}
	return witnessReply(g, ""), nil
}

// SettleRequest says whether a group is new or was renamed.
type SettleRequest struct {
	RenamedFrom string `json:"renamedFrom,omitzero"`
	Primary     string `json:"primary,omitzero"`
	Reason      string `json:"reason"`
}

func (s *server) settle(ctx context.Context, c call, req SettleRequest) (WitnessReply, error) {
	g, err := s.Witness.Settle(ctx, c.by, witness.Settlement{Group: c.param("group"), Reason: req.Reason, RenamedFrom: req.RenamedFrom, Primary: req.Primary})
	if err != nil {
		return WitnessReply{}, err
	}
	return witnessReply(g, ""), nil
}

func witnessReply(g *witness.Group, region string) WitnessReply {
	reply := WitnessReply{Group: g.Name(), Primary: g.Primary(), Epoch: g.Epoch(), State: "active"}
	if d := g.Drain(); d != nil {
		reply.State, reply.IsPrimary = "draining", new(false)
		reply.Drain = &Drain{To: d.To, By: d.By, Reason: d.Reason, Since: d.Since, Deadline: d.Deadline}
	} else if region != "" {
		reply.IsPrimary = new(g.IsPrimary(region))
	}
	return reply
}

// GroupsQuery selects groups.
type GroupsQuery struct {
	Name string `json:"name,omitzero"`
	PageQuery
}

// GroupsReply is a page of groups.
type GroupsReply struct {
	Groups []Group `json:"groups"`
	Next   *string `json:"next"`
}

// Group is a group as an operator sees it. One that is unsettled may have no primary.
type Group struct {
	Name        string     `json:"name"`
	Regions     []string   `json:"regions"`
	Primary     *string    `json:"primary"`
	Epoch       *int64     `json:"epoch"`
	Since       *time.Time `json:"since"`
	State       string     `json:"state"`
	Drain       *Drain     `json:"drain"`
	ObserveOnly bool       `json:"observeOnly"`
	Problem     *string    `json:"problem"`
}

func (s *server) listGroups(ctx context.Context, _ call, q GroupsQuery) (GroupsReply, error) {
	page, err := s.Witness.List(ctx, q.Name, q.paging())
	return GroupsReply{Groups: each(page.Items, s.group), Next: orNull(page.Next)}, err
}

func (s *server) group(status witness.Status) Group {
	g := status.Group
	stands := witnessReply(g, "")
	group := Group{
		Name: g.Name(), Regions: g.Regions(), Primary: orNull(g.Primary()), Epoch: orNull(g.Epoch()), Since: orNull(g.Since()),
		State: stands.State, Drain: stands.Drain, ObserveOnly: s.Gate.Observes(g.Name()),
	}
	if status.Problem != nil {
		group.State, group.Problem = "unsettled", new(status.Problem.Error())
	}
	return group
}

// HistoryReply is a page of a group's changes, newest first.
type HistoryReply struct {
	Changes []Change `json:"changes"`
	Next    *string  `json:"next"`
}

// Change is one entry in a group's history.
type Change struct {
	Kind   witness.ChangeKind `json:"kind"`
	Time   time.Time          `json:"time"`
	From   string             `json:"from"`
	To     string             `json:"to"`
	Epoch  int64              `json:"epoch"`
	By     string             `json:"by"`
	Reason string             `json:"reason"`
}

func (s *server) history(ctx context.Context, c call, q PageQuery) (HistoryReply, error) {
	page, err := s.Witness.History(ctx, c.param("group"), q.paging())
	return HistoryReply{Changes: each(page.Items, func(c witness.Change) Change { return Change(c) }), Next: orNull(page.Next)}, err
}

// RunsQuery selects a group's runs.
type RunsQuery struct {
	State witness.RunState `json:"state,omitzero"`
	PageQuery
}

// RunsReply is a page of a group's runs.
type RunsReply struct {
	Runs []Run   `json:"runs"`
	Next *string `json:"next"`
}

// Run is a run that a group has admitted or keeps waiting, or that may need a replay.
type Run struct {
	Owner    string           `json:"owner"`
	State    witness.RunState `json:"state"`
	Started  bool             `json:"started"`
	Pipeline string           `json:"pipeline"`
	Work     string           `json:"work"`
	Region   string           `json:"region"`
	Epoch    int64            `json:"epoch"`
	Since    time.Time        `json:"since"`
	Locks    []string         `json:"locks"`
}

func (s *server) runs(ctx context.Context, c call, q RunsQuery) (RunsReply, error) {
	page, err := s.Gate.Runs(ctx, c.param("group"), names.Word(q.State), q.paging())
	return RunsReply{Next: orNull(page.Next), Runs: each(page.Items, func(r witness.Run) Run {
		return Run{
			Owner: r.Owner, State: r.State, Started: r.Started, Pipeline: r.Pipeline, Work: r.Work,
			Region: r.Region, Epoch: r.Epoch, Since: r.Since, Locks: r.Locks,
		}
	})}, err
}
