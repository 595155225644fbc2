package app_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

// failed returns a run that was admitted and has failed.
func (w world) failed(fields string) string {
	run := w.admit(fields)
	w.east.SetStatus(run, "Failed")
	return run
}

func (w world) rerun(first string) string {
	return w.east.AddRun(standin.Run{Pipeline: "Load", GroupID: first})
}

func (w world) statusOf(runID string) string {
	for _, run := range w.east.Runs("") {
		if run.ID == runID {
			return run.Status
		}
	}
	return ""
}

func TestEachDecisionIsKeptByRunIdAsLongAsTheRunCanBeRerun(t *testing.T) {
	onEachStore(t, func(w world) {
		holder, waiter, standby := w.admit(nightly), w.east.Begin("Load"), w.central.Begin("Load")
		w.expect("wait busy", waiter, waiting)
		w.expect("skip standby", standby, `"group":"sales","region":"Central US"`)
		assert.EqualValues(w, "wait", w.decisions(waiter)[0].Decision)
		w.east.SetStatus(holder, "Succeeded")
		token := w.expect("run admitted", waiter, waiting).Token
		w.expect("run admitted", waiter, inEast+`,"lock":"other"`)
		w.east.SetStatus(waiter, "Succeeded")

		w.pass(44 * 24 * time.Hour)
		require.Len(w, w.decisions(waiter), 2)
		assert.Equal(w, token, w.decisions(waiter)[0].Token)
		turnedAway := w.decisions(standby)[0]
		assert.Equal(w, "standby centralus central false", fmt.Sprint(turnedAway.Code, " ", turnedAway.Region, " ", turnedAway.Engine, " ", turnedAway.Started))
		w.pass(2 * 24 * time.Hour)
		assert.Empty(w, w.decisions(standby))
	})
}

func TestARerunThatSkipsTheGateIsGivenAFreeLock(t *testing.T) {
	onEachStore(t, func(w world) {
		first := w.failed(nightly)
		for range 2 {
			rerun := w.rerun(first)
			w.sweep()
			assert.Equal(w, []string{rerun}, w.holders())
			assert.Equal(w, first, *w.decisions(rerun)[0].RerunOf)
			w.busy(nightly)
			w.east.SetStatus(rerun, "Failed")
		}
		assert.Len(w, w.events("kind=run.rerun_admitted"), 2)
		assert.Empty(w, w.events("alerts=true"))
	})
}

func TestARerunThatOverlapsRaisesOneAlertAndGetsTheLockLater(t *testing.T) {
	onEachStore(t, func(w world) {
		first := w.failed(waiting)
		holder, rerun := w.admit(nightly), w.rerun(first)
		w.sweep()
		assert.Empty(w, w.events("alerts=true"), "it may yet come to the gate")
		w.sweep()
		w.sweep()
		assert.Contains(w, w.onlyAlert("run.rerun_refused"), "signalbox run cancel '"+rerun+"' --engine 'east'")
		assert.Equal(w, "InProgress", w.statusOf(rerun))
		assert.Empty(w, w.events("kind=lock.queued"))

		w.east.SetStatus(holder, "Succeeded")
		w.sweep()
		assert.Equal(w, []string{rerun}, w.holders())
	})
}

func TestAPipelineCanChooseThatItsStrayRerunsAreCancelled(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	first := w.failed(nightly + `,"onRerun":"cancel"`)
	w.failover(true)
	rerun := w.rerun(first)
	w.east.Inject(standin.Fault{Path: "/cancel", Status: 500})
	w.Clock.Advance(time.Minute)
	require.Error(t, w.server.App.Gate.Follow(t.Context()))
	w.east.ClearFaults()
	w.sweep()
	assert.Equal(t, "Cancelled", w.statusOf(rerun))
	assert.Contains(t, w.onlyAlert("run.rerun_refused"), "standby")
}

func TestARerunFromTheStartIsLeftToAskForItself(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	first := w.failed(nightly + `,"work":"monday","onRerun":"cancel"`)
	holder := w.admit(nightly)
	rerun := w.rerun(first)
	w.pass(5 * time.Second)
	w.expect("wait busy", rerun, waiting)
	w.sweep()
	assert.Empty(t, w.events("alerts=true"))
	assert.Equal(t, "InProgress", w.statusOf(rerun))

	w.east.SetStatus(holder, "Succeeded")
	w.east.SetStatus(rerun, "Failed")
	w.sweep()
	early := w.rerun(first)
	w.sweep()
	assert.Equal(t, "tuesday", w.expect("run admitted", early, nightly+`,"work":"tuesday"`).Checkpoint.Work, "its own word counts")
	assert.Nil(t, w.decisions(early)[0].RerunOf)
}

func TestARerunIsNotBlamedOnAGuess(t *testing.T) {
	const cancelling = `,"onRerun":"cancel"`
	for name, arrange := range map[string]func(w world) (rerun string){
		"it is still on its way to the gate": func(w world) string {
			first := w.failed(nightly + cancelling)
			w.admit(nightly)
			rerun := w.rerun(first)
			w.east.AddRun(standin.Run{Pipeline: "SignalboxGate", ParentID: rerun})
			return rerun
		},
		"it has come to its first gate, and not yet to its second": func(w world) string {
			first := w.admit(inEast + `,"lock":"outer"` + cancelling)
			w.Clock.Advance(time.Minute)
			w.expect("run admitted", first, nightly+cancelling)
			w.east.SetStatus(first, "Failed")
			w.admit(nightly)
			rerun := w.rerun(first)
			w.expect("run admitted", rerun, inEast+`,"lock":"outer"`)
			return rerun
		},
		"its own child has asked before any sweep": func(w world) string {
			rerun := w.rerun(w.failed(nightly + cancelling))
			w.admit(nightly + `,"parent":"` + rerun + `"`)
			assert.Equal(w, rerun, w.holders()[0])
			return rerun
		},
		"the holder cannot be checked": func(w world) string {
			first := w.failed(nightly + cancelling)
			w.east.Inject(standin.Fault{Path: first, Status: 500})
			return w.rerun(first)
		},
	} {
		w := newWorld(t, storetest.Embedded(t))
		rerun := arrange(w)
		w.pass(2 * time.Minute)
		assert.Empty(t, w.events("alerts=true"), name)
		assert.Equal(t, "InProgress", w.statusOf(rerun), name)
	}
}

func TestTheRequestOfAnyEarlierRunInTheGroupIsRepeated(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	neverAsked := w.east.Begin("Load")
	w.east.SetStatus(neverAsked, "Failed")
	asked := w.rerun(neverAsked)
	w.expect("run admitted", asked, nightly)
	w.east.SetStatus(asked, "Failed")
	skipped := w.rerun(neverAsked)
	w.sweep()
	assert.Equal(t, []string{skipped}, w.holders())
}

func TestTheRerunOfAChildSharesWithTheRerunOfItsParent(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	parent := w.admit(nightly)
	child := w.failed(nightly + `,"parent":"` + parent + `"`)
	w.east.SetStatus(parent, "Failed")
	parentAgain := w.rerun(parent)
	w.Clock.Advance(time.Second)
	childAgain := w.rerun(child)
	w.sweep()
	assert.Equal(t, []string{parentAgain, childAgain}, w.holders())
	assert.Empty(t, w.events("alerts=true"))
}

func TestTheRerunOfAnUngatedPipelineIsLookedAtOnce(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	w.rerun(w.east.Begin("Load"))
	w.sweep()
	before := w.east.Count("")
	w.sweep()
	assert.Equal(t, 1, w.east.Count("")-before)
	assert.Empty(t, w.events("kind=run"))
}

func TestARerunSavesCheckpointsOnlyUnderAGrantOfItsOwn(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	first := w.east.Begin("Load")
	token := *w.expect("run admitted", first, nightly+`,"work":"monday"`).Token
	save := func(owner string) bool {
		return apitest.Must[api.SaveReply](w.server.Client, "/checkpoints/save",
			fmt.Sprintf(`{"lock":"nightly","owner":%q,"token":%d,"step":"clean","factory":"sales-east"}`, owner, token)).Saved
	}
	w.east.SetStatus(first, "Failed")
	assert.False(t, save(w.east.Begin("Load")), "it is no rerun")
	holder, rerun := w.admit(nightly), w.rerun(first)
	assert.False(t, save(holder), "it has a token of its own")
	assert.False(t, save(rerun), "another run has the lock")
	w.east.SetStatus(holder, "Succeeded")
	assert.True(t, save(rerun), "no sweep is needed")
}
