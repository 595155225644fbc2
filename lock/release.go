package lock

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Proof names a grant. A zero token means whichever the owner has.
type Proof struct {
	Lock, Owner string
	Token       int64
}

func (p Proof) check() error {
	return fault.First(names.Required("lock", p.Lock), names.Required("owner", p.Owner))
}

// Renewal answers a request to extend a lease.
type Renewal struct {
	Outcome
	ExpiresAt time.Time
}

func (c *change) renew(proof Proof, ttlSeconds int64) (Renewal, error) {
	h, refusal, err := c.verify(proof)
	if h == nil {
		return Renewal{Outcome: refusal}, err
	}
	c.extend(h, cmp.Or(ttlSeconds, h.TTLSeconds))
	return Renewal{Outcome{CodeOK, c.title() + " is held by " + names.Quote(h.Owner) + " " + h.term() + "."}, h.Lease()}, nil
}

func (c *change) release(proof Proof) (Outcome, error) {
	// A token belongs to an earlier grant, so a late release must not cost a waiter its place.
	if w := c.waiter(proof.Owner); w != nil && proof.Token == 0 {
		if err := c.by.SpeaksFor(w.Scope.Region); err != nil {
			return Outcome{}, err
		}
		c.dismiss(*w, "it left the queue")
		return Outcome{CodeNotHolder, c.title() + " was not held by " + names.Quote(proof.Owner) + ", which has now left the queue."}, nil
	}
	h, refusal, err := c.verify(proof)
	if h == nil {
		return refusal, err
	}
	reason := c.title() + " was released by " + names.Quote(h.Owner) + "."
	c.record(event.LockReleased, h.Claim, h.Token, reason)
	c.removeHolder(proof.Owner)
	return Outcome{CodeOK, reason}, nil
}

func (c *change) withdraw(owner string, scope Scope, why string) {
	claimedBy := func(s Scope) bool { return s.GroupID == scope.GroupID && s.Revision <= scope.Revision }
	if w := c.waiter(owner); w != nil && claimedBy(w.Scope) {
		c.dismiss(*w, why)
	}
	switch h := c.holder(owner); {
	case h == nil || !claimedBy(h.Scope):
	case h.Adopted:
		h.Scope, h.Adopted, c.dirty = Scope{}, false, true
	default:
		c.record(event.LockWithdrawn, h.Claim, h.Token, c.title()+" was given back for "+names.Quote(owner)+": "+why+".")
		c.removeHolder(owner)
	}
}

// Break takes a lock from its holders.
type Break struct {
	Lock, Reason string
	// Owner, if set, limits the break to that owner's grant, which makes it safe to repeat.
	Owner string
}

func (c *change) breakGrants(req Break) []Grant {
	broken := c.grants()
	if req.Owner != "" {
		target := c.sharedWith(req.Owner)
		broken = slices.DeleteFunc(broken, func(g Grant) bool { return target == nil || g.Token != target.Token })
	}
	for i, g := range broken {
		for _, owner := range append([]string{g.Owner}, g.Children...) {
			h := *c.holder(owner)
			c.revoke(owner, h.Parent, CodeBroken, c.latestEnd(h))
			c.interrupt(h)
		}
		if i < eventsPerStep {
			c.record(event.LockBroken, g.Claim, g.Token, c.title()+" was taken from "+names.Quote(g.Owner)+": "+req.Reason)
		}
	}
	if more := len(broken) - eventsPerStep; more > 0 {
		c.record(event.LockBroken, Claim{}, 0, fmt.Sprintf("%s was taken from %d more holders: %s", c.title(), more, req.Reason))
	}
	return broken
}
