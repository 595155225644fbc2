package simulation_test

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/signalbox-hq/signalbox/functions"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
)

func newWorld(seed uint64, trace io.Writer) *world {
	w := &world{scenario: newScenario(seed), began: time.Now(), trace: trace, repeats: map[uint64]uint64{}, counts: map[string]int{}}
	w.table = &table{world: w, partitions: map[string][]store.Row{}}
	w.fleet = &fleet{world: w}
	w.regions = &regions{world: w, lost: map[string]bool{}, factories: map[string]*standin.Factory{}, lastFailedProbe: map[string]time.Duration{}}
	w.group = &group{world: w}
	w.locks = &locks{world: w, byOwner: map[string]*claim{}, highest: map[string]int64{}, grants: map[lock.Proof]*family{}}
	w.datasets = &datasets{world: w, named: map[string]*dataset{}}
	w.messages = &messages{world: w, queues: map[string]*queue{}, fates: map[string]*fate{}}
	return w
}

// tell sets up a system, puts it through a storm, and then gives it peace in which to settle.
func (w *world) tell() {
	w.Lock()
	w.note("%+v\n%s", *w.scenario, w.first.text)
	w.setUp()
	w.storm()
	w.settle()
	w.counts["seeds"]++

	for i := range w.fleet.slots {
		w.fleet.stop(i)
	}
	w.Unlock()
	w.actors.Wait()
	for i := range w.fleet.slots { // a late call may have started another
		w.fleet.stop(i)
	}
	for _, f := range w.regions.factories {
		f.Close()
	}
	time.Sleep(time.Hour) // a bubble must outlast the product's own goroutines
}

func (w *world) setUp() {
	for range w.Instances {
		w.fleet.slots = append(w.fleet.slots, slot{edition: w.first})
	}
	if w.hasFactories() {
		w.regions.openFactories()
	}
	if w.Bus != "" {
		w.messages.open()
	}
	p := w.fleet.at(0)
	if w.Graph != nil {
		w.datasets.open(p)
	}
	p.tick()
}

func (w *world) storm() {
	several := func(n int, name string, act func(*actor)) {
		for i := range n {
			w.spawn(fmt.Sprint(name, "-", i), act)
		}
	}
	once := func(wanted bool, name string, act func(*actor)) {
		if wanted {
			w.spawn(name, act)
		}
	}
	w.faults = w.Faults
	once(true, "host 0", func(a *actor) { w.fleet.host(a, 0) })
	once(w.Serve || w.Deployments != nil || w.seed%2 == 0, "host 1", func(a *actor) { w.fleet.host(a, 1) })
	once(w.Deployments != nil, "deployment", w.fleet.deploy)
	once(w.Deployments != nil && w.hasGroup() && w.Deployments[0].group != w.first.group, "renaming", w.group.settleRename)
	once(w.Leases+w.Runs > 0 && w.seed%3 == 0, "breaker", w.locks.breakOne)
	once(w.Restless, "restless", w.datasets.neverRest)
	several(w.Leases, "lease", w.locks.lease)
	several(w.Runs, "window", w.regions.schedule)
	several(w.Failovers, "failover", w.group.failover)
	several(w.Changes, "change", w.datasets.change)
	several(w.ByHand, "person", w.datasets.runByHand)
	several(w.Meddlers, "meddler", w.datasets.meddle)
	several(w.Messages, "message", w.messages.send)
	several(w.Outages, "outage", func(a *actor) {
		a.pause(0, w.Storm)
		w.regions.lose(a, a.pick(regionNames...))
	})
	w.sleep(w.Storm - w.now())
	w.note("the storm is over")
	w.faults, w.calm = faults{}, true
}

// settle ticks ever more seldom, since some waits are long and an idle tick shows nothing.
func (w *world) settle() {
	const patience = 3 * time.Hour
	for w.broken == nil {
		p := w.fleet.at(0)
		p.tick()
		promise, why := "liveness", "a caller is still waiting"
		if w.busy == 0 {
			promise, why = w.unsettled(p)
		}
		if promise == "" && w.busy == 0 {
			w.datasets.audit(p)
			return
		}
		if w.now() > patience {
			w.require(false, promise, "long after the storm, %s", why)
		}
		w.sleep(max(functions.TickEvery, (w.now()-w.Storm)/2))
	}
}

func (w *world) unsettled(p *instance) (promise, why string) {
	for _, part := range []func(*instance) (string, string){w.regions.unsettled, w.messages.unsettled, w.datasets.unsettled, w.group.unsettled, w.locks.unsettled} {
		if promise, why = part(p); promise != "" {
			w.note("not at rest: %s", why)
			break
		}
	}
	return promise, why
}

// ask is a call to an instance while there are no faults, which must be answered.
func (p *instance) ask[T any](do func(context.Context) (T, error)) (value T) {
	var err error
	p.outside(func() { value, err = do(p.life) })
	p.require(err == nil, "liveness", "with no faults, a call failed: %v", err)
	return value
}
