package simulation_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/orchestration"
)

// dataset is one as it really is, whatever Signalbox has been told.
type dataset struct {
	*datasets
	node
	content *content
	// acknowledged is the last of a source's versions that Signalbox has answered for.
	acknowledged int
	// Writes from before the last run that wrote are refused, as a fenced sink would.
	started, lastWriter int
	// builtBy is the edition of the configuration whose job wrote last.
	builtBy int

	jobs                              []*job
	successes, failures, byHand, asks int
	// accepted is the last run whose success Signalbox is known to have recorded.
	accepted *job
}

// content is a version of a dataset. A run that finds nothing to change keeps it, with newer inputs.
type content struct {
	of      *dataset
	version int
	inputs  []*content
}

// covers returns the version of a source that all of the content reflects.
func (c *content) covers(source *dataset) int {
	if c.of == source {
		return c.version
	}
	least := math.MaxInt
	for _, input := range c.inputs {
		least = min(least, input.covers(source))
	}
	return least
}

// job is a run that Signalbox has dispatched.
type job struct {
	RunID      string            `json:"runId"`
	Dataset    string            `json:"dataset"`
	Attempt    int               `json:"attempt"`
	Inputs     map[string]string `json:"inputs"`
	Parameters struct {
		Edition int `json:"edition"`
	} `json:"parameters"`
	began time.Duration
	lives func() bool
}

func (d *dataset) dispatched(id string, lives func() bool) *job {
	for _, other := range d.jobs {
		inDoubt := d.now()-other.began > jobTimeout-latest || d.group.current().Epoch > 1 || d.Faults != faults{}
		d.require(!other.lives() || d.RerunSafe && inDoubt, "O4", "%s has both %s and %s going", d.Name, other.RunID, id)
	}
	d.jobs = append(d.jobs, &job{RunID: id, began: d.now(), lives: lives})
	return d.jobs[len(d.jobs)-1]
}

// work reads the sources, takes its time, and writes unless it fails.
func (d *dataset) work(a *actor, edition int, mayKeep bool, lives func() bool) (version int, succeeded bool) {
	d.started++
	turn, inputs := d.started, d.read()
	if d.Restless {
		a.pause(4*time.Second, 6*time.Second) // so that a change comes during every run
	} else {
		a.pause(0, a.pick(time.Second, 12*time.Second))
	}
	if !lives() {
		return 0, false
	}
	if !d.calm && a.chance(d.JobsFail) {
		d.failures++
		return 0, false
	}
	if d.successes++; turn > d.lastWriter {
		if !mayKeep || a.chance(0.7) {
			d.content = &content{of: d, version: turn}
		}
		d.content.inputs, d.lastWriter, d.builtBy = inputs, turn, edition
	}
	d.note("%s is at version %d", d.Name, d.content.version)
	return d.content.version, true
}

func (d *dataset) read() (inputs []*content) {
	for _, name := range d.Sources {
		inputs = append(inputs, d.named[name].content)
	}
	return inputs
}

// buildIn plays a factory's run, which says nothing of its end and succeeds if the gate skips it.
func (d *dataset) buildIn(a *actor, current *run) (succeeded bool) {
	if d.regions.enter(a, current, d.Name) {
		_, succeeded = d.work(a, 0, false, func() bool { return current.alive })
		d.regions.end(current, map[bool]string{true: standin.Succeeded, false: standin.Failed}[succeeded])
	} else if current.claim.last.Decision != "skip" {
		d.failures++
	}
	return succeeded
}

// buildByHook plays a webhook's job, which reports its own end unless it dies.
func (d *dataset) buildByHook(a *actor, j *job, end func()) {
	d.require(j.Attempt <= attempts, "O6", "%s is on attempt %d", d.Name, j.Attempt)
	if last := d.accepted; last != nil && d.asks+d.Meddlers == 0 && d.Deployments == nil && len(d.jobs) > 1 && d.jobs[len(d.jobs)-2] == last {
		d.require(!maps.Equal(last.Inputs, j.Inputs), "O7", "%s runs again on %v", d.Name, j.Inputs)
	}
	version, succeeded := d.work(a, j.Parameters.Edition, !d.Restless, j.lives)
	if end(); !d.calm && a.chance(d.JobsFail/10) {
		d.failures++
		return
	}
	ending := orchestration.Ending{Outcome: orchestration.Failed}
	if succeeded {
		ending = orchestration.Ending{Outcome: orchestration.Succeeded, Version: fmt.Sprint("v", version)}
	}
	if accepted, _ := a.insist("complete "+d.Name, func(ctx context.Context, p *instance) (bool, error) {
		return p.app.Datasets.Complete(ctx, pipeline, j.RunID, ending)
	}); accepted && succeeded {
		d.accepted = j
	}
}

// change writes a source, and then reports that.
func (d *dataset) change(a *actor) {
	d.content = &content{of: d, version: d.content.version + 1}
	version := d.content.version
	if _, err := a.insist("change "+d.Name, func(ctx context.Context, p *instance) ([]orchestration.Receipt, error) {
		return p.app.Datasets.Changed(ctx, pipeline, orchestration.Change{Dataset: d.Name, ID: fmt.Sprint(version)})
	}); err == nil {
		d.acknowledged = max(d.acknowledged, version)
	}
}

// lineage returns the dataset and its ancestors, each once.
func (d *dataset) lineage() map[*dataset]bool {
	all := map[*dataset]bool{d: true}
	for _, name := range d.Sources {
		maps.Copy(all, d.named[name].lineage())
	}
	return all
}
