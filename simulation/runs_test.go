package simulation_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/gate"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/lock"
)

// run is a factory's run as it really is.
type run struct {
	id, region, pipeline string
	// key is set if Signalbox started it. Window is the same for a run and its reruns.
	key, window string
	alive       bool
	ended       time.Duration
	child       *run
	// claim is set once it has come to the gate.
	claim *claim
}

func (r *run) familyLives() bool { return r != nil && (r.alive || r.child.familyLives()) }

func (r *run) familyEnded() time.Duration {
	if r.child != nil {
		return max(r.ended, r.child.ended)
	}
	return r.ended
}

func (r *regions) add(region string, started standin.Run) *run {
	if started.ID == "" {
		started.ID = r.factories[region].AddRun(started)
	}
	added := &run{id: started.ID, region: region, pipeline: started.Pipeline, key: started.Parameters["signalboxRunId"], window: started.Parameters["window"], alive: true}
	r.note("run %s of %s begins in %s, for %s %s %s", added.id, added.pipeline, region, added.window, added.key, started.ParentID)
	r.runs = append(r.runs, added)
	return added
}

func (r *regions) end(ended *run, status string) {
	if ended.alive {
		r.note("run %s ends as %s", ended.id, status)
		r.factories[ended.region].SetStatus(ended.id, status)
		ended.alive, ended.ended = false, r.now()
	}
}

// notice finds the runs that Signalbox has just started or cancelled.
func (r *regions) notice(region string) {
	for _, listed := range r.factories[region].Runs("") {
		i := slices.IndexFunc(r.runs, func(known *run) bool { return known.id == listed.ID })
		if i < 0 {
			r.launched(r.add(region, listed))
		} else if listed.Status != standin.InProgress {
			r.end(r.runs[i], standin.Cancelled)
		}
	}
}

func (r *regions) launched(started *run) {
	for _, other := range r.runs[:len(r.runs)-1] {
		r.require(other.key != started.key || other.region != started.region, "O4", "launch %s started both %s and %s", started.key, other.id, started.id)
		if started.pipeline == unsafePipeline && other.window == started.window && other.claim != nil && other.claim.admitted {
			r.require(!other.familyLives(), "W4", "%s was rerun as %s while it was still going", other.id, started.id)
		}
	}
	if d := r.datasets.named[started.pipeline]; d != nil {
		if strings.HasPrefix(started.key, "rerun-") { // to orchestration, recovery is one more hand
			d.byHand++
		} else {
			d.dispatched(started.key, func() bool { return started.alive })
		}
		r.spawn(started.id, func(a *actor) { d.buildIn(a, started) })
	} else {
		r.spawn(started.id, func(a *actor) { r.play(a, started) })
	}
}

// schedule starts a run as a trigger would, now and then in the standby.
func (r *regions) schedule(a *actor) {
	a.pause(0, r.Storm)
	parameters := map[string]string{"window": a.name}
	r.play(a, r.add(r.group.pickRegion(a), standin.Run{Pipeline: a.pick(safePipeline, unsafePipeline), Parameters: parameters}))
}

// enter asks the gate as the templates do, and ends the run unless it may go on.
func (r *regions) enter(a *actor, current *run, lockName string) bool {
	current.claim = r.locks.newClaim(gate.Request{
		Region: current.region, Factory: current.region,
		Owner: current.id, Lock: lockName, Pipeline: current.pipeline, Work: current.window, IfBusy: a.pick(lock.Skip, lock.Wait), MaxWaitSeconds: 40,
	})
	current.claim.run = current
	switch current.claim.enter(a) {
	case gate.Run:
		return true
	case gate.Skip:
		r.end(current, standin.Succeeded)
	default:
		r.end(current, standin.Failed)
	}
	return false
}

func (r *regions) play(a *actor, current *run) {
	if !r.enter(a, current, a.pick("", "mutex", "mutex", "pool")) {
		return
	}
	last := current
	a.pause(0, 20*time.Second)
	if current.alive && a.chance(0.4) { // it does not wait for this child
		last = r.add(current.region, standin.Run{Pipeline: safePipeline, ParentID: current.id, Parameters: map[string]string{"window": fmt.Sprint("child of ", current.id)}})
		current.child = last
		a.pause(0, 3*time.Second)
		r.end(current, standin.Succeeded)
		a.pause(0, 30*time.Second)
	}
	if a.chance(0.4) { // it outlasts the storm, and if it is voided only a cancel ends it
		if a.sleep(r.Storm - r.now()); current.claim.isVoid() && !current.claim.family.broken {
			return
		}
	}
	r.end(last, a.pick(standin.Succeeded, standin.Succeeded, standin.Failed))
}
