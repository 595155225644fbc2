package orchestration

import (
	"fmt"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// A chore is a write that time or a fresh start calls for.

func (g *graph) findChores(n *node, v *verdict, now store.Now) {
	consider := func(due time.Time) {
		if !due.IsZero() && now.Reached(due) {
			v.hasChore = true
		} else {
			v.wakeBy(due)
		}
	}
	consider(g.nextOnSchedule(n))
	for _, d := range n.datasets {
		v.hasChore = v.hasChore || g.recordOf(d) != d.record
		consider(g.lateAt(d))
	}
}

// nextOnSchedule returns zero if there is no schedule to keep. Times that were
// missed count as one.
func (g *graph) nextOnSchedule(n *node) time.Time {
	if n.job == nil || n.job.times == nil || !g.head.Automatic {
		return time.Time{}
	}
	since := g.progressOf(n).scheduled.At
	if since.IsZero() {
		since = g.head.Configured.At
	}
	return n.job.times.Next(later(since, g.head.Switched.At))
}

// lateAt returns zero if no alert is to come.
func (g *graph) lateAt(d *dataset) time.Time {
	switch r := d.record; {
	case d.freshness == 0 || r.Late:
		return time.Time{}
	case r.Built.At.IsZero():
		return g.head.Configured.At.Add(d.freshness)
	default:
		return r.Built.At.Add(d.freshness)
	}
}

// doChores reports whether it has done them all.
func (c *change) doChores() (done bool) {
	for len(c.chores) > 0 {
		if c.Full() {
			return false
		}
		if n := c.chores[0]; !n.hasChore || !c.doChore(n) {
			n.inChores = false
			c.chores.pop()
		}
	}
	if c.head.Adopting != 0 {
		c.editHead(func(h *head) { h.Adopting, h.AdoptAll = 0, false })
	}
	return true
}

// doChore does one, and reports whether there was one to do.
func (c *change) doChore(n *node) bool {
	if next := c.nextOnSchedule(n); !next.IsZero() && c.Now.Reached(next) {
		fired := c.next()
		fired.At = c.Now.Earliest
		c.edit(n.datasets[0], func(r *record) { r.Scheduled = fired })
		return true
	}
	for _, d := range n.datasets {
		if due := c.lateAt(d); !due.IsZero() && c.Now.Reached(due) {
			c.alertLate(d)
			return true
		}
		if c.recordOf(d) != d.record {
			c.edit(d, func(*record) {})
			return true
		}
	}
	return false
}

func (c *change) alertLate(d *dataset) {
	last := "has never been updated"
	if at := d.record.Built.At; !at.IsZero() {
		last = "was last updated at " + names.Time(at)
	}
	c.edit(d, func(r *record) { r.Late = true })
	c.record(event.Event{Kind: event.DatasetLate, Alert: true, Dataset: d.name, Message: fmt.Sprintf(
		"Dataset %s %s, and its freshness is %s. See why: signalbox dataset explain %s", names.Quote(d.name), last, d.freshness, names.Argument(d.name))})
}
