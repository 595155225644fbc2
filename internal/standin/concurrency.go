package standin

import (
	"net/http"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

const maxQueued = 100

// admit returns the status that a new run starts with.
func (f *Factory) admit(definition *pipeline.Pipeline, debug bool) (string, error) {
	if debug || definition.Concurrency == nil {
		return InProgress, nil
	}
	switch active, queued := f.occupancy(definition.Name); {
	case len(queued) >= maxQueued:
		return "", refuse(http.StatusTooManyRequests, "PipelineRunQueueFull", "pipeline %s has %d runs queued", definition.Name, maxQueued)
	case len(queued) > 0 || active >= *definition.Concurrency:
		return Queued, nil
	}
	return InProgress, nil
}

// promote gives the places that are free to a pipeline's queued runs, oldest first.
func (f *Factory) promote(name string, now time.Time) {
	active, queued := f.occupancy(name)
	for _, r := range queued {
		if limit := r.job.definition.Concurrency; limit != nil && active >= *limit {
			return
		}
		f.setStatus(r, InProgress, now)
		active++
	}
}

// occupancy counts the runs that execute; bare and debug runs take no place.
func (f *Factory) occupancy(name string) (active int, queued []*record) {
	for _, r := range f.runs {
		switch run := r.current(); {
		case r.job == nil, run.Debug, run.Ended(), fold(run.Pipeline) != fold(name):
		case run.Status == Queued:
			queued = append(queued, r)
		default:
			active++
		}
	}
	return active, queued
}
