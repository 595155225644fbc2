package execution

import (
	"context"
	"fmt"
	"slices"

	"github.com/signalbox-hq/signalbox/internal/standin/expression"
	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

const returnValue = "pipelineReturnValue"

func (t *task) setVariable(context.Context) (any, error) {
	if t.activity.SetsReturnValue() {
		return t.setReturnValue()
	}
	return t.assign(func(any) any { return t.input["value"] })
}

func (t *task) appendVariable(context.Context) (any, error) {
	return t.assign(func(old any) any {
		items, _ := old.([]any) // assign refuses the result if this was no array
		return append(slices.Clip(items), t.input["value"])
	})
}

func (t *task) assign(change func(old any) any) (any, error) {
	name, declaration, _ := expression.Lookup(t.Pipeline.Variables, expression.Text(t.input["variableName"]))
	t.mu.Lock()
	defer t.mu.Unlock()
	value := change(t.variables[name])
	if err := declaration.Check(value); err != nil {
		return nil, fmt.Errorf("the variable '%s': %w", name, err)
	}
	t.variables[name] = value
	return map[string]any{"name": name, "value": t.input["value"]}, nil
}

func (t *task) setReturnValue() (any, error) {
	if name := t.input["variableName"]; name != returnValue {
		return nil, fmt.Errorf("'%s' is not a system variable that can be set", expression.Text(name))
	}
	returned, err := untagObject(t.input["value"])
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.returned = returned
	return map[string]any{"name": returnValue, "value": returned}, nil
}

// tagged is how each part of a return value is written.
type tagged struct {
	Type    string `json:"type"`
	Content any    `json:"content"`
}

func (v tagged) untag() (any, error) {
	switch v.Type {
	case "Expression": // evaluated with the other settings
		return v.Content, nil
	case "Null":
		return nil, nil
	case "Object":
		return untagObject(v.Content)
	case "Array":
		return untagArray(v.Content)
	}
	return pipeline.Declaration{Type: v.Type}.Convert(v.Content)
}

func untagObject(content any) (map[string]any, error) {
	members, err := expression.Recast[[]struct {
		Key   string `json:"key"`
		Value tagged `json:"value"`
	}](content)
	if err != nil {
		return nil, err
	}
	object := map[string]any{}
	for _, member := range members {
		if object[member.Key], err = member.Value.untag(); err != nil {
			return nil, fmt.Errorf("the return value '%s': %w", member.Key, err)
		}
	}
	return object, nil
}

func untagArray(content any) ([]any, error) {
	items, err := expression.Recast[[]tagged](content)
	if err != nil {
		return nil, err
	}
	array := make([]any, len(items))
	for i, item := range items {
		if array[i], err = item.untag(); err != nil {
			return nil, err
		}
	}
	return array, nil
}
