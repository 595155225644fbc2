package lock

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const (
	maxSteps   = 2000
	maxWindows = 100
)

// Progress is what holders leave for those that come after them.
type Progress struct {
	Watermark string `json:"watermark,omitzero"`
	// Unfinished lists, oldest first, the work that was begun and not completed.
	Unfinished []Window `json:"unfinished,omitempty"`
}

// Window is one piece of work that may be half-written.
type Window struct {
	Work string `json:"work"`
	// Owner worked on it last.
	Owner string    `json:"owner"`
	Since time.Time `json:"since"`
	// Steps counts its saved steps, which are a record of their own.
	Steps int `json:"steps,omitzero"`
}

// Step is a part of some work that need not be done again.
type Step struct {
	Name    string    `json:"name"`
	Value   string    `json:"value,omitzero"`
	Owner   string    `json:"owner"`
	SavedAt time.Time `json:"savedAt"`
}

// Checkpoint is a lock's progress, with the steps of one piece of work.
type Checkpoint struct {
	Progress
	Work  string
	Steps []Step
}

// Save records progress under a grant.
type Save struct {
	Proof
	// Work is the grant's if empty.
	Work        string
	Step, Value string
	Watermark   string
	// Complete ends the work: its steps are dropped, and a later run starts it afresh.
	Complete bool
}

func (s Save) check() error {
	switch {
	case s.Token == 0:
		return fault.Invalidf("token is required: a checkpoint is saved under the token of its grant")
	case s.Step == "" && s.Value != "":
		return fault.Invalidf("value belongs to a step; send step too")
	case s.Step == "" && s.Watermark == "" && !s.Complete:
		return fault.Invalidf("there is nothing to save; send step, watermark or complete")
	}
	return fault.First(s.Proof.check(), names.Optional("work", s.Work), names.Optional("step", s.Step),
		names.Within("value", s.Value, names.MaxText), names.Within("watermark", s.Watermark, names.MaxText))
}

// keepsProgress is false for a semaphore: its holders are unrelated jobs, which
// would overwrite each other's watermark and skip each other's steps.
func (c *change) keepsProgress() bool { return c.rules.Capacity == 1 }

func (p *Progress) window(work string) *Window {
	return find(p.Unfinished, func(w *Window) bool { return w.Work == work })
}

// workOf returns the work that a save is about.
func (s *state) workOf(req Save) string {
	if h := s.holder(req.Owner); h != nil {
		return cmp.Or(req.Work, h.Work)
	}
	return req.Work
}

// save applies req to the lock and to the steps of req's work.
func (c *change) save(req Save, steps *[]Step) (Outcome, error) {
	if !c.keepsProgress() {
		return Outcome{}, fault.Invalidf("checkpoints need a lock of capacity 1, and %s has %d; take a lock of the job's own as well", names.Quote(c.name), c.rules.Capacity)
	}
	h, refusal, err := c.verify(req.Proof)
	if h == nil {
		if err == nil {
			c.record(event.CheckpointRefused, Claim{Owner: req.Owner, Work: req.Work}, req.Token, refusal.Reason)
		}
		return refusal, err
	}
	claim := h.Claim
	claim.Work = c.workOf(req)
	switch parent := c.holder(h.Parent); {
	case claim.Work == "" && (req.Step != "" || req.Complete):
		return Outcome{}, fault.Invalidf("steps belong to a window or business date; send work, here or when taking the lock")
	case req.Complete && parent != nil && parent.Work == claim.Work:
		return Outcome{}, fault.Invalidf("work %s is still its parent's, and completing it would drop the parent's steps; let the parent complete it", names.Quote(claim.Work))
	case req.Step != "" && h.Finished && claim.Work == h.Work:
		// A slow copy of an earlier save must not reopen the work, or set the watermark back.
		return Outcome{CodeOK, "Work " + names.Quote(claim.Work) + " is already complete."}, nil
	}
	return c.apply(req, claim, steps)
}

func (c *change) apply(req Save, claim Claim, steps *[]Step) (Outcome, error) {
	var saved []string
	switch {
	case req.Complete:
		c.complete(claim.Work, steps)
		saved = append(saved, "the completion of "+names.Quote(claim.Work))
	case req.Step != "":
		if err := c.addStep(claim.Work, Step{req.Step, req.Value, req.Owner, c.now.Earliest}, steps); err != nil {
			return Outcome{}, err
		}
		saved = append(saved, "step "+names.Quote(req.Step)+" of "+names.Quote(claim.Work))
	}
	if req.Watermark != "" {
		c.Watermark = req.Watermark
		saved = append(saved, "watermark "+names.Quote(req.Watermark))
	}
	// Writing the lock's record is what makes the save depend on the grant.
	c.dirty = true
	reason := "Saved " + strings.Join(saved, " and ") + "."
	c.record(event.CheckpointSaved, claim, req.Token, reason)
	return Outcome{CodeOK, reason}, nil
}

func (c *change) addStep(work string, step Step, steps *[]Step) error {
	if earlier := find(*steps, func(s *Step) bool { return s.Name == step.Name }); earlier != nil {
		*earlier = step
	} else if *steps = append(*steps, step); len(*steps) > maxSteps {
		return fault.New(fault.TooLarge, "too_many_steps", "work %s already has %d steps, which is the limit", names.Quote(work), maxSteps)
	}
	window := c.openWindow(work, step.Owner, step.SavedAt)
	if window == nil {
		return fault.New(fault.Conflict, "too_many_windows",
			"lock %s has steps of %d unfinished windows, which is the limit; save complete at the end of each run, or discard old ones", names.Quote(c.name), maxWindows)
	}
	window.Steps = len(*steps)
	return nil
}

func (c *change) complete(work string, steps *[]Step) {
	c.closeWindow(work, steps)
	for i := range c.Holders {
		c.Holders[i].Finished = c.Holders[i].Finished || c.Holders[i].Work == work
	}
}

func (c *change) markUnfinished(h Holder) { c.openWindow(h.Work, h.Owner, h.Since) }

// openWindow returns nil if there is no room. It makes room only by forgetting
// a window that has no steps, which the audit log still shows.
func (c *change) openWindow(work, owner string, since time.Time) *Window {
	if w := c.window(work); w != nil {
		w.Owner = owner
		return w
	}
	if len(c.Unfinished) >= maxWindows {
		oldest := slices.IndexFunc(c.Unfinished, func(w Window) bool { return w.Steps == 0 })
		if oldest < 0 {
			return nil
		}
		c.Unfinished = slices.Delete(c.Unfinished, oldest, oldest+1)
	}
	c.Unfinished = append(c.Unfinished, Window{Work: work, Owner: owner, Since: since})
	return c.window(work)
}

func (c *change) closeWindow(work string, steps *[]Step) {
	c.Unfinished = slices.DeleteFunc(c.Unfinished, func(w Window) bool { return w.Work == work })
	*steps, c.dirty = nil, true
}

func (c *change) discard(work, reason string, steps *[]Step) (discarded bool) {
	if c.window(work) == nil {
		return false
	}
	c.record(event.CheckpointDiscarded, Claim{Work: work}, 0, fmt.Sprintf("Discarded %s and its %d steps: %s", names.Quote(work), len(*steps), reason))
	c.closeWindow(work, steps)
	return true
}
