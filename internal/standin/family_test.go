package standin_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/standin"
)

func TestChildGetsTypedParametersAndReturnsAValue(t *testing.T) {
	b := newFactory(t)
	require.NoError(t, b.SetGlobalParameter("region", "east"))
	b.put(declaring(definition("child", activity("Return", "SetVariable", object{
		"variableName": "pipelineReturnValue", "setSystemVariable": true, "value": []object{
			{"key": "got", "value": object{"type": "Expression", "content": "@pipeline().parameters"}},
			{"key": "caller", "value": object{"type": "Expression", "content": "@pipeline().TriggeredByPipelineName"}},
			{"key": "list", "value": object{"type": "Array", "content": []object{{"type": "Boolean", "content": true}, {"type": "Null"}}}},
		},
	})), "parameters", "count", "int", "options", "object", "text", "string"))
	run := b.run(definition("parent",
		execute("child", object{"count": "7", "text": "@@literal", "options": object{"in": object{"type": "Expression", "value": "@pipeline().globalParameters.region"}}}),
		echo("Echo", "@activity('Call').output.pipelineReturnValue", after("Call", "Succeeded")),
	))
	assert.Equal(t, object{
		"got": object{"count": 7.0, "text": "@literal", "options": object{"in": "east"}}, "caller": "parent", "list": []any{true, nil},
	}, b.echoed(run.ID))
	child := b.Runs("child")[0]
	assert.Equal(t, run.ID, child.ParentID)
	assert.Subset(t, b.Activities(run.ID)[0].Output, object{"pipelineRunId": child.ID})
}

func TestChildFailsItsCaller(t *testing.T) {
	b := newFactory(t)
	b.put(declaring(definition("child", activity("Stop", "Fail", object{"message": "busy", "errorCode": "LockBusy"})), "parameters", "count", "int"))
	call := b.last(b.run(definition("parent", execute("child", nil))).ID)
	assert.Equal(t, "LockBusy", call.ErrorCode)
	assert.Equal(t, "Operation on target Stop failed: busy", call.Message)

	assert.Contains(t, b.run(definition("parent", execute("child", object{"other": 1}))).Message, "'other' is not declared")
	assert.Contains(t, b.run(definition("parent", execute("child", object{"count": "many"}))).Message, "cannot be used as int")
	assert.Contains(t, b.run(definition("parent", execute("gone", nil))).Message, "no pipeline gone")

	unwaited := activity("Call", "ExecutePipeline", object{"pipeline": object{"referenceName": "child"}})
	assert.Equal(t, standin.Succeeded, b.run(definition("parent", unwaited)).Status)
}

func TestCancelledRunExecutesNothingMore(t *testing.T) {
	for recursive, want := range map[bool]string{false: standin.Succeeded, true: standin.Cancelled} {
		b := newFactory(t)
		b.put(definition("child", work("Work")))
		b.put(definition("parent", execute("child", nil), work("Release", after("Call", "Completed", "Skipped"))))
		b.Script("child", "Work", standin.Hang)
		id := b.start("parent", nil)
		b.reach(id, "Call")
		child := b.Runs("child")[0].ID
		b.reach(child, "Work")

		require.NoError(t, b.Cancel(id, recursive))
		assert.Equal(t, standin.Cancelled, b.wait(id).Status)
		assert.Equal(t, []string{"Call"}, b.executed(id))
		assert.Equal(t, recursive, b.Finish(child, "Work", standin.Succeed) != nil)
		assert.Equal(t, want, b.wait(child).Status)
	}
}

func TestRerunFromFailureSparesWhatSucceededInParentAndChild(t *testing.T) {
	b := newFactory(t)
	b.put(definition("child", work("Acquire"), work("Load", after("Acquire", "Succeeded"))))
	require.NoError(t, b.ScriptBehaviour("parent", "Look", standin.Behaviour{Output: object{"n": "first"}}))
	b.Script("child", "Load", standin.Fail)
	first := b.run(declaring(definition("parent",
		work("Look"), set("Set", "v", "@activity('Look').output.n", after("Look", "Succeeded")),
		activity("If", "IfCondition", object{"expression": "@true", "ifTrueActivities": []object{work("Inner")}}, after("Set", "Succeeded")),
		execute("child", nil, after("If", "Succeeded")), echo("Echo", "@variables('v')", after("Call", "Succeeded")),
	), "variables", "v", "String"))
	require.NoError(t, b.ScriptBehaviour("parent", "Look", standin.Behaviour{Output: object{"n": "second"}}))

	second, err := b.RerunFromFailure(first.ID)
	require.NoError(t, err)
	require.Equal(t, standin.Failed, b.wait(second).Status)
	b.Script("child", "Load", standin.Succeed)
	third, err := b.RerunFromFailure(second)
	require.NoError(t, err)

	assert.Equal(t, first.ID, b.wait(third).GroupID)
	assert.Equal(t, []string{"Set", "If", "Call", "Echo"}, b.executed(third))
	assert.Equal(t, "first", b.echoed(third))
	children := b.Runs("child")
	assert.Equal(t, children[0].ID, children[2].GroupID)
	assert.Equal(t, []string{"Load"}, b.executed(children[2].ID))
	assert.ElementsMatch(t, []any{third, children[2].ID}, b.post("/queryPipelineRuns", where("LatestOnly", "Equals", "true")).column("runId"))
}

func TestRecoveryOptionsOfCreateRun(t *testing.T) {
	for _, c := range []struct {
		kind      standin.Kind
		options   string
		executed  []string
		sameGroup bool
	}{
		{standin.DataFactory, "&startFromFailure=true", []string{"A", "B", "C"}, false},
		{standin.DataFactory, "&isRecovery=true", []string{"A", "B", "C"}, true},
		{standin.DataFactory, "&isRecovery=true&startFromFailure=true", []string{"C"}, true},
		{standin.DataFactory, "&isRecovery=true&startFromFailure=true&startActivityName=b", []string{"B", "C"}, true},
		{standin.Synapse, "&isRecovery=true&startFromFailure=true", []string{"A", "B", "C"}, true},
	} {
		b := newBench(t, standin.Options{Kind: c.kind})
		b.put(declaring(definition("p", work("A"), work("B", after("A", "Succeeded")), work("C", after("B", "Succeeded"))), "parameters", "day", "string"))
		b.Script("p", "C", standin.Fail)
		first := b.wait(b.start("p", object{"day": "Monday"}))
		created := b.post("/pipelines/p/createRun?referencePipelineRunId="+first.ID+c.options, object{"day": "ignored"})
		again := b.wait(created.body["runId"].(string))
		assert.Equal(t, c.executed, b.executed(again.ID), c)
		assert.Equal(t, c.sameGroup, again.GroupID == first.ID, c)
		assert.Equal(t, first.Parameters, again.Parameters)
	}
}

func TestCreateRunRefusals(t *testing.T) {
	b := newFactory(t)
	b.put(definition("p"))
	running, ended := b.AddRun(standin.Run{Pipeline: "p"}), b.AddRun(standin.Run{Pipeline: "p", Status: standin.Failed})
	assert.Equal(t, http.StatusNotFound, b.post("/pipelines/gone/createRun", nil).status)
	assert.Equal(t, http.StatusBadRequest, b.post("/pipelines/p/createRun", object{"undeclared": 1}).status)
	for _, reference := range []string{"unknown", running + "&isRecovery=true", ended + "&isRecovery=yes", ended + "&isRecovery=true&startActivityName=gone"} {
		assert.Equal(t, http.StatusBadRequest, b.post("/pipelines/p/createRun?referencePipelineRunId="+reference, nil).status, reference)
	}
}

func TestConcurrencyQueuesAHundredRuns(t *testing.T) {
	b := newFactory(t)
	b.put(object{"name": "p", "properties": object{"concurrency": 1, "activities": []object{work("A")}}})
	b.Script("p", "A", standin.Hang)
	var ids []string
	for range 101 {
		ids = append(ids, b.start("p", nil))
	}
	assert.Equal(t, http.StatusTooManyRequests, b.post("/pipelines/p/createRun", nil).status)

	require.NoError(t, b.Cancel(ids[1], false))
	b.reach(ids[0], "A")
	require.NoError(t, b.Finish(ids[0], "A", standin.Succeed))
	b.reach(ids[2], "A")
	assert.Empty(t, b.Activities(ids[1]))
	assert.Equal(t, standin.Queued, b.Runs("p")[3].Status)

	b.Close()
	assert.Equal(t, standin.Cancelled, b.Runs("p")[100].Status)
	_, err := b.Start("p", nil)
	assert.ErrorContains(t, err, "closed")
}

func TestDebugRunAndItsChildAreUnlisted(t *testing.T) {
	b := newFactory(t)
	b.put(definition("child"))
	b.put(definition("parent", execute("child", nil)))
	id, err := b.Debug("parent", nil)
	require.NoError(t, err)
	assert.Equal(t, standin.Succeeded, b.wait(id).Status)
	assert.Len(t, b.Runs(""), 2)
	assert.Empty(t, b.post("/queryPipelineRuns", window()).column("runId"))
}
