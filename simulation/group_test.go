package simulation_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/recovery"
	"github.com/signalbox-hq/signalbox/witness"
)

var operator = event.Actor{Name: "operator"}

// epoch is the group's record, from the moment at which its primary changed.
type epoch struct {
	ID      string    `json:"id"`
	Epoch   int64     `json:"epoch"`
	Primary string    `json:"primary"`
	Forced  bool      `json:"forced"`
	Drain   *struct{} `json:"drain"`
	Since   time.Time `json:"since"`
}

// group checks the witness's promises, and plays its operators.
type group struct {
	*world
	// epochs[i] has the number i+1.
	epochs []epoch
	asked  []witness.Failover
	// drainingSince is zero unless a drain is under way.
	drainingSince time.Duration
}

func (g *group) current() epoch {
	if len(g.epochs) == 0 {
		return epoch{}
	}
	return g.epochs[len(g.epochs)-1]
}

func (g *group) stored(next epoch) {
	last := g.current()
	if next.Drain != nil {
		g.drainingSince = cmp.Or(g.drainingSince, g.now())
	} else if next.Epoch != 0 {
		g.drainingSince = 0
	}
	if next.Epoch == 0 || next.Epoch == last.Epoch && next.Primary == last.Primary && next.ID == last.ID { // a later name, or a drain
		return
	}
	g.require(next.Epoch == last.Epoch+1, "W1", "%+v became %+v", last, next)
	if g.epochs = append(g.epochs, next); last.Epoch == 0 {
		return
	}
	asked := slices.ContainsFunc(g.asked, func(f witness.Failover) bool {
		return f.ExpectEpoch == last.Epoch && f.To == next.Primary && f.Force == next.Forced
	})
	failed := g.regions.lastFailedProbe[last.Primary]
	lost := g.Automatic && next.Forced && failed != 0 && g.now()-failed < 3*latest && (last.Epoch == 1 || next.Since.Sub(last.Since) >= cooldown)
	g.require(asked || lost, "W5", "nobody asked for %+v", next)
	for _, c := range g.locks.claims {
		c.checkDrained()
	}
	g.spawn("failover in mid-plan", func(a *actor) {
		if g.Failovers > 1 && !g.calm && a.chance(0.3) {
			g.failoverWithin(a, 15*time.Second)
		}
	})
	g.spawn("outage in mid-plan", func(a *actor) {
		if g.Outages > 0 && a.chance(0.5) {
			a.pause(0, 12*time.Second)
			g.regions.lose(a, a.pick(regionNames...))
		}
	})
}

// checkAnswer is for one that named the primary, to a call that was sent in the given epoch.
func (g *group) checkAnswer(promise string, sentIn, epoch int64, primary string) {
	g.require(sentIn <= epoch && epoch <= g.current().Epoch && g.epochs[epoch-1].Primary == primary, promise,
		"a call of epoch %d was told of %s in epoch %d; the epochs are %+v", sentIn, primary, epoch, g.epochs)
}

func (g *group) pickRegion(a *actor) string {
	return a.pick(g.current().Primary, g.current().Primary, a.pick(regionNames...))
}

func (g *group) failover(a *actor) { g.failoverWithin(a, g.Storm) }

func (g *group) failoverWithin(a *actor, d time.Duration) {
	a.pause(0, d)
	sentIn := g.current().Epoch
	seen, err := a.insist("read the witness", func(ctx context.Context, p *instance) (*witness.Group, error) {
		return p.app.Witness.Group(ctx, p.edition.group)
	})
	if err != nil {
		return
	}
	g.checkAnswer("W1", sentIn, seen.Epoch(), seen.Primary())
	req := witness.Failover{
		To: regionNames[1-slices.Index(regionNames, seen.Primary())], ExpectEpoch: seen.Epoch(), Reason: "a test",
		Force: a.chance(0.5), DrainTimeout: a.between(10*time.Second, time.Minute),
	}
	g.asked = append(g.asked, req)
	moved, err := a.insist("fail over", func(ctx context.Context, p *instance) (*witness.Group, error) {
		req := req
		req.Group = p.edition.group
		return p.app.Gate.Failover(ctx, operator, req)
	})
	if req.Force && err == nil {
		g.require(moved.Epoch() > req.ExpectEpoch && (!a.muddled || g.Faults != faults{} || g.Deployments != nil), "W4", "a forced failover did not move at once")
	}
}

// settleRename does what the error of a renamed group asks for.
func (g *group) settleRename(a *actor) {
	for g.fleet.slots[0].edition == g.first && !g.calm {
		a.pause(5*time.Second, 20*time.Second)
	}
	a.pause(0, 20*time.Second)
	for settled := false; !settled && g.broken == nil && slices.ContainsFunc(g.fleet.slots, func(s slot) bool { return s.edition != g.first }); {
		settled, _ = a.insist("settle the new name", func(ctx context.Context, p *instance) (bool, error) {
			if p.edition == g.first {
				return false, nil
			}
			_, err := p.app.Witness.Settle(ctx, operator, witness.Settlement{Group: p.edition.group, RenamedFrom: g.first.group, Reason: "renamed"})
			return err == nil, err
		})
		a.pause(0, time.Second)
	}
}

// unsettled also dismisses the runs that wait for a person.
func (g *group) unsettled(p *instance) (promise, why string) {
	if !g.hasGroup() {
		return "", ""
	}
	if p.ask(func(ctx context.Context) (*witness.Group, error) { return p.app.Witness.Group(ctx, p.edition.group) }).Drain() != nil {
		return "W3", "a drain has not ended"
	}
	report := p.ask(func(ctx context.Context) (recovery.Report, error) { return p.app.Recovery.Report(ctx, p.edition.group) })
	for _, run := range report.Runs {
		if run.State == recovery.Held {
			p.ask(func(ctx context.Context) (recovery.Report, error) {
				return p.app.Recovery.Dismiss(ctx, operator, recovery.Request{Group: p.edition.group, Run: run.Owner, Reason: "seen to"})
			})
		}
	}
	if report.State != recovery.Complete && report.State != recovery.NoPlan {
		return "W4", fmt.Sprintf("the recovery is %s: %+v", report.State, report.Steps)
	}
	return "", ""
}
