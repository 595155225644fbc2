package spark

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/ledger"
	"github.com/signalbox-hq/signalbox/internal/engine/rest"
)

const (
	// keyTag holds a launch's key, for people and for finding the batch again.
	keyTag = "signalboxRunId"
	// listLag is the longest that a listing is taken to be behind.
	listLag = 5 * time.Minute
	// pageSize is the most that Synapse lists at once.
	pageSize = 20
	maxPages = 500
)

type submission struct {
	engine.SparkJob
	Name string            `json:"name"`
	File string            `json:"file"`
	Tags map[string]string `json:"tags"`
}

func nameFor(key string) string { return "signalbox-" + engine.Digest(key)[:32] }

// Start implements [engine.Engine].
func (p *Pool) Start(ctx context.Context, launch engine.Launch) (engine.Started, error) {
	return p.ledger.Start(ctx, launch)
}

func (p *Pool) prepare(ctx context.Context, launch engine.Launch) (ledger.Attempt, error) {
	job, err := engine.SparkJobOf(launch.Job, launch.Parameters)
	if err != nil {
		return ledger.Attempt{}, err
	}
	body := submission{SparkJob: job, Name: nameFor(launch.Key), File: launch.Job, Tags: map[string]string{keyTag: launch.Key}}
	send := func(ctx context.Context) (string, error) { return p.submit(ctx, body) }
	return ledger.Attempt{Job: launch.Job, Mark: p.profile.Pool, Send: send}, p.rest.Turn(ctx)
}

func (p *Pool) submit(ctx context.Context, body submission) (runID string, err error) {
	var created batch
	switch err := p.rest.Submit(ctx, batchesPath(p.profile.Pool), body, &created); {
	case rest.RefusalOf(err).Status == http.StatusBadRequest:
		return "", engine.StartRefused(err)
	case err != nil:
		return "", err
	case created.ID == nil:
		return "", engine.Unavailable("%s sent no batch id", p.profile.Title())
	}
	return runIDOf(p.profile.Pool, *created.ID), nil
}

// find reads until a page is empty. The listing has no filter and promises no
// order, and its total may count only the page.
func (p *Pool) find(ctx context.Context, launch engine.Launch, earlier ledger.Intent) (string, error) {
	pool, name, from := earlier.Mark, nameFor(launch.Key), 0
	for range maxPages {
		batches, err := p.list(ctx, pool, from, pageSize)
		if err != nil || len(batches) == 0 {
			return "", err
		}
		for _, b := range batches {
			if b.ID != nil && (b.Name == name || b.Tags[keyTag] == launch.Key) {
				return runIDOf(pool, *b.ID), nil
			}
		}
		from += len(batches)
	}
	return "", p.ledger.Ambiguous(earlier, fmt.Sprintf("pool %s lists too many batches to tell; look there for one called %s", pool, name))
}
