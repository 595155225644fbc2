package sqlagent

import (
	"context"
	"fmt"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// The values of run_status that end a run.
const (
	failed    = 0
	succeeded = 1
	cancelled = 3
)

// Status implements [engine.Engine].
func (a *Agent) Status(ctx context.Context, runIDs []string) map[string]engine.Status {
	return engine.StatusOfEach(runIDs, func(runID string) (status engine.Status, err error) {
		m, ok := parseMark(runID)
		if !ok {
			return a.profile.Unheard(), a.Health(ctx)
		}
		err = a.use(ctx, func(ctx context.Context, db msdb) (err error) {
			status, err = a.statusAfter(ctx, db, m)
			return err
		})
		return status, err
	})
}

// statusAfter reads the history after the activity, so that a run which has just ended is in one of them.
func (a *Agent) statusAfter(ctx context.Context, db msdb, m mark) (engine.Status, error) {
	current, jobExists, err := db.activity(ctx, m.job)
	if err != nil || !jobExists {
		return a.profile.Unheard(), err
	}
	end, ended, err := db.outcomeAfter(ctx, m)
	if err != nil {
		return engine.Status{}, err
	}
	if current.session != m.session {
		// A run that a restart cuts short leaves no outcome, and the next one is another run's.
		restart, err := db.restartAfter(ctx, m.session)
		if err != nil || !ended || !end.began.Before(restart.Truncate(time.Second)) {
			return engine.Status{State: engine.Failed, Detail: "was cut short", Message: "SQL Server Agent restarted before the job ended"}, err
		}
	}
	switch {
	case ended:
		return describe(ctx, db, m, end)
	case current.busy:
		return engine.Status{State: engine.Alive, Detail: "is running"}, nil
	case current.now.Before(m.recordedBy()):
		return engine.Status{State: engine.Alive, Detail: "has been requested"}, nil
	}
	return a.profile.Unheard(), nil
}

func describe(ctx context.Context, db msdb, m mark, end outcome) (engine.Status, error) {
	switch end.status {
	case succeeded:
		return engine.Status{State: engine.Succeeded, Detail: "has succeeded"}, nil
	case cancelled:
		return engine.Status{State: engine.Failed, Detail: "was cancelled", Message: engine.Excerpt(end.message)}, nil
	case failed:
		step, message, err := db.failedStep(ctx, m, end)
		if step != "" {
			end.message = fmt.Sprintf("step %s failed: %s", names.Quote(step), message)
		}
		return engine.Status{State: engine.Failed, Detail: "has failed", Message: engine.Excerpt(end.message)}, err
	}
	return engine.Status{State: engine.Alive, Detail: fmt.Sprintf("has run_status %d", end.status)}, nil
}

// Cancel implements [engine.Engine]. Agent stops whichever run is going, so it is asked only while this one is.
func (a *Agent) Cancel(ctx context.Context, runID string) (asked bool, err error) {
	status := func() engine.Status { return a.Status(ctx, []string{runID})[runID] }
	return a.profile.CancelIfAlive(runID, status(), func() error {
		m, _ := parseMark(runID)
		err := a.use(ctx, func(ctx context.Context, db msdb) error { return db.stop(ctx, m.job) })
		if numberOf(err) == agentRefused && status().Ended() {
			return nil // it got there first
		}
		return err
	})
}
