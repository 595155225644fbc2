package factory_test

import (
	"encoding/json" // the SDK's models are written for it
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	adf "github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/datafactory/armdatafactory/v10"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/factory"
	"github.com/signalbox-hq/signalbox/internal/testenv"
)

var shipped = factory.Environments{factory.Default: {URL: "https://signalbox.example.com", Audience: "api://signalbox"}}

func textOf(t *testing.T, p factory.Pipeline) string {
	t.Helper()
	text, err := p.JSON()
	require.NoError(t, err)
	return string(text)
}

func TestTheTemplatesFolderIsWhatTheCommandWrites(t *testing.T) {
	for _, kind := range []engine.Type{engine.DataFactory, engine.Synapse} {
		dir, pipelines := filepath.Join(testenv.Root(), "templates", string(kind)), factory.Templates(factory.Options{For: kind, Environments: shipped})
		files, err := os.ReadDir(filepath.Join(dir, "pipeline"))
		require.NoError(t, err)
		assert.Len(t, files, len(pipelines))
		for _, p := range pipelines {
			text, err := os.ReadFile(factory.PathOf(dir, p.Name))
			require.NoError(t, err)
			assert.JSONEq(t, textOf(t, p), string(text), "run 'make templates'")
		}
	}
}

func TestEveryTemplateAndExampleFitsMicrosoftsTypes(t *testing.T) {
	for _, opts := range []factory.Options{{For: engine.DataFactory}, {For: engine.Synapse, Environments: shipped, UseKey: true}} {
		for _, p := range factory.Templates(opts) {
			require.NoError(t, fitsTheSDK(textOf(t, p), new(adf.PipelineResource)), p.Name)
		}
	}
	for folder, model := range map[string]any{"pipeline": adf.PipelineResource{}, "linkedService": adf.LinkedServiceResource{}} {
		examples, _ := filepath.Glob(filepath.Join(testenv.Root(), "examples", "factory", folder, "*.json"))
		require.NotEmpty(t, examples)
		for _, path := range examples {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.NoError(t, fitsTheSDK(string(text), reflect.New(reflect.TypeOf(model)).Interface()), path)
		}
	}
}

func TestTheCheckAgainstMicrosoftsTypesFindsPlantedMistakes(t *testing.T) {
	call := textOf(t, factory.Templates(factory.Options{For: engine.DataFactory})[0])
	for _, mistake := range [][2]string{
		{`"ifTrueActivities"`, `"ifTrue"`},
		{`"WebActivity"`, `"Web"`},
		{`"POST"`, `"Post"`},
		{`"Completed"`, `"Done"`},
		{`"retryIntervalInSeconds"`, `"retryInterval"`},
		{`"resource"`, `"audience"`},
		{`"Bool"`, `"Boolean"`},
		{`"secureInput": false`, `"secureInput": "no"`},
		{`"dependsOn"`, `"after"`},
	} {
		require.Contains(t, call, mistake[0])
		assert.Error(t, fitsTheSDK(strings.Replace(call, mistake[0], mistake[1], 1), new(adf.PipelineResource)), mistake[1])
	}
}

// fitsTheSDK decodes a file into the SDK's model, which is lenient: it drops
// some unknown keys, sets others aside, and takes any word for an enum.
func fitsTheSDK(text string, model any) error {
	if err := json.Unmarshal([]byte(text), model); err != nil {
		return err
	}
	again, err := json.Marshal(model)
	var before, after any
	if err := errors.Join(err, json.Unmarshal([]byte(text), &before), json.Unmarshal(again, &after)); err != nil {
		return err
	}
	if !reflect.DeepEqual(before, after) {
		return fmt.Errorf("the SDK reads it as %s", again)
	}
	return allKnown(reflect.ValueOf(model))
}

func allKnown(v reflect.Value) (err error) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return allKnown(v.Elem())
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			err = errors.Join(err, allKnown(item))
		}
	case reflect.Struct:
		if extra := v.FieldByName("AdditionalProperties"); extra.IsValid() && extra.Len() > 0 {
			return fmt.Errorf("%s has no %v", v.Type(), extra.MapKeys())
		}
		for _, field := range v.Fields() {
			err = errors.Join(err, allKnown(field))
		}
	case reflect.String:
		if v.Type() != reflect.TypeFor[string]() && !slices.Contains(words, v.Interface()) {
			return fmt.Errorf("%s has no %q", v.Type(), v)
		}
	default:
	}
	return err
}

var words = slices.Concat(
	anys(adf.PossibleDependencyConditionValues()), anys(adf.PossibleWebActivityMethodValues()), anys(adf.PossibleParameterTypeValues()),
	anys(adf.PossibleVariableTypeValues()), anys(adf.PossibleExpressionTypeValues()), anys(adf.PossiblePipelineReferenceTypeValues()),
	anys(adf.PossibleLinkedServiceReferenceTypeValues()), anys(adf.PossibleAzureSQLDatabaseAuthenticationTypeValues()),
)

func anys[T any](values []T) (all []any) {
	for _, value := range values {
		all = append(all, value)
	}
	return all
}
