package standin_test

import (
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/standin"
)

func after(activity string, conditions ...string) object {
	return object{"activity": activity, "dependencyConditions": conditions}
}

func activity(name, activityType string, settings object, dependsOn ...object) object {
	return object{"name": name, "type": activityType, "typeProperties": settings, "dependsOn": dependsOn}
}

func work(name string, dependsOn ...object) object { return activity(name, "Copy", nil, dependsOn...) }

// echo is work whose input shows what a value evaluates to.
func echo(name string, value any, dependsOn ...object) object {
	return activity(name, "Lookup", object{"value": value}, dependsOn...)
}

func set(name, variable string, value any, dependsOn ...object) object {
	return activity(name, "SetVariable", object{"variableName": variable, "value": value}, dependsOn...)
}

// execute is an activity named Call that waits for a child.
func execute(child string, parameters object, dependsOn ...object) object {
	settings := object{"pipeline": object{"referenceName": child}, "parameters": parameters, "waitOnCompletion": true}
	return activity("Call", "ExecutePipeline", settings, dependsOn...)
}

func definition(name string, activities ...object) object {
	return object{"name": name, "properties": object{"activities": activities}}
}

// declaring adds parameters or variables to a definition, given as name and type.
func declaring(def object, section string, pairs ...string) object {
	declarations := object{}
	for i := 0; i < len(pairs); i += 2 {
		declarations[pairs[i]] = object{"type": pairs[i+1]}
	}
	def["properties"].(object)[section] = declarations
	return def
}

func (b *bench) put(def object) {
	b.t.Helper()
	require.NoError(b.t, b.PutPipeline(encode(b.t, def)))
}

func (b *bench) start(pipeline string, parameters object) string {
	b.t.Helper()
	id, err := b.Start(pipeline, parameters)
	require.NoError(b.t, err)
	return id
}

func (b *bench) wait(id string) standin.Run {
	b.t.Helper()
	run, err := b.Wait(b.t.Context(), id)
	require.NoError(b.t, err)
	return run
}

func (b *bench) reach(id, activity string) {
	b.t.Helper()
	require.NoError(b.t, b.WaitActivity(b.t.Context(), id, activity))
}

// run puts a pipeline and runs it to its end.
func (b *bench) run(def object) standin.Run {
	b.t.Helper()
	b.put(def)
	return b.wait(b.start(def["name"].(string), nil))
}

func (b *bench) executed(id string) []string {
	var names []string
	for _, a := range b.Activities(id) {
		names = append(names, a.Name)
	}
	return names
}

func (b *bench) last(id string) standin.ActivityRun {
	b.t.Helper()
	activities := b.Activities(id)
	require.NotEmpty(b.t, activities)
	return activities[len(activities)-1]
}

// echoed returns what a run's last activity, an echo, was given.
func (b *bench) echoed(id string) any {
	b.t.Helper()
	last := b.last(id)
	require.Equal(b.t, standin.Succeeded, last.Status, last.Message)
	return last.Input.(object)["value"]
}
