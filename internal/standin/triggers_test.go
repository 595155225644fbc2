package standin_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTumblingTriggerNeedsItsPipelineAndItsParent(t *testing.T) {
	b := newFactory(t)
	for name, dependsOn := range map[string][]object{"parent": nil, "child": {{"referenceTrigger": object{"referenceName": "parent"}}}} {
		require.NoError(t, b.PutTrigger(encode(t, object{"name": name, "properties": object{
			"type": "TumblingWindowTrigger", "typeProperties": object{"dependsOn": dependsOn},
			"pipeline": object{"pipelineReference": object{"referenceName": "load"}, "parameters": object{"from": "@trigger().outputs.windowStartTime"}},
		}})))
	}
	assert.Equal(t, http.StatusBadRequest, b.post("/triggers/parent/start", nil).status)
	b.put(declaring(definition("load"), "parameters", "from", "string"))
	assert.Equal(t, http.StatusBadRequest, b.post("/triggers/child/start", nil).status)
	require.NoError(t, b.SetTriggerStarted("parent", true))
	b.post("/triggers/child/start", nil)
	assert.True(t, b.TriggerStarted("child"))
	assert.Equal(t, http.StatusBadRequest, b.call(http.MethodDelete, "/triggers/child", nil).status)

	ids, err := b.Fire("child", object{"windowStartTime": dawn})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"from": "2027-03-01T06:00:00Z"}, b.wait(ids[0]).Parameters)
}
