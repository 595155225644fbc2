package app_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

func TestARunKeepsItsLockForAsLongAsItLivesWithoutAHeartbeat(t *testing.T) {
	onEachStore(t, func(w world) {
		run := w.east.Begin("Load")
		reply := w.expect("run admitted", run, nightly+`,"ttlSeconds":60`)
		assert.Nil(w, reply.ExpiresAt)
		assert.Equal(w, "east", *reply.Holders[0].Engine)
		assert.Zero(w, w.east.Count(""), "a free lock needs no word from the factory")

		for _, word := range []string{"InProgress", "Queued", "Canceling", "Hibernating"} {
			w.east.SetStatus(run, word)
			w.pass(5 * time.Hour)
			assert.Contains(w, w.busy(nightly), "is "+word)
		}
		assert.Empty(w, w.events("alerts=true"))
	})
}

func TestTheLockOfARunThatHasEndedGoesToTheNextCaller(t *testing.T) {
	onEachStore(t, func(w world) {
		run := w.admit(nightly + `,"work":"first"`)
		for _, word := range []string{"Succeeded", "Cancelled", "Failed"} {
			w.east.SetStatus(run, word)
			run = w.admit(nightly + `,"work":"after ` + word + `"`)
			assert.Contains(w, w.events("kind=lock.released")[0].Message, "has ended as "+word)
		}
		assert.Empty(w, w.events("kind=lock.skipped"))

		w.east.SetStatus(run, "Succeeded")
		script := apitest.Must[api.AcquireReply](w.server.Client, "/locks/acquire", `{"lock":"nightly","owner":"a script","ttlSeconds":60}`)
		require.True(w, script.Acquired, script.Reason)
		var unfinished []string
		for _, window := range script.Checkpoint.Unfinished {
			unfinished = append(unfinished, window.Work)
		}
		assert.Equal(w, []string{"after Succeeded", "after Cancelled"}, unfinished, "the work of the runs that did not succeed")
	})
}

func TestASweepFreesALockOnceTheRunAndItsChildrenHaveEnded(t *testing.T) {
	onEachStore(t, func(w world) {
		run := w.east.Begin("Load")
		reply := apitest.Must[api.AcquireReply](w.server.Client, "/locks/acquire", fmt.Sprintf(`{"lock":"nightly","owner":%q,"engine":"EAST"}`, run))
		require.True(w, reply.Acquired)
		child := w.east.AddRun(standin.Run{Pipeline: "Child", ParentID: run})
		w.east.SetStatus(run, "Cancelled")
		w.sweep()
		assert.Contains(w, w.busy(nightly), child)

		w.east.SetStatus(child, "Succeeded")
		w.sweep()
		assert.Empty(w, w.holders())
		assert.Contains(w, w.events("kind=lock.released")[0].Message, "Cancelled")
	})
}

func TestAFactoryThatCannotBeReachedKeepsItsLocksAndRaisesOneAlert(t *testing.T) {
	for _, status := range []int{0, 403, 404, 429, 500} {
		w := newWorld(t, storetest.Embedded(t))
		run := w.admit(nightly + `,"ttlSeconds":60`)
		w.east.SetStatus(run, "Succeeded")
		w.east.Inject(standin.Fault{Status: status})
		for range 3 {
			w.pass(time.Hour)
			assert.Contains(t, w.busy(nightly), "could not be checked")
		}
		assert.Contains(t, w.onlyAlert("engine.silent"), "'east'")

		w.east.ClearFaults()
		w.pass(time.Minute)
		assert.Empty(t, w.holders())
		assert.Len(t, w.events("kind=engine.answering"), 1)
	}
}

func TestACallerGetsItsAnswerThoughTheFactoryHangs(t *testing.T) {
	t.Parallel()
	w := newWorld(t, storetest.Embedded(t))
	w.admit(nightly)
	w.east.Inject(standin.Fault{Hang: true})
	assert.Contains(t, w.busy(nightly), "did not answer in time") // past the request's own budget it would be a 503
}

func TestOnlyARunThatTheFactoryNeverKnewHasALease(t *testing.T) {
	onEachStore(t, func(w world) {
		debug := w.east.AddRun(standin.Run{Debug: true})
		w.expect("run admitted", debug, nightly)
		w.pass(12*time.Hour - time.Minute)
		assert.Contains(w, w.busy(nightly), "is not a run that factory 'sales-east' knows")
		w.pass(2 * time.Minute)
		assert.Contains(w, w.onlyAlert("lock.expired"), debug)

		w.expect("run admitted", "not a run id", nightly+`,"ttlSeconds":5`)
		w.Clock.Advance(10 * time.Second)
		w.admit(nightly)
	})
}

func TestARunThatTheFactoryOnceKnewKeepsItsLockUntilItIsBroken(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	run := w.admit(nightly + `,"ttlSeconds":60`)
	w.sweep()
	w.east.Forget(run)
	w.pass(time.Hour)
	w.pass(time.Hour)
	w.busy(nightly)
	assert.Contains(t, w.onlyAlert("run.vanished"), "break the lock")

	apitest.Must[api.BreakReply](w.server.Client, "/locks/break", `{"lock":"nightly","reason":"gone"}`)
	w.pass(5 * time.Hour)
	w.expect("skip broken", run, nightly)
	w.admit(nightly)
}

func TestCancelledWaitersDoNotHoldUpTheQueue(t *testing.T) {
	onEachStore(t, func(w world) {
		runs := []string{w.admit(nightly), w.east.Begin("Load"), w.east.Begin("Load"), w.east.Begin("Load")}
		for _, run := range runs[1:] {
			w.expect("wait busy", run, waiting)
		}
		for _, run := range runs[:3] {
			w.east.SetStatus(run, "Cancelled")
		}
		assert.Contains(w, w.busy(nightly), "is kept for '"+runs[3])
		w.expect("run admitted", runs[3], waiting)
		assert.Len(w, w.events("kind=lock.left_queue"), 2)
	})
}

func TestWaitersThatPollCostTheFactoryLittle(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	holder := w.admit(nightly)
	waiters := make([]string, 30)
	for i := range waiters {
		waiters[i] = w.east.Begin("Load")
		w.expect("wait busy", waiters[i], waiting)
	}
	before := w.east.Count("")
	for range 10 {
		w.Clock.Advance(2 * time.Second)
		for _, run := range waiters {
			w.expect("wait busy", run, waiting)
		}
	}
	assert.Equal(t, 10, w.east.Count("")-before, "only the first in the queue asks")
	w.east.SetStatus(holder, "Failed")
	w.expect("run admitted", waiters[0], waiting)
}

func TestOfManyCallersThroughTwoInstancesOneTakesOverFromAnEndedRun(t *testing.T) {
	onEachStore(t, func(w world) {
		w.east.SetStatus(w.admit(nightly), "Cancelled")
		instances := []world{w, w.serving(w.config())}
		var winners atomic.Int64
		var wg sync.WaitGroup
		for i := range 30 {
			wg.Go(func() {
				reply, err := apitest.Call[api.GateReply](instances[i%2].server.Client, "/gate", fmt.Sprintf(`{"owner":%q,%s}`, w.east.Begin("Load"), nightly))
				if assert.NoError(w, err) && reply.Decision == "run" {
					winners.Add(1)
				}
			})
		}
		wg.Wait()
		assert.EqualValues(w, 1, winners.Load())
	})
}

func TestASemaphoreFindsTheOneHolderThatHasEnded(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	const pool = inEast + `,"lock":"pool"`
	var last string
	for range 20 {
		last = w.admit(pool)
	}
	w.east.SetStatus(last, "Succeeded")
	w.admit(pool)
	w.busy(pool)
	assert.Equal(t, 4, w.east.Count(""), "two listings for each caller")
}

func TestADrainWaitsForRunsAndNoLonger(t *testing.T) {
	for _, fields := range []string{nightly, inEast} {
		onEachStore(t, func(w world) {
			ended, going := w.admit(inEast+`,"lock":"other"`), w.admit(fields+`,"ttlSeconds":1`)
			w.east.SetStatus(ended, "Succeeded")
			assert.Equal(w, "draining", w.failover(false).State)
			w.pass(30 * time.Minute)
			assert.Equal(w, "eastus", w.primary())

			w.east.SetStatus(going, "Cancelled")
			w.Clock.Advance(10 * time.Second)
			require.NoError(w, w.server.App.Tick(w.Context()))
			assert.Equal(w, "centralus", w.primary())
			assert.Empty(w, apitest.Must[api.RunsReply](w.server.Client, "/witness/sales/runs", "").Runs)
		})
	}
}

func TestADrainLetsInTheChildrenOfAdmittedRunsThoughTheyNameNoParent(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	ungated := w.east.AddRun(standin.Run{ParentID: w.admit(nightly)})
	w.failover(false)
	w.expect("run admitted", w.east.AddRun(standin.Run{ParentID: ungated}), inEast+`,"lock":"its own"`)
	w.expect("skip draining", w.east.AddRun(standin.Run{ParentID: w.east.Begin("Other")}), inEast)
}

func TestAFailoverWithOnlyEndedRunsFinishesInOneCall(t *testing.T) {
	onEachStore(t, func(w world) {
		w.east.SetStatus(w.admit(nightly), "Succeeded")
		w.east.SetStatus(w.admit(inEast), "Failed")
		assert.Equal(w, "centralus", w.failover(false).Primary)
	})
}

func TestAnAdmissionWithoutALockFollowsItsRunToo(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	admitted := func() int {
		return len(apitest.Must[api.RunsReply](w.server.Client, "/witness/sales/runs?state=admitted", "").Runs)
	}
	ending, vanishing := w.admit(inEast+`,"ttlSeconds":1`), w.admit(inEast+`,"ttlSeconds":1`)
	w.expect("run admitted", "a debug run", inEast+`,"ttlSeconds":45`)
	w.sweep()
	assert.Equal(t, 3, admitted())
	w.east.SetStatus(ending, "Succeeded")
	w.east.Forget(vanishing)
	w.sweep()
	w.sweep()
	assert.Equal(t, 1, admitted())
	assert.Contains(t, w.onlyAlert("run.vanished"), vanishing)
	assert.True(t, apitest.Must[api.DoneReply](w.server.Client, "/gate/done", `{"group":"sales","owner":"`+vanishing+`"}`).Done)
	assert.Zero(t, admitted())
}

func TestAForcedFailoverNeedsNothingFromTheLostFactory(t *testing.T) {
	onEachStore(t, func(w world) {
		locked, unlocked := w.admit(nightly+`,"ttlSeconds":1`), w.admit(inEast+`,"ttlSeconds":1`)
		w.Clock.Advance(time.Hour)
		w.east.Inject(standin.Fault{Hang: true})
		w.failover(true)
		w.expect("run admitted", w.central.Begin("Load"), `"group":"sales","factory":"Sales-Central","lock":"nightly"`)
		assert.Zero(w, w.east.Count(""))

		w.east.ClearFaults()
		w.east.SetStatus(unlocked, "Succeeded")
		w.sweep()
		var voided []string
		for _, run := range apitest.Must[api.RunsReply](w.server.Client, "/witness/sales/runs?state=voided", "").Runs {
			voided = append(voided, run.Owner)
		}
		assert.ElementsMatch(w, []string{locked, unlocked}, voided)
	})
}

func TestAGrantOutlivesTheRenamingOrRemovalOfItsEngine(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	w.east.SetStatus(w.admit(nightly+`,"ttlSeconds":1`), "Succeeded")

	without := w.serving("groups: {sales: {regions: [eastus, centralus]}}")
	without.pass(time.Hour)
	without.pass(time.Hour)
	assert.Len(t, without.holders(), 1)
	assert.Contains(t, without.onlyAlert("engine.silent"), "no longer in the configuration")

	renamed := w.serving(strings.NewReplacer("  east:", "  adf:", "engine: east", "engine: adf").Replace(w.config()))
	renamed.sweep()
	assert.Empty(t, renamed.holders())
}

func TestInstancesShareOneSweepAndOneRetryAfter(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	other := w.serving(w.config())
	w.sweep()
	other.pass(time.Second)
	assert.Equal(t, 1, w.east.Count(""))

	w.east.Inject(standin.Fault{Times: 1, Status: http.StatusTooManyRequests, RetryAfter: 2 * time.Minute})
	w.sweep()
	other.pass(time.Minute)
	assert.Equal(t, 2, w.east.Count(""))
	other.pass(2 * time.Minute)
	assert.Equal(t, 3, w.east.Count(""))
}

func TestASweepOfAThousandLocksStaysFarInsideTheQueryLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, storetest.Tables(t))
	runs := make([]string, 1000)
	var wg sync.WaitGroup
	for first := range 10 {
		wg.Go(func() {
			for i := first; i < len(runs); i += 10 {
				runs[i] = w.east.Begin("Load")
				_, err := apitest.Call[api.AcquireReply](w.server.Client, "/locks/acquire", fmt.Sprintf(`{"lock":"table-%d","owner":%q,"engine":"east"}`, i, runs[i]))
				assert.NoError(t, err)
			}
		})
	}
	wg.Wait()
	sweep := func() (queries, roundTrips int) {
		w.Clock.Advance(time.Minute)
		queries = -w.east.Count("")
		roundTrips = w.Proxy.RoundTrips(func() { require.NoError(t, w.server.App.Gate.Follow(t.Context())) })
		return queries + w.east.Count(""), roundTrips
	}

	queries, _ := sweep() // which also notes that the factory knows each run
	assert.Equal(t, 10, queries)
	queries, roundTrips := sweep()
	assert.Equal(t, 10, queries)
	assert.LessOrEqual(t, roundTrips, 40)

	for _, run := range runs[1:] {
		w.east.SetStatus(run, "Succeeded")
	}
	queries, _ = sweep()
	assert.Equal(t, 12, queries)
	assert.Len(t, apitest.Must[api.LocksReply](w.server.Client, "/locks?inUse=true", "").Locks, 1)
}
