package datafactory

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// KeyParameter is the parameter by which a run that Signalbox started can be
// found again. A pipeline should declare it, as a string, and need not use it.
const KeyParameter = "signalboxRunId"

const (
	// sendWithin is how long after its record a launch may still be sent.
	sendWithin = time.Minute
	// absentAfter is how long a launch must have left no trace to count as never started.
	absentAfter = sendWithin + 3*queryLag
	// clockSlack allows for the factory's clock being behind the store's.
	clockSlack = 5 * time.Minute
	// keepLaunches matches the factory's own history.
	keepLaunches = 45 * 24 * time.Hour
)

var launches = store.Kind[launch]{Name: "launch", Format: 1}

// launch is written before createRun is sent, which has no idempotency key.
// Without RunID, the outcome of that call is unknown.
type launch struct {
	Pipeline string    `json:"pipeline"`
	SentAt   time.Time `json:"sentAt"`
	RunID    string    `json:"runId,omitzero"`
}

// Visitor prunes the launches of every factory.
func Visitor(db *store.DB) store.Visitor { return launches.Expiry(db) }

// Start implements [engine.Engine].
func (f *Factory) Start(ctx context.Context, req engine.Launch) (started engine.Started, err error) {
	key := launches.Key(store.HomeOf(req.Key), store.ID(f.profile.ID))
	err = f.db.RetryConflicts(ctx, func(int) error {
		record, err := launches.Get(ctx, f.db, key)
		if err != nil {
			return err
		}
		if record.Exists() {
			if started.RunID, err = f.findLaunched(ctx, req, record); started.RunID != "" || err != nil {
				return err
			}
		}
		started.RunID, err = f.launch(ctx, req, record)
		return err
	})
	return started, err
}

// findLaunched returns "" only if an earlier attempt certainly started nothing.
func (f *Factory) findLaunched(ctx context.Context, req engine.Launch, record store.Record[launch]) (string, error) {
	earlier := record.Value
	switch {
	case !names.Same(earlier.Pipeline, req.Job):
		return "", fault.New(fault.Conflict, "id_reused", "id %s was already used to start pipeline %s", names.Quote(req.Key), names.Quote(earlier.Pipeline))
	case earlier.RunID != "":
		return earlier.RunID, nil
	}
	q := f.since(0, filter{"PipelineName", "Equals", []string{earlier.Pipeline}})
	q.After = earlier.SentAt.Add(-clockSlack).Truncate(time.Second)
	runs, err := f.query(ctx, q)
	if err != nil {
		return "", err
	}
	var suspects []string
	for _, r := range runs {
		switch key := r.Parameters.LaunchKey; {
		case !names.Same(r.Pipeline, earlier.Pipeline) || r.isRerun() || r.isChild():
		case key == req.Key:
			return r.ID, f.settle(ctx, record.Key, earlier, r.ID)
		case key == "" && !strings.HasSuffix(r.InvokedBy.Type, "Trigger") && !r.started().Before(q.After) && r.started().Before(earlier.SentAt.Add(absentAfter)):
			suspects = append(suspects, r.ID)
		}
	}
	switch {
	case len(suspects) > 0:
		return "", fault.New(fault.Conflict, "start_ambiguous",
			"the reply to starting pipeline %s was lost, and run %s may or may not be that one, so no other is started; look at it, and use a new id if it is not. A string parameter %s in the pipeline would have told",
			names.Quote(earlier.Pipeline), brief(strings.Join(suspects, " or ")), KeyParameter)
	case !record.Now.Reached(earlier.SentAt.Add(absentAfter)):
		return "", f.unconfirmed(earlier, "it does not list such a run yet")
	}
	return "", nil
}

func (f *Factory) launch(ctx context.Context, req engine.Launch, record store.Record[launch]) (string, error) {
	// The deadline starts before the record is written, so that it also bounds a stall.
	sending, cancel := context.WithTimeout(ctx, sendWithin)
	defer cancel()
	pipeline, err := f.definitionOf(sending, req.Job)
	if err != nil {
		return "", err
	}
	parameters, err := pipeline.arguments(req)
	if err != nil {
		return "", err
	}
	if err := f.rest.pace.wait(sending); err != nil {
		return "", err
	}
	intent := launch{Pipeline: cmp.Or(pipeline.Name, req.Job), SentAt: record.Now.Earliest}
	record.Value = intent
	tx := f.db.Begin(record.Key)
	record.Save(tx, record.Now.Deadline(keepLaunches))
	if err := tx.Commit(sending); err != nil {
		return "", err
	}

	runID, mayHaveStarted, err := f.createRun(sending, intent.Pipeline, parameters)
	if err != nil && mayHaveStarted {
		return "", f.unconfirmed(intent, fault.Public(err).Message)
	}
	// An answer is worth keeping even when the caller has run out of time.
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	defer cancel()
	return runID, errors.Join(err, f.settle(ctx, record.Key, intent, runID))
}

func (f *Factory) createRun(ctx context.Context, pipeline string, parameters map[string]jsontext.Value) (runID string, mayHaveStarted bool, err error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	var reply struct {
		RunID string `json:"runId"`
	}
	err = f.rest.send(ctx, http.MethodPost, pipelinePath(pipeline)+"/createRun", parameters, &reply)
	if err == nil && reply.RunID == "" {
		err = engine.Unavailable("%s sent no run id", f.rest.title)
	}
	if refused := refusalOf(err); refused.status == http.StatusBadRequest {
		return "", false, fault.New(fault.Invalid, "start_refused", "%v", refused)
	}
	return reply.RunID, connected.Load() && !isThrottled(err) && !refusalOf(err).isFinal(), err
}

// settle records the run that an attempt started, or with no id, that it started none.
func (f *Factory) settle(ctx context.Context, key store.Key, attempt launch, runID string) error {
	return f.db.Update(ctx, key, func(tx *store.Tx) error {
		record, err := launches.Get(ctx, f.db, key)
		switch {
		case err != nil || record.Value.RunID != "" || !record.Value.SentAt.Equal(attempt.SentAt):
		case runID == "":
			record.Delete(tx)
		default:
			record.Value.RunID = runID
			record.Save(tx, record.Now.Deadline(keepLaunches))
		}
		return err
	})
}

func (f *Factory) unconfirmed(l launch, why string) error {
	return fault.New(fault.Unavailable, "start_unconfirmed", "%s may or may not have started pipeline %s (%s); ask again with the same id, which starts no twin",
		f.rest.title, names.Quote(l.Pipeline), why)
}

// arguments spells a launch's parameters as the pipeline does, and adds its key if there is a place for it.
func (d definition) arguments(req engine.Launch) (map[string]jsontext.Value, error) {
	declared := slices.Sorted(maps.Keys(d.Properties.Parameters))
	spelling := func(name string) int {
		return slices.IndexFunc(declared, func(known string) bool { return names.Same(known, name) })
	}
	arguments := map[string]jsontext.Value{}
	for name, value := range req.Parameters {
		i := spelling(name)
		if i < 0 {
			return nil, fault.Invalidf("pipeline %s has no parameter %s; %s", names.Quote(req.Job), names.Quote(name), names.Hint(name, declared))
		}
		arguments[declared[i]] = value
	}
	var err error
	if i := spelling(KeyParameter); i >= 0 {
		arguments[declared[i]], err = json.Marshal(req.Key)
	}
	return arguments, err
}
