package standin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/standin"
)

// The first three shapes are the table in Microsoft's tutorial on error handling.
func TestLeavesDecideHowARunOrAContainerEnds(t *testing.T) {
	onFailure, onSuccess := work("OnFailure", after("Main", "Failed")), work("OnSuccess", after("Main", "Succeeded"))
	for name, shape := range map[string]struct {
		others        []object
		whenMainFails string
	}{
		"try-catch":       {[]object{onFailure}, standin.Succeeded},
		"do-if-else":      {[]object{onFailure, onSuccess}, standin.Failed},
		"do-if-skip-else": {[]object{onFailure, onSuccess, work("Dummy", after("OnSuccess", "Skipped"))}, standin.Succeeded},
		"best effort":     {[]object{work("Release", after("Main", "Completed"))}, standin.Succeeded},
		"a chain":         {[]object{onSuccess, work("Last", after("OnSuccess", "Completed"))}, standin.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			b := newFactory(t)
			activities := append([]object{work("Main")}, shape.others...)
			contained := activity("If", "IfCondition", object{"expression": "@true", "ifTrueActivities": activities})
			for outcome, want := range map[standin.Outcome]string{standin.Succeed: standin.Succeeded, standin.Fail: shape.whenMainFails} {
				b.Script("p", "Main", outcome)
				assert.Equal(t, want, b.run(definition("p", activities...)).Status)
				assert.Equal(t, want, b.run(definition("p", contained)).Status)
			}
		})
	}
}

func TestDependenciesAreAllNeededAndConditionsAreAlternatives(t *testing.T) {
	b := newFactory(t)
	b.Script("p", "Bad", standin.Fail)
	run := b.run(definition("p", work("Good"), work("Bad"),
		work("BothFailed", after("Good", "Failed"), after("Bad", "Failed")),
		work("Either", after("Good", "Succeeded", "Failed"), after("Bad", "Succeeded", "Failed")),
		work("AfterCompletion", after("BothFailed", "Completed")),
		work("AfterSkip", after("AfterCompletion", "Skipped")),
	))
	assert.ElementsMatch(t, []string{"Good", "Bad", "Either", "AfterSkip"}, b.executed(run.ID))
}

func TestBranchesRunSideBySide(t *testing.T) {
	b := newFactory(t)
	b.put(definition("p", work("A"), work("B")))
	b.Script("p", "A", standin.Hang)
	b.Script("p", "B", standin.Hang)
	id := b.start("P", nil)
	b.reach(id, "A")
	b.reach(id, "B")
	require.NoError(t, b.Finish(id, "A", standin.Succeed))
	require.Error(t, b.Finish(id, "A", standin.Succeed))
	require.NoError(t, b.Finish(id, "B", standin.Fail))
	assert.Equal(t, "Operation on target B failed: The activity was scripted to fail.", b.wait(id).Message)
	assert.ErrorContains(t, b.WaitActivity(t.Context(), id, "C"), "without starting C")
}

func TestInactiveActivityOnlyChoosesTheBranch(t *testing.T) {
	for _, mark := range []string{"Succeeded", "Failed", "Skipped"} {
		b := newFactory(t)
		run := b.run(definition("p", with(activity("Off", "WebActivity", nil), "state", "Inactive", "onInactiveMarkAs", mark),
			work("Succeeded", after("Off", "Succeeded")), work("Failed", after("Off", "Failed")), work("Skipped", after("Off", "Skipped"))))
		assert.Equal(t, []string{mark}, b.executed(run.ID))
	}
}

func TestPolicyRetriesAndTimesOut(t *testing.T) {
	b := newFactory(t)
	def := definition("p", with(work("A"), "policy", object{"retry": "@add(1,1)", "retryIntervalInSeconds": 60, "timeout": "0.01:00:00"}))
	b.Script("p", "A", standin.Fail)
	run := b.run(def)
	assert.Equal(t, []string{"A", "A", "A"}, b.executed(run.ID))
	assert.Equal(t, 2*time.Minute, run.End.Sub(run.Start))

	require.NoError(t, b.ScriptBehaviour("p", "A", standin.Behaviour{Duration: 5 * time.Hour}))
	run = b.run(def)
	assert.Equal(t, "TimedOut", b.last(run.ID).Status)
	assert.Equal(t, 3*time.Hour+2*time.Minute, run.End.Sub(run.Start))
}

func TestHangingActivityTimesOutByTheInjectedClock(t *testing.T) {
	b := newFactory(t)
	b.put(definition("p", work("A")))
	b.Script("p", "A", standin.Hang)
	id := b.start("p", nil)
	b.reach(id, "A")
	b.advance(12 * time.Hour)
	assert.Equal(t, "ActionTimedOut", b.wait(id).ErrorCode)
}

func TestResultHasAnOutputOrAnErrorButNeverBoth(t *testing.T) {
	b := newFactory(t)
	b.Script("p", "Bad", standin.Fail)
	require.NoError(t, b.ScriptBehaviour("p", "Good", standin.Behaviour{Output: object{"rows": 3, "text": "@never"}}))
	run := b.run(definition("p", work("Good"), work("Bad"), echo("Echo", []string{
		"@activity('Good').output.rows", "@activity('Good').output.text", "@activity('Good')?.error",
		"@activity('Bad').Status", "@activity('Bad').error.errorCode", "@activity('Bad')?.output",
	}, after("Good", "Completed"), after("Bad", "Completed"))))
	assert.Equal(t, []any{3.0, "@never", nil, "Failed", "ScriptedFailure", nil}, b.echoed(run.ID))
}

func TestSwitchTakesItsCaseOrTheDefault(t *testing.T) {
	for on, want := range map[string]string{"a": "Case", "A": "Default"} {
		b := newFactory(t)
		run := b.run(definition("p", activity("Switch", "Switch", object{
			"on": on, "cases": []object{{"value": "a", "activities": []object{work("Case")}}}, "defaultActivities": []object{work("Default")},
		})))
		assert.Equal(t, []string{"Switch", want}, b.executed(run.ID))
	}
}

func TestFilterFeedsForEachWhichAppends(t *testing.T) {
	b := newFactory(t)
	run := b.run(declaring(definition("p",
		activity("Filter", "Filter", object{"items": "@createArray(1,2,3)", "condition": "@greater(item(),1)"}),
		activity("Each", "ForEach", object{"items": "@activity('Filter').output.value", "isSequential": true, "activities": []object{
			activity("Append", "AppendVariable", object{"variableName": "seen", "value": "n@{item()}"}),
		}}, after("Filter", "Succeeded")),
		echo("Echo", "@variables('seen')", after("Each", "Succeeded")),
	), "variables", "seen", "Array"))
	assert.Equal(t, []any{"n2", "n3"}, b.echoed(run.ID))
}

func TestForEachKeepsToItsBatchAndOutlastsAFailure(t *testing.T) {
	b := newFactory(t)
	b.put(definition("p", activity("Each", "ForEach", object{"items": []int{1, 2, 3}, "batchCount": 1, "activities": []object{work("A")}})))
	b.Script("p", "A", standin.Hang)
	id := b.start("p", nil)
	b.reach(id, "A")
	assert.Equal(t, []string{"Each", "A"}, b.executed(id))
	b.Script("p", "A", standin.Succeed)
	require.NoError(t, b.Finish(id, "A", standin.Fail))
	assert.Equal(t, "ActivityFailed", b.wait(id).ErrorCode)
	assert.Equal(t, []string{"Each", "A", "A", "A"}, b.executed(id))
}

func TestCloseInterruptsARealWait(t *testing.T) {
	b := &bench{t: t, Factory: standin.New(standin.Options{})}
	b.put(definition("p", activity("Wait", "Wait", object{"waitTimeInSeconds": 3600})))
	id := b.start("p", nil)
	b.reach(id, "Wait")
	b.Close()
	assert.Equal(t, standin.Cancelled, b.last(id).Status)
}

func TestUntilOutlastsFailuresAndLeavesItsLastPassReadable(t *testing.T) {
	b := newFactory(t)
	b.Script("p", "Bad", standin.Fail)
	run := b.run(declaring(definition("p",
		activity("Until", "Until", object{"expression": "@equals(activity('Keep').output.value, 3)", "activities": []object{
			work("Bad"), set("Add", "next", "@add(variables('n'),1)"), set("Keep", "n", "@variables('next')", after("Add", "Succeeded")),
		}}),
		echo("Echo", "@activity('Add').output.value", after("Until", "Failed")),
	), "variables", "n", "Integer", "next", "Integer"))
	assert.InDelta(t, 3, b.echoed(run.ID), 0)
}

func TestUntilTimesOut(t *testing.T) {
	b := newFactory(t)
	run := b.run(definition("p", activity("Until", "Until", object{"expression": "@false", "timeout": "00:01:00", "activities": []object{
		activity("Wait", "Wait", object{"waitTimeInSeconds": 30}),
	}})))
	assert.Equal(t, []string{"Until", "Wait", "Wait"}, b.executed(run.ID))
	assert.Equal(t, "ActionTimedOut", run.ErrorCode)
}

func TestValuesOfTheWrongTypeFailTheirActivity(t *testing.T) {
	for want, a := range map[string]object{
		"must be a Boolean, not String":         activity("A", "IfCondition", object{"expression": "@'true'"}),
		"needs a String, not Integer":           activity("A", "Switch", object{"on": "@1"}),
		"must be an Array, not String":          activity("A", "ForEach", object{"items": "[1]"}),
		"type Integer cannot be used as String": set("A", "text", "@1"),
		"type Array cannot be used as String":   activity("A", "AppendVariable", object{"variableName": "text", "value": "x"}),
		"not blank":                             activity("A", "Fail", object{"message": " ", "errorCode": "1"}),
		"whole number":                          activity("A", "Wait", object{"waitTimeInSeconds": "soon"}),
		"'nonesuch' is not defined":             echo("A", "@nonesuch()"),
		"no member 'TriggeredByPipelineRunId'":  echo("A", "@pipeline().TriggeredByPipelineRunId"),
	} {
		run := newFactory(t).run(declaring(definition("p", a), "variables", "text", "String"))
		assert.Contains(t, run.Message, want)
		assert.Equal(t, "InvalidTemplate", run.ErrorCode)
	}
}

func TestSecureValuesAreHiddenFromTheAPIOnly(t *testing.T) {
	b := newFactory(t)
	require.NoError(t, b.ScriptBehaviour("p", "A", standin.Behaviour{Output: object{"key": "hush"}}))
	b.put(declaring(definition("p", with(echo("A", "@pipeline().parameters.key"), "policy", object{"secureInput": true, "secureOutput": true})),
		"parameters", "key", "SecureString"))
	id := b.wait(b.start("p", object{"key": "hush"})).ID
	assert.Equal(t, "hush", b.echoed(id))
	activities := b.post("/pipelineruns/"+id+"/queryActivityruns", window())
	assert.Equal(t, []any{"A"}, activities.column("activityName"))
	assert.NotContains(t, string(encode(t, []any{activities.body, b.get("/pipelineruns/" + id).body})), "hush")
}
