package app_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

func TestAClockThatIsAheadFreesNoLockBeforeQueriesShowTheChildren(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	w.server.App.DB.Clock = func() time.Time { return w.Clock.Now().Add(10 * time.Minute) }
	w.east.SetQueryLag(2 * time.Minute)
	parent := w.admit(nightly)
	w.east.AddRun(standin.Run{Pipeline: "Child", ParentID: parent})
	w.east.SetStatus(parent, standin.Succeeded)
	assert.Contains(t, w.busy(nightly), "cannot yet show whether its children have")
}

// skipAndRun has the gate give both answers to the refresh that is going.
func (w world) skipAndRun() (runID string) {
	holder, runID := w.admit(nightly), w.only(w.east, "Clean").ID
	w.expect("skip busy", runID, nightly)
	w.east.SetStatus(holder, standin.Succeeded)
	w.expect("run admitted", runID, nightly)
	return runID
}

func TestARunThatWasToldBothToSkipAndToRunIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	for _, c := range []struct {
		job     string
		ending  standin.Outcome
		history []string
	}{
		{"engine: east", standin.Succeed, []string{"unknown 1"}},
		{"engine: east", standin.Fail, []string{"failed 1"}},
		{"engine: east, rerunSafe: true", standin.Succeed, []string{"running 1", "turned_away 1"}},
	} {
		w := newWorld(t, storetest.Embedded(t)).refreshing(c.job, "retry: {attempts: 1}")
		w.change()
		run := w.skipAndRun()
		w.end(w.east, c.ending)
		w.sweep()
		w.pass(2 * time.Minute)
		assert.Equal(t, c.history, w.history())
		assert.True(t, w.decisions(run)[0].Skipped)
		assert.Empty(t, w.east.Runs("Report"))
	}
}

func TestARunThatSucceededWhileNoTimerRanCountsThoughItsTimeoutHasPassed(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t)).refreshing("engine: east, rerunSafe: true", "timeout: 1h")
	w.change()
	w.Clock.Advance(2 * time.Hour)
	w.end(w.east, standin.Succeed)
	w.east.SetQueryLag(2 * time.Minute)
	w.east.Inject(standin.Fault{Path: "/pipelines/", Status: http.StatusInternalServerError}) // so the poll cannot yet confirm its end
	w.sweep()
	w.east.ClearFaults()
	w.sweep()
	assert.Equal(t, []string{"succeeded 1"}, w.history())
}

func TestARefreshFollowsItsGroupThroughARenaming(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t)).refreshing("group: sales", "")
	w.change()
	w = w.serving(strings.NewReplacer("sales:", "retail:", "group: sales", "group: retail").Replace(w.config()))
	apitest.Must[api.WitnessReply](w.server.Client, "/witness/retail/settle", `{"renamedFrom":"sales","reason":"test"}`)
	apitest.Must[api.WitnessReply](w.server.Client, "/witness/retail/failover", `{"to":"centralus","expectEpoch":1,"reason":"test","force":true}`)
	w.end(w.east, standin.Succeed)
	w.sweep()
	assert.Contains(t, w.history(), "voided 1")
	assert.Empty(t, w.east.Runs("Report"))
}

func TestADrainDoesNotWaitForAnEndedRunWhoseOutcomeIsUnknown(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t)).refreshing("group: sales", "")
	w.change()
	w.skipAndRun()
	w.end(w.east, standin.Succeed)
	w.failover(false)
	w.sweep()
	w.sweep()
	assert.Equal(t, "centralus", w.primary())
	assert.Equal(t, []string{"unknown 1"}, w.history())
	assert.Empty(t, w.central.Runs("Clean"))
}

// edited returns an instance that has taken over with another table for the job, and has started it.
func (w world) edited() world {
	w = w.serving(strings.Replace(w.config(), "table: old", "table: new", 1))
	w.sweep()
	return w
}

func TestARollbackRedoesARunThatWasToldBothToSkipAndToRun(t *testing.T) {
	old := newWorld(t, storetest.Embedded(t)).refreshing("engine: east, rerunSafe: true, parameters: {table: old}", "")
	w := old.edited()
	w.skipAndRun()
	w.end(w.east, standin.Succeed)
	w.sweep()
	w = w.serving(old.config())
	w.sweep()
	w.pass(2 * time.Minute)
	assert.Equal(t, "old", w.only(w.east, "Clean").Parameters["table"])
}

func TestARunByHandOfTheOldJobDoesNotCountForTheEditedOne(t *testing.T) {
	old := newWorld(t, storetest.Tables(t)).refreshing("engine: east, parameters: {table: old}", "")
	w := old.edited()
	edited := w.only(w.east, "Clean").ID
	byHand := w.east.AddRun(standin.Run{Pipeline: "Clean", Parameters: map[string]string{"table": "old"}})
	old.expect("run admitted", byHand, nightly+`,"pipeline":"Clean"`)
	w.east.SetStatus(edited, standin.Failed)
	w.east.SetStatus(byHand, standin.Succeeded)
	w.sweep()
	w.pass(2 * time.Minute)
	assert.Equal(t, "new", w.only(w.east, "Clean").Parameters["table"])
}
