package orchestration

import (
	"cmp"
	"fmt"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes. Only Failed uses up an attempt.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	// TurnedAway means that the gate, or its engine, let it do no work.
	TurnedAway Outcome = "turned_away"
	// Voided means that its group failed over while it ran.
	Voided Outcome = "voided"
	// Abandoned means that Signalbox stopped waiting for it.
	Abandoned Outcome = "abandoned"
	// unsent means that no engine ever had it, so it leaves no history.
	unsent Outcome = "unsent"
)

// Ending is a run's outcome with what it said.
type Ending struct {
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message,omitzero"`
	Version string  `json:"version,omitzero"`
}

// Past is a run that has ended.
type Past struct {
	Run
	Ending
	EndedAt time.Time `json:"endedAt"`
}

var history = store.Kind[Past]{Name: "refresh", Format: 1}

// finish records the end of a run, and returns the outcome that counts.
func (c *change) finish(run *Run, end Ending, voided bool) Outcome {
	end.Message = names.Shorten(end.Message, names.MaxText)
	if (voided || run.Voided) && end.Outcome != unsent {
		end = Ending{Outcome: Voided, Message: fmt.Sprintf("Group %s failed over while it ran in %s.", names.Quote(run.Group), run.Region)}
	} else if run.TimedOut && end.Outcome == Failed {
		end.Message = fmt.Sprintf("It passed its timeout of %s. %s", time.Duration(run.TimeoutSeconds)*time.Second, end.Message)
	}
	if end.Outcome == Abandoned {
		c.record(runEvent(event.DatasetAbandoned, run, fmt.Sprintf("Run %s of %s is no longer waited for: %s", run.ID, names.Quote(run.Datasets[0]), end.Message)))
	}
	c.Put("run/"+run.ID, nil)
	if end.Outcome != unsent {
		past := history.Assume(history.Key(c.service.state.Home(), store.ID(run.Datasets[0]), store.Descending(int64(run.Start.Tick))), store.Unused, c.Now)
		past.Value = Past{Run: *run, Ending: end, EndedAt: c.Now.Latest}
		past.Value.Parameters = nil
		past.Save(c.Tx, c.Now.Deadline(c.service.keep))
	}

	var failed *failure
	if end.Outcome == Failed && !run.Foreign {
		failed = c.fail(run, end.Message)
	}
	for _, name := range run.Datasets {
		d := c.lookup(name)
		if end.Outcome != Succeeded && end.Outcome != unsent {
			c.disturbed(d, run)
		}
		switch {
		case end.Outcome == Succeeded:
			c.rebuilt(d, run.Start.Tick, run.Definition)
			c.update(d, end.Version, run.Origin)
			c.edit(d, func(r *record) { r.LastStart, r.LastEnd = run.Start.At, c.Now.Latest })
		case failed != nil:
			c.edit(d, func(r *record) { r.Failure, r.Rebuff, r.LastStart, r.LastEnd = failed, nil, run.Start.At, c.Now.Latest })
		case end.Outcome == unsent:
			c.rebuff(d, run, end.Message, time.Second, 30*time.Second)
		case end.Outcome == TurnedAway && !run.Foreign:
			c.rebuff(d, run, "its last run was turned away: "+end.Message, time.Minute, 15*time.Minute)
		}
	}
	if end.Outcome == unsent {
		c.alertUnsent(run)
	}
	return end.Outcome
}

func (c *change) rebuff(d *dataset, run *Run, why string, first, longest time.Duration) {
	c.edit(d, func(r *record) {
		b := *cmp.Or(r.Rebuff, &rebuff{Since: run.Start.At})
		b.Tick, b.Until, b.Times, b.Why = run.Start.Tick, c.Now.Deadline(doubled(first, b.Times, longest)), b.Times+1, why
		r.Rebuff = &b
	})
}

// alertUnsent tells a person once that a job has long been unable to reach its engine.
func (c *change) alertUnsent(run *Run) {
	d := c.lookup(run.Datasets[0])
	b := *d.record.Rebuff
	if b.Alerted || !c.Now.Reached(b.Since.Add(patience)) {
		return
	}
	b.Alerted = true
	c.edit(d, func(r *record) { r.Rebuff = &b })
	e := runEvent(event.DatasetSlow, run, fmt.Sprintf("The job of %s has been unable to start since %s: %s", names.Quote(d.name), names.Time(b.Since), b.Why))
	e.Alert = true
	c.record(e)
}

// fail counts an attempt. A job that gives up raises one alert until it next succeeds.
func (c *change) fail(run *Run, message string) *failure {
	f := *cmp.Or(c.lookup(run.Datasets[0]).record.Failure, &failure{})
	f.Tick, f.Definition, f.RunID, f.Message, f.Attempts = run.Start.Tick, run.Definition, run.ID, message, run.Attempt
	e := runEvent(event.DatasetFailed, run, fmt.Sprintf("Attempt %d to refresh %s failed: %s", run.Attempt, names.Quote(run.Datasets[0]), message))
	if run.BackoffSeconds > 0 {
		f.RetryAt = c.Now.Deadline(time.Duration(run.BackoffSeconds) * time.Second)
		c.record(e)
		return &f
	}
	if c.Now.Reached(f.RoundsSince.Add(day)) {
		f.Rounds, f.RoundsSince = 0, c.Now.Latest
	}
	e.Kind, e.Alert = event.DatasetGaveUp, !f.Alerted
	e.Message += "\nThat was the last attempt. Once the cause is mended: " + refreshCommand(run.Datasets[0])
	f.RetryAt, f.Rounds, f.Alerted = time.Time{}, f.Rounds+1, true
	c.record(e)
	return &f
}

// doubt makes a run's datasets wait for its own word, or for a person's.
func (c *change) doubt(run *Run, why string, resend bool) *Run {
	if run.Doubt == "" {
		e := runEvent(event.DatasetInDoubt, run, fmt.Sprintf("The outcome of run %s of %s is unknown: %s. Nothing else will run for it. Once it has stopped and may be repeated: %s",
			run.ID, names.Quote(run.Datasets[0]), why, abandonCommand(run.Datasets[0])))
		e.Alert = true
		c.record(e)
	}
	return c.editRun(run, func(r *Run) { r.Doubt, r.Resend = why, resend })
}

func runEvent(kind event.Kind, run *Run, message string) event.Event {
	return event.Event{
		Kind: kind, Message: message, Dataset: run.Datasets[0], Owner: run.ID, Pipeline: run.Job,
		Group: run.Group, Region: run.Region, Epoch: run.Epoch,
	}
}

func refreshCommand(name string) string {
	return "signalbox dataset refresh " + names.Argument(name)
}

func abandonCommand(name string) string {
	return "signalbox dataset abandon --reason WHY " + names.Argument(name)
}
