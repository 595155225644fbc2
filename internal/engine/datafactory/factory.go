// Package datafactory is the engine for Azure Data Factory and for Synapse
// pipelines, whose REST APIs differ in little but their addresses.
package datafactory

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/signalbox-hq/signalbox/internal/coalesce"
	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Options are what a factory needs from its surroundings.
type Options struct {
	// DB keeps launches, and lends its clock.
	DB *store.DB
	// Credential is needed unless the engine's auth is none.
	Credential azcore.TokenCredential
	// Transport replaces the network.
	Transport http.RoundTripper
}

// Factory is one factory or workspace.
type Factory struct {
	profile engine.Profile
	db      *store.DB
	rest    *client

	lookups  coalesce.Group[*run]
	listings coalesce.Group[[]run]
	// ancestors holds runs that have ended, and so never change, by folded id.
	ancestors *lru.Cache[string, *run]
}

// New returns a factory without contacting it.
func New(profile engine.Profile, opts Options) *Factory {
	const mostAncestors = 10_000
	ancestors, _ := lru.New[string, *run](mostAncestors) // fails only for a size below 1
	return &Factory{profile: profile, db: opts.DB, rest: newClient(profile, opts), ancestors: ancestors}
}

// Health shows that the factory's runs can be read. It cannot show that its
// region is able to run any.
func (f *Factory) Health(ctx context.Context) error {
	_, err := f.query(ctx, f.since(0, filter{"PipelineName", "Equals", []string{"SignalboxHealthCheck"}}))
	return err
}

// Live implements [engine.Factory].
func (f *Factory) Live(ctx context.Context) ([]engine.Run, error) {
	live, err := f.listLive(ctx)
	return listed(live, func(run) bool { return true }), err
}

// LiveOf implements [engine.Factory].
func (f *Factory) LiveOf(ctx context.Context, pipeline string) ([]engine.Run, error) {
	// The factory's own filter might mind letter case, and a burst of callers shares this listing.
	live, err := f.sharedLive(ctx)
	runs := listed(live, func(r run) bool { return names.Same(r.Pipeline, pipeline) })
	if err == nil && len(runs) == 0 {
		_, err = f.definitionOf(ctx, pipeline) // a misspelt name must not read as "not running"
	}
	return runs, err
}

// Earlier implements [engine.Factory].
func (f *Factory) Earlier(ctx context.Context, runID string) (ids []string, err error) {
	rerun, err := f.get(ctx, runID)
	if err != nil || rerun == nil || !rerun.isRerun() {
		return nil, err
	}
	group, err := f.query(ctx, f.since(everRun, filter{"RunGroupId", "Equals", []string{rerun.GroupID}}))
	for _, r := range slices.Backward(group) {
		if sameID(r.GroupID, rerun.GroupID) && !sameID(r.ID, runID) && r.isRerun() {
			ids = append(ids, r.ID)
		}
	}
	// A group is named after its first run.
	return append(ids, rerun.GroupID), err
}

// Cancel implements [engine.Engine].
func (f *Factory) Cancel(ctx context.Context, runID string) (asked bool, err error) {
	target, err := f.get(ctx, runID)
	if err != nil {
		return false, err
	}
	if target == nil {
		return false, fault.New(fault.NotFound, "unknown_run", "%s has no run %s", f.rest.title, names.Quote(runID))
	}
	live := []run{*target}
	if target.ended() { // it cannot be cancelled, but children that it did not wait for can
		family, err := f.survey(ctx)
		if err != nil {
			return false, err
		}
		if live, err = family.survivorsOf(ctx, target); err != nil {
			return false, err
		}
	}
	for _, r := range live {
		if err := f.cancel(ctx, r.ID); err != nil {
			return false, err
		}
	}
	return len(live) > 0, nil
}

func (f *Factory) cancel(ctx context.Context, runID string) error {
	err := f.rest.read(ctx, http.MethodPost, runPath(runID)+"/cancel?isRecursive=true", nil, nil)
	if refusalOf(err).status == http.StatusBadRequest {
		if r, _ := f.get(ctx, runID); r != nil && (r.ended() || r.stopping()) {
			return nil // it got there first
		}
	}
	return err
}

// definition is as much of a pipeline as starting it needs.
type definition struct {
	Name       string `json:"name"`
	Properties struct {
		Parameters map[string]struct{} `json:"parameters"`
	} `json:"properties"`
}

func (f *Factory) definitionOf(ctx context.Context, pipeline string) (d definition, err error) {
	if isSegment(pipeline) {
		if err = f.rest.read(ctx, http.MethodGet, pipelinePath(pipeline), nil, &d); refusalOf(err).status != http.StatusNotFound {
			return d, err
		}
		if err := f.Health(ctx); err != nil { // it may be the factory that is missing
			return d, err
		}
	}
	return d, fault.New(fault.NotFound, "unknown_pipeline", "%s has no published pipeline %s", f.rest.title, names.Quote(pipeline))
}

func runPath(id string) string        { return "/pipelineruns/" + url.PathEscape(id) }
func pipelinePath(name string) string { return "/pipelines/" + url.PathEscape(name) }

// isSegment reports whether a caller's text can name only one thing in a path,
// however a proxy on the way decodes it.
func isSegment(text string) bool {
	return strings.Trim(text, ". ") != "" && !strings.ContainsAny(text, `/\%?#`)
}

// StartedWith implements [engine.Factory].
func (f *Factory) StartedWith(ctx context.Context, runID string, sets []engine.Parameters) ([]bool, error) {
	var r struct {
		Parameters map[string]string `json:"parameters"`
	}
	if !isSegment(runID) {
		return make([]bool, len(sets)), nil
	}
	err := f.rest.read(ctx, http.MethodGet, runPath(runID), nil, &r)
	given := map[string]string{}
	for name, text := range r.Parameters {
		given[names.Fold(name)] = text
	}
	matches := make([]bool, len(sets))
	for i, set := range sets {
		matches[i] = err == nil
		for name, value := range set {
			text, ok := given[names.Fold(name)]
			matches[i] = matches[i] && ok && shownAs(value, text)
		}
	}
	return matches, err
}

// shownAs reports whether text is a value as a factory shows it, which is always as a string.
func shownAs(value jsontext.Value, text string) bool {
	var plain string
	if json.Unmarshal(value, &plain) == nil {
		return plain == text
	}
	want, got := value.Clone(), jsontext.Value(text)
	if kind := want.Kind(); kind == 't' || kind == 'f' {
		return strings.EqualFold(string(want), text)
	}
	return want.Canonicalize() == nil && got.Canonicalize() == nil && bytes.Equal(want, got)
}
