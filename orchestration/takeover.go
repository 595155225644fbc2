package orchestration

import (
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
)

// One configuration at a time is in charge, or during a deployment old and new
// instances would each rebuild what the other had built. A new one takes over at
// once. One that was in charge before may be a leftover or a rollback, so it
// posts a challenge, and takes over only if nobody in charge answers it.

const (
	// challengeTime is a few ticks of the slower host.
	challengeTime = 25 * time.Second
	maxFormer     = 50
)

// introduce starts each transaction. It answers a challenge, and puts a
// configuration in charge if no instance can still be serving a later one.
func (c *change) introduce() {
	if c.inCharge() && !c.head.ChallengedAt.IsZero() {
		c.editHead(func(h *head) { h.ChallengedAt = time.Time{} })
	}
	// One without datasets never ticks, and is more likely a mistake than a wish to stop them all.
	if !c.inCharge() && len(c.nodes) > 0 && (!slices.Contains(c.head.Former, c.fingerprint) || c.service.db.IsExclusive()) {
		c.takeOver()
	}
}

// contest is the regular part of an instance that is not in charge.
func (c *change) contest() {
	switch challenged := c.head.ChallengedAt; {
	case c.inCharge():
	case challenged.IsZero():
		c.editHead(func(h *head) { h.ChallengedAt = c.Now.Latest })
	case c.Now.Reached(challenged.Add(challengeTime)):
		c.takeOver()
	}
}

func (c *change) takeOver() {
	now := c.next()
	c.editHead(func(h *head) {
		h.Former = slices.DeleteFunc(append(slices.Clone(h.Former), h.Configuration), func(f string) bool { return f == "" || f == c.fingerprint })
		h.Former = h.Former[max(0, len(h.Former)-maxFormer):]
		h.Configuration, h.Configured, h.ChallengedAt = c.fingerprint, now, time.Time{}
	})
	event.Record(c.Tx, c.Now, event.Event{
		Kind: event.OrchestrationConfigured, By: event.System.Name,
		Message: fmt.Sprintf("Configuration %s, of %d datasets, is now in charge.", c.fingerprint, len(c.datasets)),
	})
}
