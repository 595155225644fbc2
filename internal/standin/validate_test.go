package standin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestInvalidPipelinesAreRefused(t *testing.T) {
	branch := func(name string, inner ...object) object {
		return activity(name, "IfCondition", object{"expression": "@true", "ifTrueActivities": inner})
	}
	loop := func(name string, inner ...object) object {
		return activity(name, "Until", object{"expression": "@true", "activities": inner})
	}
	var crowd []object
	var parameters []string
	for i := range 120 {
		crowd, parameters = append(crowd, work(fmt.Sprint("A", i))), append(parameters, fmt.Sprint("p", i), "string")
	}
	b := newSynapse(t)
	b.put(definition("p", crowd...))
	b.put(definition("p", work("First"), loop("Loop", branch("If", work("Inner")))))

	for want, def := range map[string]object{
		"not a valid name":                            definition("a/b"),
		"needs an object":                             {"name": "p"},
		"needs a name and a type":                     definition("p", object{"name": "A"}),
		"may have 120 activities":                     definition("p", loop("Loop", crowd...)),
		"may have 50 parameters":                      declaring(definition("p"), "parameters", parameters[:2*51]...),
		"unknown type 'date'":                         declaring(definition("p"), "parameters", "day", "date"),
		"longer than 55":                              definition("p", work(strings.Repeat("x", 56))),
		"name 'a:b'":                                  definition("p", work("a:b")),
		"two activities are named":                    definition("p", work("A"), branch("If", work("a"))),
		"no such activity is beside it":               definition("p", work("A"), branch("If", work("B", after("A", "Succeeded")))),
		"form a cycle":                                definition("p", work("A", after("B", "Failed")), work("B", after("A", "Failed"))),
		"not dependency conditions":                   definition("p", work("A"), work("B", after("A", "Cancelled"))),
		"IfCondition cannot be nested in IfCondition": definition("p", branch("A", branch("B"))),
		"Until cannot be nested in IfCondition":       definition("p", branch("A", loop("B"))),
		"Until cannot be nested in Until":             definition("p", loop("A", loop("B"))),
		"errorCode is required":                       definition("p", activity("A", "Fail", object{"message": "m"})),
		"is not valid":                                definition("p", echo("A", "@concat('a'")),
		"'A', which is not one of its ancestors":      definition("p", work("A"), echo("B", "@activity('A').output")),
		"'In', which is not one of its ancestors":     definition("p", branch("If", work("In")), echo("B", "@activity('In')", after("If", "Succeeded"))),
		"parameter 'x' is not declared":               definition("p", echo("A", "@pipeline().parameters.x")),
		"variable 'x' is not declared":                definition("p", set("A", "x", "1")),
		"cannot be set from itself":                   declaring(definition("p", set("A", "x", "@{variables('X')}!")), "variables", "x", "String"),
		"Synapse has none":                            definition("p", echo("A", "@pipeline().globalParameters.x")),
	} {
		require.ErrorContains(t, b.PutPipeline(encode(t, def)), want)
	}
	require.ErrorContains(t, b.PutPipeline([]byte(`{"name":"p","properties":{"activities":[null]}}`)), "needs a name")
	require.ErrorContains(t, b.SetGlobalParameter("x", 1), "no global parameters")
}
