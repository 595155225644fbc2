package simulation_test

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/gate"
	"github.com/signalbox-hq/signalbox/lock"
)

var pipeline = event.Actor{Name: "pipeline"}

// claim is what one owner has been told, against which each later answer is checked.
type claim struct {
	*locks
	req    gate.Request
	family *family
	// run is nil for a lease, and parent for an owner that shares no other's grant.
	run    *run
	parent *claim
	actor  *actor

	// holds is set from a grant or an admission until the owner gives it up. A lease ends at until.
	holds, admitted bool
	token, epoch    int64
	until           time.Time
	last            gate.Answer

	firstAsked, queued time.Duration
	// overtakenBy was granted the lock, though it came when this one was already waiting.
	overtakenBy *claim
	overtaken   time.Duration
	// silent means that it has stopped asking, without a word.
	silent bool
}

// family is an owner with the children that share its grant.
type family struct {
	// floor is the highest token that anyone had been given when it first asked.
	floor int64
	// broken is set once an operator has asked to break its grant.
	broken bool
}

func (c *claim) isVoid() bool { return c.epoch != 0 && c.epoch < c.group.current().Epoch }

// works reports whether its owner has every right to think that it may be writing.
func (c *claim) works() bool {
	if c.run != nil {
		return c.holds && !c.family.broken && c.run.familyLives()
	}
	return c.holds && !c.family.broken && time.Now().Before(c.until)
}

func (c *claim) isValid() bool { return c.works() && !c.isVoid() }

func (c *claim) checkDrained() {
	if c.works() && c.isVoid() {
		c.require(c.group.epochs[c.epoch].Forced, "W3", "a planned failover ended epoch %d while %s was admitted", c.epoch, c.req.Owner)
	}
}

// enter asks until the answer is Run or Skip. It returns "" if it has given up.
func (c *claim) enter(a *actor) gate.Decision {
	const mostFailures = 5
	c.actor, c.firstAsked = a, c.now()
	if c.family == nil {
		c.family = &family{floor: c.highest[c.req.Lock]}
	}
	req := c.req
	for failures := 0; failures < mostFailures && (c.run == nil || c.run.alive); a.pause(time.Second, 12*time.Second) {
		switch c.ask(req) {
		case gate.Run, gate.Skip:
			return c.last.Decision
		case gate.Wait:
			if c.silent = a.chance(0.03); c.silent {
				return ""
			}
			req.Poll = a.chance(0.5)
		default:
			failures++
		}
	}
	return ""
}

// ask returns "" if there was no answer.
func (c *claim) ask(req gate.Request) gate.Decision {
	sent, sentIn := time.Now(), c.group.current().Epoch
	answer, err := c.actor.call("ask for "+req.Lock+" in "+req.Region, func(ctx context.Context, p *instance) (gate.Answer, error) {
		req := req
		if req.Region != "" {
			req.Group = p.edition.group
		}
		return p.app.Gate.Ask(ctx, pipeline, req)
	})
	if err != nil {
		return ""
	}
	c.note("%s: %s (%s): %s", req.Owner, answer.Decision, answer.Code, answer.Reason)
	if c.isValid() {
		c.require(answer.Decision == gate.Run && answer.Holder.Token == c.token, "L3", "%s holds %d, and asking again got: %s", req.Owner, c.token, answer.Reason)
	}
	if c.parent != nil && c.parent.isValid() && answer.Code != lock.CodeVoided {
		c.require(answer.Decision == gate.Run, "W3", "the child of an admitted run got: %s", answer.Reason)
	}
	c.checkQueue(answer, sent.Sub(c.began))
	if c.last = answer; answer.Decision == gate.Run {
		if c.req.Region != "" {
			c.group.checkAnswer("W2", sentIn, answer.Epoch, c.req.Region)
			draining := c.group.drainingSince != 0 && c.group.drainingSince < sent.Sub(c.began)
			c.require(!draining || c.admitted || c.parent != nil || c.actor.muddled, "W3", "%s was admitted during a drain", req.Owner)
		}
		c.take(answer, sent, req.Poll)
	}
	return answer.Decision
}

func (c *claim) take(answer gate.Answer, sent time.Time, polled bool) {
	c.holds, c.admitted, c.token, c.epoch = true, true, answer.Holder.Token, answer.Epoch
	if c.run == nil {
		c.extend(answer.ExpiresAt, sent, polled)
	}
	c.checkDrained()
	if c.req.Lock != "" {
		c.granted(c)
	}
}

func (c *claim) extend(until, sent time.Time, polled bool) {
	if polled { // a poll extends nothing, and the grant may be that of any earlier call
		sent = c.began.Add(c.firstAsked)
	}
	asked := sent.Add(time.Duration(c.req.TTLSeconds) * time.Second)
	until = cmp.Or(until, asked) // in a region with a factory, it is taken for a Debug run and told no end
	c.require(!until.Before(asked), "L6", "the lease of %s ends at %s, before %s", c.req.Owner, until, asked)
	c.until = until
}

// checkQueue checks what an answer says of those that stand in the caller's way, and of its own place.
func (c *claim) checkQueue(answer gate.Answer, sent time.Duration) {
	if first := c.overtakenBy; first != nil && sent > c.overtaken && !c.admitted && !c.actor.muddled && answer.Known {
		c.require(answer.Decision == gate.Skip || answer.Decision == gate.Run && answer.Holder.Token < first.token, "L4", "%s was served before %s", first.req.Owner, c.req.Owner)
	}
	if answer.Decision == gate.Wait && c.queued == 0 {
		c.queued = c.now()
	}
	for _, grant := range answer.Grants {
		holder := c.byOwner[grant.Owner]
		c.require(!holder.silent || holder.actor.muddled, "L4", "%s was granted the lock without asking", grant.Owner)
		if holder.run != nil && holder.admitted && answer.Code == lock.CodeBusy && !answer.Known && !answer.Unsure && !holder.actor.muddled && len(answer.Grants) == capacities[c.req.Lock] {
			c.require(holder.run.familyLives() || holder.run.familyEnded()+c.QueryLag >= sent, "L5", "%s has ended, and still keeps %s out", grant.Owner, c.req.Owner)
		}
	}
}

// prove makes a call that needs the grant, and reports whether that was honoured.
func (c *claim) prove(what string, do func(context.Context, *instance, lock.Proof) (lock.Outcome, error)) bool {
	proof, wasVoid := lock.Proof{Lock: c.req.Lock, Owner: c.req.Owner, Token: c.token}, c.isVoid()
	outcome, err := c.actor.call(what, func(ctx context.Context, p *instance) (lock.Outcome, error) { return do(ctx, p, proof) })
	if err != nil {
		return false
	}
	c.note("%s: %s", c.req.Owner, outcome.Reason)
	if wasVoid {
		c.require(!outcome.OK(), "L7", "%s could %s after a failover", c.req.Owner, what)
	} else if c.isValid() {
		c.require(outcome.OK(), "L6", "%s could not %s within its lease: %s", c.req.Owner, what, outcome.Reason)
	}
	return outcome.OK()
}

func (c *claim) renew() {
	sent := time.Now()
	renewals := make(chan lock.Renewal, 2) // the call and a copy of it
	if c.prove("renew", func(ctx context.Context, p *instance, proof lock.Proof) (lock.Outcome, error) {
		renewal, err := p.app.Locks.Renew(ctx, pipeline, proof, c.req.TTLSeconds)
		if err == nil && renewal.OK() {
			renewals <- renewal
		}
		return renewal.Outcome, err
	}) {
		c.extend((<-renewals).ExpiresAt, sent, false)
	}
}

func (c *claim) save() {
	watermark := fmt.Sprint(c.token)
	c.prove("save", func(ctx context.Context, p *instance, proof lock.Proof) (lock.Outcome, error) {
		return p.app.Locks.Save(ctx, pipeline, lock.Save{Proof: proof, Watermark: watermark})
	})
}

func (c *claim) leave() {
	c.holds = false
	wasVoid := c.isVoid()
	outcome, err := c.actor.call("leave", func(ctx context.Context, p *instance) (lock.Outcome, error) {
		done := gate.Completion{Lock: c.req.Lock, Owner: c.req.Owner}
		if c.req.Region != "" {
			done.Group = p.edition.group
		}
		return p.app.Gate.Done(ctx, pipeline, done)
	})
	switch {
	case err != nil || c.actor.muddled:
	case wasVoid:
		c.require(!outcome.OK(), "W4", "%s could complete after a failover", c.req.Owner)
	case !c.isVoid() && !c.family.broken && time.Now().Before(c.until):
		c.require(outcome.OK(), "L3", "%s could not leave within its lease: %s", c.req.Owner, outcome.Reason)
	}
}
