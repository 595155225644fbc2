package app_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

func TestARegionAndItsFactoryNameEachOther(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	for _, place := range []string{`"factory":"SALES-east"`, `"region":"East US"`, `"engine":"east"`, `"region":"eastus","factory":"sales-east"`} {
		reply := w.expect("run admitted", w.east.Begin("Load"), `"group":"sales","lock":"pool",`+place)
		assert.Nil(t, reply.ExpiresAt, place)
	}
	for fields, want := range map[string]string{
		`"group":"sales","factory":"sales-eats"`:                      "did you mean 'sales-east'?",
		`"lock":"a","factory":"sales-eats"`:                           "did you mean 'sales-east'?",
		`"lock":"a","engine":"eats"`:                                  "did you mean 'east'?",
		`"group":"sales","engine":"eats"`:                             "did you mean 'east'?",
		`"group":"sales","region":"eastus","factory":"sales-central"`: "wrong_factory",
		`"group":"sales","region":"eastus","factory":"sales-dev"`:     "wrong_factory",
		`"lock":"a","engine":"east","factory":"sales-central"`:        "is not factory",
		`"lock":"a","engine":"east","onRerun":"cancle"`:               "did you mean 'cancel'?",
		`"lock":"a"`: "ttlSeconds is required",
	} {
		assert.Contains(t, w.refused(http.StatusBadRequest, "/gate", `{"owner":"a",`+fields+`}`), want)
	}

	twins := w.serving(strings.Replace(w.config(), "factory: sales-central", "factory: sales-east", 1))
	assert.Contains(t, twins.refused(http.StatusBadRequest, "/gate", `{"owner":"a",`+inEast+`}`), "send region too")

	leases := w.serving("groups: {sales: {regions: [eastus, centralus]}}")
	assert.NotNil(t, leases.expect("run admitted", "a", `"group":"sales","region":"eastus","factory":"sales-east","ttlSeconds":60`).ExpiresAt)
}

func TestTheRunHistoryCheck(t *testing.T) {
	w := newWorld(t, storetest.Embedded(t))
	w.east.Publish("Load")
	own := w.east.Begin("Load")
	w.east.Begin("Other")
	body := fmt.Sprintf(`{"factory":"sales-east","pipeline":"LOAD","owner":%q}`, own)
	running := func() api.RunningReply { return apitest.Must[api.RunningReply](w.server.Client, "/runs/running", body) }
	assert.False(t, running().Running)

	other := w.east.Begin("Load")
	for word, want := range map[string]bool{"Queued": true, "InProgress": true, "Canceling": true, "Hibernating": true, "Failed": false} {
		w.east.SetStatus(other, word)
		w.Clock.Advance(8 * 24 * time.Hour)
		if reply := running(); assert.Equal(t, want, reply.Running, word) && want {
			assert.Equal(t, other, reply.Runs[0].RunID)
		}
	}
	assert.Contains(t, w.refused(http.StatusNotFound, "/runs/running", `{"engine":"east","pipeline":"Laod"}`), "unknown_pipeline")
	w.east.Inject(standin.Fault{Status: http.StatusNotFound})
	assert.Contains(t, w.refused(http.StatusServiceUnavailable, "/runs/running", body), "engine_unavailable")
}

func TestAnOperatorStartsAndCancelsARunOnTheRecord(t *testing.T) {
	onEachStore(t, func(w world) {
		w.central.Publish("Load", "day")
		w.central.Script("Load", "Work", standin.Hang)
		const start = `{"engine":"central","pipeline":"Load","id":"replay-1","parameters":{"day":"monday"}}`
		run := apitest.Must[api.StartReply](w.server.Client, "/runs/start", start).RunID
		assert.Equal(w, run, apitest.Must[api.StartReply](w.serving(w.config()).server.Client, "/runs/start", start).RunID)
		require.Len(w, w.central.Runs("Load"), 1)

		assert.True(w, apitest.Must[api.CancelReply](w.server.Client, "/runs/cancel", `{"engine":"central","runId":"`+run+`","reason":"wrong day"}`).Cancelling)
		ended, err := w.central.Wait(w.Context(), run)
		require.NoError(w, err)
		assert.Equal(w, "Cancelled", ended.Status)
		assert.Contains(w, w.events("owner=" + run)[0].Message, "wrong day")
		assert.Contains(w, w.refused(http.StatusBadRequest, "/runs/start", `{"engine":"central","pipeline":"Load","id":"a","parameters":[]}`), "must be an object")
	})
}

func TestRoundTripsOfARunThatIsFollowed(t *testing.T) {
	w := newWorld(t, storetest.Tables(t))
	w.pass(0)
	var holder string
	assert.Equal(t, 3, w.Proxy.RoundTrips(func() { w.admit(inEast) }), "admitted without a lock")
	assert.Equal(t, 5, w.Proxy.RoundTrips(func() { holder = w.admit(nightly) }), "admitted with a lock")
	assert.Equal(t, 5, w.Proxy.RoundTrips(func() { w.busy(nightly) }), "turned away")
	w.east.SetStatus(holder, "Succeeded")
	assert.Equal(t, 6, w.Proxy.RoundTrips(func() { w.admit(nightly) }), "taking over")
}
