package orchestration

import (
	"slices"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/replica"
)

// maxMarks bounds a record. A reader whose mark is dropped uses an older one, and so may run early.
const maxMarks = 64

// change is one caller's part of a transaction. Its methods do no I/O.
type change struct {
	*graph
	*replica.Txn[head, entry]
	service *Service
	by      event.Actor
}

// next returns a new tick.
func (c *change) next() moment {
	c.editHead(func(h *head) { h.Tick++ })
	return moment{Tick: c.head.Tick, At: c.Now.Latest}
}

func (c *change) editHead(edit func(*head)) {
	h := c.head
	edit(&h)
	c.Txn.SetHead(h)
}

func (c *change) edit(d *dataset, edit func(*record)) {
	r := *c.recordOf(d)
	edit(&r)
	c.Put("dataset/"+d.name, &entry{Dataset: &r})
}

func (c *change) editAll(n *node, edit func(*record)) {
	for _, d := range n.datasets {
		c.edit(d, edit)
	}
}

func (c *change) putRun(r Run) *Run {
	c.Put("run/"+r.ID, &entry{Run: &r})
	return &r
}

func (c *change) editRun(r *Run, edit func(*Run)) *Run {
	edited := *r
	edit(&edited)
	return c.putRun(edited)
}

func (c *change) record(e event.Event) {
	e.By = c.by.Name
	event.Record(c.Tx, c.Now, e)
}

// update notes that a dataset was written, and reports whether that makes a new version.
// Origin is the oldest change from outside that led to it, or never if it is one itself.
func (c *change) update(d *dataset, version string, origin tick) (changed bool) {
	changed = version == "" || version != d.record.Reported
	c.edit(d, func(r *record) {
		r.Built.At, r.Late = c.Now.Latest, false
		if !changed {
			return
		}
		now := c.next()
		r.Marks = append(slices.Clip(r.Marks), mark{After: r.Changed.Tick, Origin: min(origin, now.Tick), At: now.At})
		r.Changes, r.Reported, r.Changed = max(r.Changes+1, c.floor()), version, now
		r.Marks = c.neededMarks(d, r)
	})
	return changed
}

// neededMarks keeps those that some reader, or a run of one, stands at. With
// them on the source, a change writes one record however many readers it has.
func (c *change) neededMarks(d *dataset, r *record) (kept []mark) {
	needed := make([]bool, len(r.Marks))
	for _, reader := range d.readers {
		for _, output := range reader.datasets {
			needed[r.markAfter(c.recordOf(output).Built.Tick)] = true
			for _, run := range output.runs {
				needed[r.markAfter(run.Start.Tick)] = true
			}
		}
	}
	for i, m := range r.Marks {
		// Another configuration may have other readers.
		if needed[i] || !c.inCharge() || len(d.readers) == 0 && i == len(r.Marks)-1 {
			kept = append(kept, m)
		}
	}
	if len(kept) > maxMarks {
		kept = slices.Delete(kept, 1, 2)
	}
	return kept
}

// rebuilt notes that a dataset covers every change before a tick.
func (c *change) rebuilt(d *dataset, covers tick, definition string) {
	c.edit(d, func(r *record) {
		if covers > r.Built.Tick {
			r.Built.Tick, r.Definition, r.Failure, r.Rebuff = covers, definition, nil, nil
		}
	})
}

// disturbed notes that a run may have written without succeeding, so that a rollback redoes its work.
func (c *change) disturbed(d *dataset, run *Run) {
	if was := c.recordOf(d); was.Definition != "" && was.Definition != run.Definition && run.Start.Tick > was.Built.Tick {
		c.edit(d, func(r *record) { r.Definition = mixed })
	}
}

// definitionOf returns what a dataset counts as built by, if someone else has just built it.
func (c *change) definitionOf(d *dataset) string {
	if !c.inCharge() && d.record.Definition != "" {
		return d.record.Definition
	}
	return d.node.job.definition
}
