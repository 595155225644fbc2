package datafactory

import (
	"context"
	"net/http"
	"slices"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/rest"
)

// family finds, in one listing of the live runs, those that have outlived an ancestor.
type family struct {
	*Factory
	live map[string]*run
	// orphans are the live children of runs that are not live. Every other live
	// child descends from one of them, or from a run with no parent.
	orphans []run
	// foundlings are the live runs that may be children, and do not say whose.
	foundlings []run
	// read holds each ancestor that was asked for, nil if there is none.
	read map[string]*run
}

func (f *Factory) survey(ctx context.Context) (*family, error) {
	live, err := f.sharedLive(ctx)
	all := &family{Factory: f, live: byID(live), read: map[string]*run{}}
	for _, r := range live {
		switch parent := r.InvokedBy.ParentID; {
		case parent != "" && all.live[keyOf(parent)] == nil:
			all.orphans = append(all.orphans, r)
		case parent == "" && (r.isChild() || r.InvokedBy.Type == ""):
			all.foundlings = append(all.foundlings, r)
		}
	}
	return all, err
}

// survivorsOf returns live descendants of a run that has ended, if it has any.
// Those that it leaves out descend from the ones that it returns.
func (f *family) survivorsOf(ctx context.Context, ancestor *run) (survivors []run, err error) {
	if f.live[keyOf(ancestor.ID)] != nil { // the listing is behind, so its children are not orphans there
		for _, r := range f.live {
			if sameID(r.InvokedBy.ParentID, ancestor.ID) {
				survivors = append(survivors, *r)
			}
		}
	}
	for _, orphan := range f.orphans {
		descends, err := f.descends(ctx, &orphan, ancestor)
		if err != nil {
			return nil, err
		}
		if descends {
			survivors = append(survivors, orphan)
		}
	}
	if !slices.ContainsFunc(f.foundlings, func(r run) bool { return r.mayFollow(ancestor) }) {
		return survivors, nil
	}
	called, err := f.calledBy(ctx, ancestor, ancestor.Pipeline, ancestor.ID)
	if rest.RefusalOf(err).Status == http.StatusNotFound && !slices.ContainsFunc(f.foundlings, func(r run) bool { return r.isChild() }) {
		err = nil // nothing says that there are children at all
	}
	return append(survivors, called...), err
}

// maxGenerations only guards against a factory that makes a run its own ancestor.
const maxGenerations = 100

func (f *family) descends(ctx context.Context, r, ancestor *run) (_ bool, err error) {
	for range maxGenerations {
		switch parent := r.InvokedBy.ParentID; {
		case sameID(parent, ancestor.ID):
			return true, nil
		case parent == "":
			return false, nil
		default:
			if r, err = f.ancestor(ctx, parent); r == nil {
				return false, err
			}
		}
	}
	return false, engine.Unavailable("%s shows more than %d generations of runs", f.profile.Title(), maxGenerations)
}

func (f *family) ancestor(ctx context.Context, id string) (*run, error) {
	key := keyOf(id)
	if r, ok := f.read[key]; ok {
		return r, nil
	}
	if r := f.live[key]; r != nil {
		return r, nil
	}
	if r, ok := f.ancestors.Get(key); ok {
		return r, nil
	}
	r, err := f.get(ctx, id)
	if err != nil {
		return nil, err
	}
	if f.read[key] = r; r != nil && r.ended() {
		f.ancestors.Add(key, r)
	}
	return r, nil
}

// call is the run of an Execute Pipeline activity.
type call struct {
	Type   string `json:"activityType"`
	Output struct {
		Pipeline string `json:"pipelineName"`
		RunID    string `json:"pipelineRunId"`
	} `json:"output"`
}

// calledBy finds a run's live descendants from above, through its activities.
// That takes a query for each descendant, but Synapse's API does not promise
// that a child names its parent.
func (f *family) calledBy(ctx context.Context, root *run, pipeline, runID string) (survivors []run, err error) {
	path := runPath(runID) + "/queryActivityruns"
	if f.profile.Type == engine.Synapse {
		path = pipelinePath(pipeline) + path
	}
	calls, err := readPages[call](ctx, f.Factory, path, f.since(everRun, filter{"ActivityType", "Equals", []string{"ExecutePipeline"}}))
	for _, c := range calls {
		var found []run
		switch child := c.Output; {
		case c.Type != "ExecutePipeline":
		case child.RunID == "": // it was cut short or its output is hidden, so it may have started any of these
			found = slices.DeleteFunc(slices.Clone(f.foundlings), func(r run) bool {
				return !r.mayFollow(root) || r.started().After(root.changed())
			})
		case f.live[keyOf(child.RunID)] != nil:
			found = []run{*f.live[keyOf(child.RunID)]}
		default:
			if found, err = f.calledBy(ctx, root, child.Pipeline, child.RunID); err != nil {
				return nil, err
			}
		}
		survivors = append(survivors, found...)
	}
	return survivors, err
}
