package orchestration

import (
	"fmt"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const (
	// patience is how long an engine may take to accept a run, to list it, or to
	// stop it, before that is a matter for a person.
	patience = 5 * time.Minute
	// cancelEvery is how often a run that should stop is told so.
	cancelEvery = 30 * time.Second
	// slowAfter raises an alert about a run with no timeout, which may have died unheard.
	slowAfter = day
)

// tendRuns looks at each run that has not ended, for what time has made due.
func (c *change) tendRuns(a *agenda, out outside) {
	a.polls, a.groups = map[string][]*Run{}, map[string][]*Run{}
	for _, id := range sortedKeys(c.runs) {
		if a.more = c.Full(); a.more {
			return
		}
		run := c.noteTime(c.runs[id])
		if run.Group != "" && !run.Voided {
			a.groups[run.Group] = append(a.groups[run.Group], run)
		}
		if run.accepted() {
			a.polls[run.Engine] = append(a.polls[run.Engine], run)
		}
		switch {
		case !c.Now.Reached(run.NextAt) || out.inHand[id] || out.calls[run.Engine] >= callsPerEngine:
		case run.Doubt != "" && !run.Resend && !c.service.canCancel(run):
		case run.TimedOut || run.Voided:
			out.calls[run.Engine]++
			a.cancels = append(a.cancels, c.editRun(run, func(r *Run) { r.NextAt = c.Now.Deadline(cancelEvery) }))
		case !run.accepted():
			out.calls[run.Engine]++
			a.sends = append(a.sends, c.editRun(run, func(r *Run) { r.Sends, r.NextAt = r.Sends+1, c.Now.Deadline(sendLease) }))
		}
	}
}

// deadline means something only for a run with a timeout.
func (r *Run) deadline() time.Time {
	return later(r.Start.At, r.AcceptedAt).Add(time.Duration(r.TimeoutSeconds) * time.Second)
}

func (c *change) noteTime(run *Run) *Run {
	overdue := run.TimeoutSeconds > 0 && !run.TimedOut && c.Now.Reached(run.deadline())
	var what string
	switch {
	case overdue && (run.accepted() || run.RerunSafe):
		return c.editRun(run, func(r *Run) { r.TimedOut, r.NextAt = true, time.Time{} })
	case overdue && run.Doubt == "":
		return c.doubt(run, "its engine has not confirmed it within its timeout", true)
	case run.isSuspect():
		return run
	case !run.accepted() && c.Now.Reached(run.Start.At.Add(patience)):
		what = "has not been confirmed by its engine"
	case run.TimeoutSeconds == 0 && c.Now.Reached(run.Start.At.Add(slowAfter)):
		what = "has not reported its end"
	default:
		return run
	}
	e := runEvent(event.DatasetSlow, run, fmt.Sprintf("Run %s of %s began at %s and %s. See why: signalbox dataset explain %s",
		run.ID, names.Quote(run.Datasets[0]), names.Time(run.Start.At), what, names.Argument(run.Datasets[0])))
	e.Alert = true
	c.record(e)
	return c.editRun(run, func(r *Run) { r.AlertedSlow = true })
}
