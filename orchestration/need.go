package orchestration

import (
	"slices"
	"time"
)

// progress is the records of a node's datasets taken together.
type progress struct {
	built tick
	// definition is "" if one was never built, and the job's own only if all have it.
	definition string
	lastStart  time.Time
	asked      tick
	askedDeep  tick
	overtaken  tick
	scheduled  moment
	pause      *Pause
	failure    *failure
	rebuff     *rebuff
	runs       []*Run
}

func (g *graph) progressOf(n *node) progress {
	p := progress{built: never, definition: n.job.definition}
	for _, d := range n.datasets {
		r := g.recordOf(d)
		p.built, p.asked, p.askedDeep = min(p.built, r.Built.Tick), max(p.asked, r.Asked), max(p.askedDeep, r.AskedDeep)
		p.overtaken = max(p.overtaken, r.Overtaken)
		if r.Definition != n.job.definition && p.definition != "" {
			p.definition = r.Definition
		}
		p.lastStart = later(p.lastStart, r.LastStart)
		if r.Scheduled.Tick > p.scheduled.Tick {
			p.scheduled = r.Scheduled
		}
		if r.Pause != nil {
			p.pause = r.Pause
		}
		if r.Failure != nil {
			p.failure = r.Failure
		}
		if r.Rebuff != nil {
			p.rebuff = r.Rebuff
		}
		for _, run := range d.runs {
			if !slices.Contains(p.runs, run) {
				p.runs = append(p.runs, run)
			}
		}
	}
	return p
}

// differsFrom reports whether another definition than the job's has built it, or is building it.
func (p progress) differsFrom(j *job) bool {
	return p.definition != "" && p.definition != j.definition || slices.ContainsFunc(p.runs, func(r *Run) bool { return r.Definition != j.definition })
}

// recordOf returns a dataset's record as it will be once a fresh start has reached it.
func (g *graph) recordOf(d *dataset) *record {
	j, r := d.node.job, d.record
	if g.head.Adopting == 0 || j == nil || !g.inCharge() {
		return r
	}
	forced := g.head.AdoptAll && r.Built.Tick < g.head.Adopting
	if !forced && r.Definition != "" {
		return r
	}
	adopted := *r
	if adopted.Definition = j.definition; forced {
		adopted.Built.Tick = g.head.Adopting
	}
	return &adopted
}

// cause is why a node needs a run. The first that applies is the one that is told.
type cause int

const (
	noCause cause = iota
	askedFor
	neverBuilt
	redefined
	switchedOn
	sourceChanged
	siblingChanged
	onSchedule
)

// need is all that a node's own run would mend.
type need struct {
	cause cause
	// origin is the oldest change from outside behind it, and latest the newest reason for it.
	origin, latest tick
	// source changed first, at since. The last change to any source was at last.
	source      *dataset
	since, last time.Time
}

func (n need) exists() bool { return n.cause != noCause }

func (n *need) add(why cause, origin, latest tick) {
	if !n.exists() {
		n.cause = why
	}
	n.origin, n.latest = min(n.origin, origin), max(n.latest, latest)
}

// needOf returns what a run that started at built, under definition, has left to do.
func (g *graph) needOf(n *node, p progress, asked, built tick, definition string) need {
	all := need{origin: never}
	if asked > built {
		all.add(askedFor, asked, asked)
	}
	if configured := g.head.Configured.Tick; definition == "" {
		all.add(neverBuilt, configured, 0)
	} else if definition != n.job.definition && g.inCharge() {
		all.add(redefined, configured, 0)
	}
	if g.head.Outdated > built {
		all.add(switchedOn, g.head.Outdated, g.head.Outdated)
	}
	if changes := n.changesSince(built); changes.exists() {
		all.add(sourceChanged, changes.origin, changes.latest)
		all.source, all.since, all.last = changes.source, changes.since, changes.last
	}
	if p.overtaken > built {
		all.add(siblingChanged, p.overtaken, p.overtaken)
	}
	if p.scheduled.Tick > built {
		all.add(onSchedule, p.scheduled.Tick, p.scheduled.Tick)
	}
	return all
}

// changesSince applies the node's trigger rule to its sources.
func (n *node) changesSince(built tick) need {
	changes := need{origin: never}
	var completing mark
	for e := range n.triggers() {
		r := e.from.record
		if r.Changed.Tick <= built {
			if n.job.trigger == All && !e.Optional {
				return need{}
			}
			continue
		}
		first := r.Marks[r.markAfter(built)]
		if !changes.exists() || first.At.Before(changes.since) {
			changes.source, changes.since = e.from, first.At
		}
		changes.last = later(changes.last, r.Changed.At)
		changes.add(sourceChanged, first.Origin, r.Changed.Tick)
		if !e.Optional {
			completing = mark{Origin: max(completing.Origin, first.Origin), At: later(completing.At, first.At)}
		}
	}
	if n.job.trigger != All || completing.At.IsZero() {
		return changes
	}
	// Ages are taken when the last of them first changed, so that no later change undoes a trigger.
	for e := range n.triggers() {
		if e.MaxAge != 0 && completing.At.Sub(e.from.record.Changed.At) > e.MaxAge {
			return need{}
		}
	}
	// It was not stale until the last of them changed, so that is the change to wait for.
	changes.origin = completing.Origin
	return changes
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
