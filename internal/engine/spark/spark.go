// Package spark is the engine for batches on a Synapse Spark pool.
package spark

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/ledger"
	"github.com/signalbox-hq/signalbox/internal/engine/rest"
)

// Synapse limits calls for each workspace, and says how long to wait when it is reached.
var limit = rest.Limit{PerSecond: 20, Burst: 100}

// Pool is one Spark pool.
type Pool struct {
	profile engine.Profile
	rest    *rest.Client
	ledger  *ledger.Ledger
}

// New returns a pool without contacting it.
func New(profile engine.Profile, opts engine.Options) *Pool {
	p := &Pool{profile: profile, rest: rest.New(rest.Service{
		Title: profile.Title(), URL: strings.TrimRight(profile.URL, "/") + "/livyApi/versions/2019-11-01-preview/sparkPools",
		Login: rest.LoginWith(opts, profile.Credentials()), Limit: limit,
	}, opts)}
	p.ledger = &ledger.Ledger{DB: opts.DB, Engine: profile, Noun: "Spark job", Lag: listLag, Prepare: p.prepare, Find: p.find}
	return p
}

// batch is a job as Synapse sends it, when asked for details.
type batch struct {
	ID     *int              `json:"id"`
	Name   string            `json:"name"`
	Tags   map[string]string `json:"tags"`
	State  string            `json:"state"`
	Result string            `json:"result"`
	Errors []struct {
		Message string `json:"message"`
	} `json:"errorInfo"`
}

// A run's id holds its pool, since batches are numbered within one and the configuration may change.
var runIDForm = regexp.MustCompile(`^([A-Za-z0-9]+)/([0-9]{1,9})$`)

func runIDOf(pool string, batch int) string { return fmt.Sprintf("%s/%d", pool, batch) }
func batchesPath(pool string) string        { return "/" + pool + "/batches" }

func batchPath(runID string) string {
	pool, number := path.Split(runID)
	return "/" + pool + "batches/" + number
}

// Status implements [engine.Engine].
func (p *Pool) Status(ctx context.Context, runIDs []string) map[string]engine.Status {
	answers := sync.OnceValue(func() error { return p.Health(ctx) })
	return engine.StatusOfEach(runIDs, func(runID string) (engine.Status, error) {
		if runIDForm.MatchString(runID) {
			var b batch
			if err := p.rest.Get(ctx, batchPath(runID)+"?detailed=true", &b); err == nil {
				return p.describe(b)
			} else if rest.RefusalOf(err).Status != http.StatusNotFound {
				return engine.Status{}, err
			}
		}
		return p.profile.Unheard(), answers() // a wrong URL gives a 404 too
	})
}

// describe weighs Livy's state with Synapse's result. A batch that never reached Livy has only the result.
func (p *Pool) describe(b batch) (engine.Status, error) {
	failed := func(word string) (engine.Status, error) {
		var messages []string
		for _, e := range b.Errors {
			messages = append(messages, e.Message)
		}
		return engine.Status{State: engine.Failed, Detail: "has ended as " + word, Message: engine.Excerpt(strings.Join(messages, " "))}, nil
	}
	switch {
	case b.State == "error", b.State == "dead", b.State == "killed":
		return failed(b.State)
	case b.Result == "Failed", b.Result == "Cancelled":
		return failed(b.Result)
	case b.State == "success", b.Result == "Succeeded":
		return engine.Status{State: engine.Succeeded, Detail: "has ended as success"}, nil
	case b.State == "":
		return engine.Status{}, engine.Unavailable("%s gave no status", p.profile.Title())
	}
	return engine.Status{State: engine.Alive, Detail: "is " + engine.Brief(b.State)}, nil
}

// Cancel implements [engine.Engine].
func (p *Pool) Cancel(ctx context.Context, runID string) (asked bool, err error) {
	return p.profile.CancelIfAlive(runID, p.Status(ctx, []string{runID})[runID], func() error {
		return p.rest.Call(ctx, http.MethodDelete, batchPath(runID), nil, nil)
	})
}

// Health shows that the pool's batches can be read. It cannot show that the pool has room.
func (p *Pool) Health(ctx context.Context) error {
	_, err := p.list(ctx, p.profile.Pool, 0, 1)
	return err
}

func (p *Pool) list(ctx context.Context, pool string, from, size int) ([]batch, error) {
	var page struct {
		Total   *int    `json:"total"`
		Batches []batch `json:"sessions"`
	}
	if err := p.rest.Get(ctx, fmt.Sprintf("%s?detailed=true&from=%d&size=%d", batchesPath(pool), from, size), &page); err != nil {
		return nil, err
	}
	if page.Total == nil {
		return nil, engine.Unavailable("%s answered with something other than a list of batches", p.profile.Title())
	}
	return page.Batches, nil
}
