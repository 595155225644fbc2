package recovery

import (
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// State is how far a step, or one of its items, has come.
type State string

// The states.
const (
	Pending State = "pending"
	Running State = "running"
	// Failing is retried. Waiting is too, but it is the lost region that does not answer.
	Failing State = "failing"
	Waiting State = "waiting"
	// Held needs a person.
	Held      State = "held"
	Done      State = "done"
	Dismissed State = "dismissed"
)

func (s State) isSettled() bool { return s == Done || s == Dismissed }

// urgency is highest for the state that most needs attention.
func (s State) urgency() int {
	return slices.Index([]State{Waiting, Pending, Running, Held, Failing}, s)
}

// StepKind says what a step does.
type StepKind string

// The kinds, in the order in which they are listed.
const (
	RecallTriggers StepKind = "recall-triggers"
	Endpoints      StepKind = "endpoints"
	StartTriggers  StepKind = "start-triggers"
	StartJob       StepKind = "job"
	ListRuns       StepKind = "list-runs"
	Rerun          StepKind = "rerun"
	CancelRuns     StepKind = "cancel-runs"
	StopTriggers   StepKind = "stop-triggers"
	// watch prepares for the next failover, and so is no part of the last one's recovery.
	watch StepKind = "watch"
)

func (k StepKind) switches() bool { return k == StartTriggers || k == StopTriggers }

var plans = store.Kind[plan]{Name: "plan", Format: 1}

// plan is the recovery of one epoch. That of a group that has never moved only watches.
type plan struct {
	Epoch  int64     `json:"epoch"`
	From   string    `json:"from,omitzero"`
	To     string    `json:"to"`
	Forced bool      `json:"forced,omitzero"`
	Since  time.Time `json:"since"`
	// LostAt is the last moment at which From is known to have been running its schedules.
	LostAt time.Time `json:"lostAt,omitzero"`
	// Source is the last primary whose own plan had started its triggers. Credible means that
	// they still say which should be live: it is not down, and no plan since can have stopped them.
	Source   string `json:"source,omitzero"`
	Credible bool   `json:"credible,omitzero"`
	Steps    []Step `json:"steps"`

	// Operators' orders are apart from the steps, which a pass under way will overwrite.
	// Abandoned holds what [Step.itemKey] returns.
	Approved  []string `json:"approved,omitempty"`
	Abandoned []string `json:"abandoned,omitempty"`

	// Reported names the steps that a person has been told are stuck, until none is.
	// Followed means that they are still to hear of its completion.
	Reported    []string  `json:"reported,omitempty"`
	Followed    bool      `json:"followed,omitzero"`
	CompletedAt time.Time `json:"completedAt,omitzero"`
}

// Step is one part of a plan.
type Step struct {
	Kind   StepKind  `json:"kind"`
	Region string    `json:"region,omitzero"`
	State  State     `json:"state"`
	Since  time.Time `json:"since"`
	Detail string    `json:"detail,omitzero"`
	Items  []Item    `json:"items,omitempty"`
	// Failures counts the passes in a row that ended as Failing.
	Failures int `json:"failures,omitzero"`
	// NextAt is zero if it is never to be looked at again. While it has a Holder, that is the end of the lease.
	NextAt time.Time `json:"nextAt,omitzero"`
	Holder string    `json:"holder,omitzero"`
	// Again means that something has changed which the pass under way may have missed.
	Again bool `json:"again,omitzero"`
	// Reached is set once a pass has got to the end, and Launch belongs to a job.
	Reached bool   `json:"reached,omitzero"`
	Launch  Launch `json:"launch,omitzero"`
}

// Item is one trigger or endpoint of a step.
type Item struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Detail string `json:"detail,omitzero"`
	// Stop means that the trigger is to be stopped. Tries counts the calls made for it.
	Stop  bool `json:"stop,omitzero"`
	Tries int  `json:"tries,omitzero"`
	// Awaited is since when Azure has been at work on it.
	Awaited time.Time `json:"awaited,omitzero"`
	Gap     Gap       `json:"gap,omitzero"`
}

// Name tells a step from the others of its plan.
func (s *Step) Name() string {
	if s.Kind == StopTriggers {
		return string(s.Kind) + ":" + s.Region
	}
	return string(s.Kind)
}

func (s *Step) itemKey(name string) string { return s.Name() + "/" + names.Fold(name) }

// isStuck leaves out the first few failures, most of which pass by themselves.
func (s *Step) isStuck() bool { return s.State == Held || s.State == Failing && s.Failures >= 3 }

func (p *plan) step(name string) *Step {
	if i := slices.IndexFunc(p.Steps, func(s Step) bool { return s.Name() == name }); i >= 0 {
		return &p.Steps[i]
	}
	return nil
}

// stateOf takes a step that the plan does without as done.
func (p *plan) stateOf(kind StepKind) State {
	if s := p.step(string(kind)); s != nil {
		return s.State
	}
	return Done
}

// hasTriggers reports whether the primary's triggers are as the plan wants them,
// and so fit to be remembered. After half a start, the other half would be forgotten.
func (p *plan) hasTriggers() bool {
	return p.stateOf(RecallTriggers).isSettled() && p.stateOf(StartTriggers).isSettled()
}

// PlanState sums up a plan.
type PlanState string

// The states of a plan.
const (
	// NoPlan means that the group has not failed over.
	NoPlan     PlanState = "none"
	UnderWay   PlanState = "running"
	Incomplete PlanState = "incomplete"
	// Awaiting means that all that is left needs a lost region to come back.
	Awaiting PlanState = "waiting"
	Complete PlanState = "complete"
)

// work returns the steps of the recovery itself.
func (p *plan) work() []Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(s Step) bool { return s.Kind == watch })
}

func (p *plan) state() PlanState {
	steps := p.work()
	switch {
	case len(steps) == 0:
		return NoPlan
	case slices.ContainsFunc(steps, func(s Step) bool { return s.isStuck() }):
		return Incomplete
	case slices.ContainsFunc(steps, func(s Step) bool { return !s.State.isSettled() && s.State != Waiting }):
		return UnderWay
	case slices.ContainsFunc(steps, func(s Step) bool { return s.State == Waiting }):
		return Awaiting
	}
	return Complete
}
