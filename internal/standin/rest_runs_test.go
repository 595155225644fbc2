package standin_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/standin"
)

func TestBareRunShowsAnyStatus(t *testing.T) {
	for _, b := range []*bench{newFactory(t), newSynapse(t)} {
		parent := b.AddRun(standin.Run{Pipeline: "parent"})
		id := b.AddRun(standin.Run{Pipeline: "load", ParentID: parent})
		b.SetStatus(id, "Pondering")
		run := b.get("/PipelineRuns/" + strings.ToUpper(id)).body
		assert.Subset(t, run, object{"runId": id, "runGroupId": id, "status": "Pondering", "runEnd": nil, "isLatest": true})
		assert.Subset(t, run["invokedBy"], object{"pipelineRunId": parent, "pipelineName": "parent"})

		b.advance(time.Minute)
		b.SetStatus(id, standin.Failed)
		assert.Subset(t, b.get("/pipelineruns/"+id).body, object{"runEnd": "2027-03-01T06:01:00Z", "durationInMs": 60000.0})

		b.Forget(id)
		assert.Equal(t, http.StatusNotFound, b.get("/pipelineruns/"+id).status)
	}
}

func TestCallsNeedTheTokenTheVersionAndTheRightFactory(t *testing.T) {
	assert.Equal(t, http.StatusUnauthorized, newBench(t, standin.Options{Token: "secret"}).get("/pipelines").status)
	b := newFactory(t)
	base := b.server.URL + b.Path()
	assert.Equal(t, "MissingApiVersionParameter", b.follow(base).code())
	assert.Equal(t, "InvalidApiVersionParameter", b.follow(base+"?api-version=2020-12-01").code())
	assert.Equal(t, "ResourceNotFound", b.follow(base+"2/pipelines?api-version=2018-06-01").code())
}

func TestDebugRunsAndPurgedRunsAreUnknown(t *testing.T) {
	b := newFactory(t)
	debug := b.AddRun(standin.Run{Debug: true})
	assert.Equal(t, http.StatusNotFound, b.get("/pipelineruns/"+debug).status)
	assert.Empty(t, b.post("/queryPipelineRuns", window()).column("runId"))

	ended := b.AddRun(standin.Run{Status: standin.Succeeded})
	b.advance(46 * 24 * time.Hour)
	assert.Equal(t, http.StatusNotFound, b.get("/pipelineruns/"+ended).status)
	assert.Len(t, b.Runs(""), 1, "a run that has not ended is kept")
}

func TestCancelReachesDescendantsOnlyIfRecursive(t *testing.T) {
	for recursive, want := range map[bool]string{false: standin.InProgress, true: standin.Cancelled} {
		b := newFactory(t)
		parent := b.AddRun(standin.Run{})
		child := b.AddRun(standin.Run{ParentID: parent, Status: standin.Succeeded})
		b.AddRun(standin.Run{ParentID: child})
		cancel := fmt.Sprintf("/pipelineruns/%s/cancel?isRecursive=%t", parent, recursive)
		assert.Equal(t, http.StatusOK, b.post(cancel, nil).status)
		runs := b.Runs("")
		assert.Equal(t, []string{standin.Cancelled, standin.Succeeded, want}, []string{runs[0].Status, runs[1].Status, runs[2].Status})
		assert.Equal(t, http.StatusBadRequest, b.post(cancel, nil).status)
	}
}

func TestQueryFilters(t *testing.T) {
	b := newFactory(t)
	b.AddRun(standin.Run{ID: "a", Pipeline: "Load", Status: standin.Failed, Start: dawn.Add(-time.Hour)})
	b.AddRun(standin.Run{ID: "b", Pipeline: "Load", GroupID: "a"})
	b.AddRun(standin.Run{ID: "c", Pipeline: "Report", Status: standin.Queued})
	b.AddRun(standin.Run{ID: "quiet", Pipeline: "Load", LastUpdated: dawn.AddDate(0, 0, -2)})
	for want, q := range map[string]object{
		"[a b]":   where("PipelineName", "Equals", "load"),
		"[c]":     where("Status", "NotIn", "Failed", "InProgress"),
		"[b c]":   where("LatestOnly", "Equals", "true"),
		"[a b c]": where("LatestOnly", "Equals", "false"),
		"[a]":     where("RunStart", "In", "2027-03-01T06:00:00+01:00"),
		"[]":      where("RunGroupId", "Equals", "b"),
	} {
		assert.Equal(t, want, fmt.Sprint(b.post("/queryPipelineRuns", q).column("runId")), q)
	}
	for _, q := range []object{
		{},
		where("Parameters", "Equals", "x"),
		where("ActivityName", "Equals", "x"),
		where("Status", "Like", "x"),
		where("Status", "Equals", "Failed", "Queued"),
		where("RunStart", "Equals", "today"),
		window("orderBy", []object{{"orderBy": "RunGroupId", "order": "ASC"}}),
		window("continuationToken", "100"),
	} {
		assert.Equal(t, http.StatusBadRequest, b.post("/queryPipelineRuns", q).status, q)
	}
}

func TestPagesResumeByPositionWhenRunsLeaveTheResult(t *testing.T) {
	b := newFactory(t)
	for i := range 102 {
		b.AddRun(standin.Run{ID: fmt.Sprint(i), Start: dawn.Add(-time.Duration(i) * time.Second)})
	}
	q := with(where("Status", "Equals", "InProgress"), "orderBy", []object{{"orderBy": "RunStart", "order": "DESC"}})
	first := b.post("/queryPipelineRuns", q)
	require.Len(t, first.column("runId"), 100)
	b.SetStatus("5", standin.Succeeded)
	second := b.post("/queryPipelineRuns", with(q, "continuationToken", first.body["continuationToken"]))
	assert.Equal(t, []any{"100", "101"}, second.column("runId"))
	assert.NotContains(t, second.body, "continuationToken")
}

func TestQueriesLagAndNewRunsAreMissing(t *testing.T) {
	b := newFactory(t)
	b.SetQueryLag(time.Minute)
	b.SetNewRunDelay(time.Second)
	id := b.AddRun(standin.Run{})
	assert.Empty(t, b.post("/queryPipelineRuns", window()).column("status"))
	assert.Equal(t, http.StatusNotFound, b.get("/pipelineruns/"+id).status)

	b.advance(time.Minute)
	b.SetStatus(id, standin.Succeeded)
	assert.Equal(t, []any{"InProgress"}, b.post("/queryPipelineRuns", window()).column("status"))
	assert.Equal(t, "Succeeded", b.get("/pipelineruns/" + id).body["status"])

	b.advance(time.Minute)
	assert.Equal(t, []any{"Succeeded"}, b.post("/queryPipelineRuns", window()).column("status"))
}

func TestMonitoringIsThrottledAtAThousandCallsAMinute(t *testing.T) {
	b := newSynapse(t)
	path := "/pipelineruns/" + b.AddRun(standin.Run{})
	for range 1000 {
		require.Equal(t, http.StatusOK, b.get(path).status)
	}
	b.advance(20 * time.Second)
	refused := b.post("/queryPipelineRuns", window())
	assert.Equal(t, "TooManyPipelineRunQueryRequests", refused.code())
	assert.Equal(t, "40", refused.header.Get("Retry-After"))
	b.advance(40 * time.Second)
	assert.Equal(t, http.StatusOK, b.get(path).status)
}

func TestFaultsStrikeMatchingCallsAndAreRecorded(t *testing.T) {
	b := newFactory(t)
	path := "/pipelineruns/" + b.AddRun(standin.Run{})
	b.Inject(standin.Fault{Path: "/cancel", Times: 2, Status: http.StatusServiceUnavailable, RetryAfter: 7 * time.Second})
	b.get(path)
	assert.Equal(t, "7", b.post(path+"/cancel", nil).header.Get("Retry-After"))
	b.post(path+"/cancel", nil)
	assert.Equal(t, standin.InProgress, b.Runs("")[0].Status)

	b.Inject(standin.Fault{AfterEffect: true})
	_, err := b.send(t.Context(), http.MethodPost, b.url(path+"/cancel"), nil)
	require.Error(t, err)
	assert.Equal(t, standin.Cancelled, b.Runs("")[0].Status)

	b.ClearFaults()
	b.get(path)
	var statuses []int
	for _, call := range b.Calls() {
		statuses = append(statuses, call.Status)
	}
	assert.Equal(t, []int{200, 503, 503, 0, 200}, statuses)
}

func TestHangingCallLastsUntilTheCallerGivesUp(t *testing.T) {
	b := newFactory(t)
	id := b.AddRun(standin.Run{})
	b.Inject(standin.Fault{Hang: true, AfterEffect: true})
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		defer giveUp()
		_, _ = b.Wait(ctx, id)
	}()
	_, err := b.send(ctx, http.MethodPost, b.url("/pipelineruns/"+id+"/cancel"), object{})
	assert.ErrorIs(t, err, context.Canceled)
}
