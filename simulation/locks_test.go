package simulation_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/gate"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/witness"
)

// locks plays the callers that hold leases, and checks what concerns more than one claim.
type locks struct {
	*world
	claims  []*claim
	byOwner map[string]*claim
	highest map[string]int64
	grants  map[lock.Proof]*family
}

func (l *locks) newClaim(req gate.Request) *claim {
	c := &claim{locks: l, req: req}
	l.claims, l.byOwner[req.Owner] = append(l.claims, c), c
	return c
}

func (l *locks) granted(c *claim) {
	name, grant := c.req.Lock, lock.Proof{Lock: c.req.Lock, Token: c.token}
	if earlier := l.grants[grant]; earlier == nil {
		l.require(c.family.floor < c.token && c.token < 1<<53, "L2", "%s got token %d after %d", c.req.Owner, c.token, c.family.floor)
	} else {
		l.require(earlier == c.family, "L2", "%s got token %d, which another has had", c.req.Owner, c.token)
	}
	l.grants[grant], l.highest[name] = c.family, max(l.highest[name], c.token)

	capacity, holders, promise := max(capacities[name], 1), map[int64]string{}, "L1"
	for _, other := range l.claims {
		if other.req.Lock != name {
			continue
		}
		if other.isValid() {
			if holders[other.token] = other.req.Owner; other.run != nil && other != c {
				promise = "L5"
			}
		}
		if capacity == 1 && c.parent == nil && other.queued != 0 && other.queued < c.firstAsked && other.last.Decision == gate.Wait {
			other.overtakenBy, other.overtaken = c, l.now()
		}
	}
	l.require(len(holders) <= capacity, promise, "%s is held by %v", name, holders)
}

func (l *locks) lease(a *actor) {
	a.pause(0, l.pickStart(a))
	req := gate.Request{Owner: a.name, Lock: a.pick("mutex", "mutex", "pool"), TTLSeconds: a.pick[int64](2, 10, 30), IfBusy: a.pick(lock.Skip, lock.Wait, lock.Wait), MaxWaitSeconds: 40}
	if req.LockOnly = a.chance(0.3); !req.LockOnly {
		req.Region, req.Lock = l.group.pickRegion(a), a.pick(req.Lock, req.Lock, "")
	}
	l.hold(a, l.newClaim(req))
}

// pickStart crowds some callers into the same moment, and leaves others to come at a failover.
func (l *locks) pickStart(a *actor) time.Duration { return a.pick(l.Latency, l.Storm, l.Storm) }

func (l *locks) hold(a *actor, c *claim) {
	if c.enter(a) != gate.Run {
		return
	}
	ttl := time.Duration(c.req.TTLSeconds) * time.Second
	for step := range a.IntN(4) {
		switch a.pause(0, ttl); {
		case c.parent == nil && a.chance(0.2):
			req := c.req
			req.Owner, req.Parent = req.Owner+"/"+strconv.Itoa(step), req.Owner
			child := l.newClaim(req)
			child.parent, child.family = c, c.family
			l.spawn(req.Owner, func(a *actor) { l.hold(a, child) })
		case c.req.Lock == "" || a.chance(0.3):
			req := c.req
			req.IfBusy = lock.Skip
			c.ask(req)
		case c.req.Lock == "mutex" && a.chance(0.3):
			c.save()
		default:
			c.renew()
		}
	}
	if a.pause(0, ttl/2); a.chance(0.85) {
		c.leave()
	}
}

func (l *locks) breakOne(a *actor) {
	a.pause(0, l.Storm)
	if i := slices.IndexFunc(l.claims, func(c *claim) bool { return c.isValid() && capacities[c.req.Lock] > 0 }); i >= 0 {
		c := l.claims[i]
		c.family.broken = true
		_, _ = a.call("break "+c.req.Owner, func(ctx context.Context, p *instance) ([]lock.Grant, error) {
			return p.app.Locks.Break(ctx, operator, lock.Break{Lock: c.req.Lock, Owner: c.req.Owner, Reason: "a test"})
		})
	}
}

func (l *locks) unsettled(p *instance) (promise, why string) {
	if len(l.claims) == 0 {
		return "", ""
	}
	if inUse := p.ask(func(ctx context.Context) (store.Page[lock.Status], error) {
		return p.app.Locks.List(ctx, lock.Filter{InUse: true}, store.Paging{})
	}).Items; len(inUse) > 0 {
		return "L4, L5", fmt.Sprintf("a lock is still in use: %+v", inUse[0])
	}
	listed := map[string]witness.RunState{}
	for _, run := range p.ask(func(ctx context.Context) (store.Page[witness.Run], error) {
		return p.app.Gate.Runs(ctx, p.edition.group, "", store.Paging{})
	}).Items {
		if listed[run.Owner] = run.State; run.IsLive() {
			return "W2", run.Owner + " is still " + string(run.State)
		}
	}
	for _, c := range l.claims {
		if c.last.Code == gate.CodeDraining && !c.admitted && !c.actor.muddled {
			l.require(listed[c.req.Owner] == witness.TurnedAway, "W3", "%s was turned away, and is not listed for replay", c.req.Owner)
		}
		alerted := slices.ContainsFunc(l.table.alerts, func(e event.Event) bool { return e.Owner == c.req.Owner && e.Kind == event.LockExpired })
		if c.holds && c.req.LockOnly && !c.family.broken && !alerted {
			return "L6", "the lease of " + c.req.Owner + " ended with no alert"
		}
	}
	return "", ""
}
