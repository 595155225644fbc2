package recovery_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/gate"
	"github.com/signalbox-hq/signalbox/internal/recovery"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

func TestASafeRunIsRepeatedAtOnceAndAnotherOnlyOnceItsEndIsConfirmed(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		w := newWorld(t, f, settings{recovery: "rerunSafe: [load]"})
		safe, unsafe := w.admit("Load", "monday"), w.admit("Report", "tuesday")
		w.loseEast()
		w.pass(time.Minute)
		assert.Equal(t, []string{"monday"}, w.days("Load"))
		assert.Empty(t, w.days("Report"))
		w.expect(recovery.Incomplete)
		assert.Contains(t, w.alerts("recovery")[0], "it may still be writing, and is not rerunSafe; to run it again: signalbox recovery rerun sales --run "+unsafe)
		windows := w.report().Windows
		require.Len(t, windows, 2)
		assert.Equal(t, []string{"partial tuesday", "duplicate monday"}, []string{string(windows[0].Risk) + " " + windows[0].Work, string(windows[1].Risk) + " " + windows[1].Work})

		w.east.ClearFaults()
		w.pass(30 * time.Second)
		for _, id := range []string{safe, unsafe} {
			assert.Equal(t, 1, w.east.Count(id+"/cancel"))
			w.east.SetStatus(id, "Cancelled")
		}
		w.pass(30 * time.Second)
		assert.Equal(t, []string{"tuesday"}, w.days("Report"))
		w.finish("Load", standin.Succeed)
		w.finish("Report", standin.Succeed)
		w.pass(30 * time.Second)
		w.expect(recovery.Complete)
		assert.Len(t, w.alerts("recovery"), 2, "incomplete, and complete")
	})
}

func TestOneCommandRerunsTheRestWithTheirParametersAndOnlyOnce(t *testing.T) {
	w := embedded(t, settings{})
	w.pass(10 * time.Second)
	first := w.admit("Load", "monday")
	w.admit("Report", "tuesday")
	w.east.Inject(standin.Fault{})
	w.failover("centralus", true)
	w.pass(20 * time.Second)
	w.order("rerun", "")
	w.order("rerun", "")
	w.order("rerun", `"run":"`+first+`",`)
	assert.Equal(t, []string{"monday", "tuesday"}, append(w.days("Load"), w.days("Report")...))

	w.finish("Load", standin.Fail)
	w.finish("Report", standin.Succeed)
	w.pass(5 * time.Minute)
	assert.Regexp(t, "^held .*has ended as Failed.*recovery rerun", w.step("rerun"))
	w.order("rerun", `"run":"`+first+`","parameters":{"day":"sunday"},`)
	assert.Equal(t, []string{"monday", "sunday"}, w.days("Load"))
}

func TestARunIsNotRepeatedWithParametersThatAreNotKnown(t *testing.T) {
	w := embedded(t, settings{recovery: "rerunSafe: [Load, Report]"})
	secret := w.admit("Load", "**********")
	w.pass(10 * time.Second)
	w.east.Inject(standin.Fault{})
	unseen := w.admit("Report", "monday")
	w.failover("centralus", true)
	w.pass(10 * time.Second)
	w.order("rerun", "")
	assert.Empty(t, w.central.Runs(""))
	assert.Contains(t, w.step("rerun"), "parameter 'day' is secure")
	assert.Contains(t, w.step("rerun"), "its parameters are not known")
	assert.True(t, w.report().Runs[0].NeedsParameters)
	assert.Contains(t, w.server.Do(http.MethodPost, "/recovery/sales/rerun", `{"run":"`+secret+`","parameters":{"DAY":"hush"},"reason":"a"}`).Body, "an order is stored")
	w.order("rerun", `"run":"`+secret+`","defaults":true,`)
	w.order("rerun", `"run":"`+unseen+`","parameters":{"day":"given"},`)
	assert.Equal(t, []string{"", "given"}, append(w.days("Load"), w.days("Report")...))
}

func TestARunThatHadJustJoinedAQueueIsRepeatedWithItsParameters(t *testing.T) {
	w := embedded(t, settings{recovery: "rerunSafe: [Load]"})
	w.server.Do(http.MethodPost, "/locks/acquire", `{"lock":"Load","owner":"other","ttlSeconds":5}`)
	id := w.east.AddRun(standin.Run{Pipeline: "Load", Parameters: map[string]string{"day": "monday"}})
	assert.Contains(t, w.server.Do(http.MethodPost, "/gate", `{"group":"sales","factory":"east","pipeline":"Load","lock":"Load","ifBusy":"wait","owner":"`+id+`"}`).Body, `"wait"`)
	w.east.Inject(standin.Fault{})
	w.failover("centralus", true)
	w.pass(20 * time.Second)
	assert.Equal(t, []string{"monday"}, w.days("Load"))
}

func TestWorkThatNeedsNoRerunGetsNone(t *testing.T) {
	w := embedded(t, settings{})
	succeeded, redone := w.admit("Load", "monday"), w.admit("Report", "monday")
	child := standin.Run{Pipeline: "Child", ParentID: redone}
	child.ID = w.east.AddRun(child)
	w.ask(w.east, child)
	w.loseEast()
	w.complete("Report", "monday")
	w.east.SetStatus(succeeded, "Succeeded")
	w.east.SetStatus(redone, "Failed")
	w.east.SetStatus(child.ID, "Failed")
	w.east.ClearFaults()
	w.pass(time.Minute)
	w.expect(recovery.Complete)
	var details []string
	for _, run := range w.report().Runs {
		details = append(details, run.Detail)
	}
	assert.ElementsMatch(t, []string{"it went on to succeed in eastus", "its work 'monday' has been completed", "run " + redone + " started it, and stands for it"}, details)
	assert.Zero(t, w.central.Count("createRun"))
}

func TestARegionThatReturnsDaysLaterHasItsRunsCancelledButNotRepeated(t *testing.T) {
	w := embedded(t, settings{})
	id := w.admit("Load", "monday")
	w.loseEast()
	w.jump(48 * time.Hour)
	w.east.ClearFaults()
	w.pass(20 * time.Second)
	assert.Equal(t, 1, w.east.Count("/cancel"))
	w.east.SetStatus(id, "Cancelled")
	w.pass(time.Minute)
	assert.Contains(t, w.step("rerun"), "longer ago than rerunWithin")
	w.order("dismiss", `"run":"`+id+`",`)
	w.expect(recovery.Complete)
	assert.Empty(t, w.days("Load"))
}

func TestRunsThatADrainTurnedAwayAreRepeatedInOrderAndAgainIfTheLockIsBusy(t *testing.T) {
	w := embedded(t, settings{recovery: "rerunSafe: [Load]"})
	holder := w.admit("Report", "sunday")
	w.failover("centralus", false)
	for _, day := range []string{"monday", "tuesday"} {
		run := standin.Run{Pipeline: "Load", Parameters: map[string]string{"day": day}}
		run.ID = w.east.AddRun(run)
		assert.Equal(t, gate.CodeDraining, w.ask(w.east, run).Code)
		w.pass(10 * time.Second)
	}
	w.east.SetStatus(holder, "Succeeded")
	w.pass(30 * time.Second)
	require.Equal(t, []string{"monday"}, w.days("Load"))

	other := standin.Run{ID: w.central.Begin("Other"), Pipeline: "Load"}
	w.ask(w.central, other)
	assert.Equal(t, gate.Skip, w.ask(w.central, w.central.Runs("Load")[0]).Decision)
	w.finish("Load", standin.Fail)
	for range 2 {
		w.pass(time.Minute)
		w.finish("Load", standin.Succeed)
	}
	w.pass(20 * time.Second)
	assert.Equal(t, []string{"monday", "monday", "tuesday"}, w.days("Load"))
	w.expect(recovery.Complete)
	assert.Empty(t, w.report().Windows, "none of them had written")
}

func TestARefreshIsRepeatedOnceAndByOrchestration(t *testing.T) {
	for safe, runs := range map[bool]int{true: 1, false: 0} {
		w := embedded(t, settings{more: fmt.Sprintf("datasets: {clean: {job: {group: sales, name: Load, rerunSafe: %t}}}", safe)})
		apitest.Must[api.Explanation](w.server.Client, "/datasets/refresh", `{"dataset":"clean"}`)
		w.server.App.Datasets.Wait()
		refresh := w.east.Runs("Load")[0]
		w.ask(w.east, refresh)
		w.loseEast()
		w.pass(time.Minute)
		assert.Len(t, w.central.Runs("Load"), runs)
		w.order("rerun", "")
		w.pass(time.Minute)
		assert.Len(t, w.central.Runs("Load"), 1)
		w.expect(recovery.Awaiting)

		w.east.ClearFaults()
		w.pass(20 * time.Second)
		ended, err := w.east.Wait(t.Context(), refresh.ID)
		require.NoError(t, err)
		assert.Equal(t, "Cancelled", ended.Status)
	}
}

func TestALaterPlanTakesUpTheRunsThatAnEarlierOneLeft(t *testing.T) {
	w := embedded(t, settings{recovery: "rerunSafe: [Load]"})
	first := w.admit("Load", "monday")
	w.loseEast()
	w.ask(w.central, w.central.Runs("Load")[0])
	w.east.ClearFaults()
	w.failover("eastus", true)
	w.pass(time.Minute)
	assert.Positive(t, w.east.Count(first+"/cancel"))
	assert.Positive(t, w.central.Count("/cancel"))
	assert.Equal(t, 1, w.east.Count("createRun"), "one rerun stands for both")
}

func TestTheStandbysJobRunsOnceAndIsRetriedUntilAPersonIsNeeded(t *testing.T) {
	w := embedded(t, settings{central: "job: {name: Report, parameters: {day: takeover}}"})
	w.schedule("A")
	w.loseEast()
	assert.Equal(t, "pending It follows step job.", w.step("start-triggers"))
	for range 3 {
		w.finish("Report", standin.Fail)
		w.pass(2 * time.Minute)
	}
	assert.Regexp(t, "^held Job 'Report': run .* has ended as Failed.* signalbox recovery retry sales$", w.step("job"))
	assert.Len(t, w.days("Report"), 3)
	assert.True(t, w.central.TriggerStarted("A"), "its failure holds up nothing")
	w.order("retry", "")
	assert.Equal(t, "takeover", w.finish("Report", standin.Succeed).Parameters["day"])
	w.pass(20 * time.Second)
	w.expect(recovery.Awaiting)
}

func TestOrdersThatNameNothingAreRefused(t *testing.T) {
	w := embedded(t, settings{})
	refused := func(status int, verb, body, want string) {
		reply := w.server.Do(http.MethodPost, "/recovery/sales/"+verb, body)
		assert.Equal(t, status, reply.Status)
		assert.Contains(t, reply.Body, want)
	}
	refused(http.StatusConflict, "retry", "{}", "has not failed over")
	w.loseEast()
	refused(http.StatusBadRequest, "rerun", "{}", "reason is required")
	refused(http.StatusBadRequest, "rerun", `{"reason":"a","parameters":{}}`, "send run too")
	refused(http.StatusNotFound, "rerun", `{"reason":"a","run":"b"}`, "not among those")
	refused(http.StatusNotFound, "approve", `{"reason":"a","trigger":"b"}`, "not held up by")
	refused(http.StatusNotFound, "dismiss", `{"reason":"a","step":"reruns"}`, "did you mean 'rerun'")
	refused(http.StatusBadRequest, "dismiss", `{"reason":"a"}`, "exactly one")
}

func TestARerunThatCouldNotStartOrHasFailedIsDroppedOnceItsWorkIsComplete(t *testing.T) {
	for _, starts := range []bool{false, true} {
		w := embedded(t, settings{recovery: "rerunSafe: [Load]"})
		w.admit("Load", "monday")
		if !starts {
			w.central.Inject(standin.Fault{Path: "createRun", Status: http.StatusForbidden})
		}
		if w.loseEast(); starts {
			w.finish("Load", standin.Fail)
		}
		w.pass(time.Minute)
		w.expect(recovery.Incomplete)
		assert.Equal(t, starts, w.report().Windows[0].Risk == recovery.Duplicate)
		w.complete("Load", "monday")
		w.pass(2 * time.Minute)
		w.expect(recovery.Awaiting)
	}
}

func TestAChildThatItsParentDidNotWaitForIsRepeatedAlone(t *testing.T) {
	w := embedded(t, settings{})
	child := standin.Run{Pipeline: "Report", ParentID: w.admit("Load", "monday"), Parameters: map[string]string{"day": "monday"}}
	child.ID = w.east.AddRun(child)
	w.ask(w.east, child)
	w.loseEast()
	w.east.SetStatus(child.ParentID, "Succeeded")
	w.east.SetStatus(child.ID, "Cancelled")
	w.east.ClearFaults()
	w.pass(time.Minute)
	assert.Equal(t, []string{"monday"}, w.days("Report"))
	assert.Empty(t, w.days("Load"))
}

func TestARerunThatASecondLossStrandsBeforeTheGateIsStartedAgain(t *testing.T) {
	w := embedded(t, settings{recovery: "rerunSafe: [Load]"})
	w.admit("Load", "monday")
	w.loseEast()
	w.east.ClearFaults()
	w.central.Inject(standin.Fault{})
	w.failover("eastus", true)
	w.pass(30 * time.Second)
	assert.Equal(t, 1, w.east.Count("createRun"))
}

func TestAnOrderDuringAPassRepeatsNoStepThatThenEnds(t *testing.T) {
	var w world
	var calls atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		_, err := apitest.Call[api.RecoveryReply](w.server.Client, "/recovery/sales/retry", "{}")
		assert.NoError(t, err)
	}))
	defer hook.Close()
	w = embedded(t, settings{}).edited("engines: {", "engines: {hook: {type: webhook, url: "+hook.URL+"}, ", "[central], ", "[central], job: {engine: hook}")
	w.loseEast()
	w.pass(time.Minute)
	assert.Regexp(t, "^done", w.step("job"))
	assert.EqualValues(t, 1, calls.Load())
}
