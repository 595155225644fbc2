package expression

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Source is something outside an expression that it can read.
type Source string

// The sources. Those that hold several things are read by name.
const (
	Pipeline    Source = "pipeline"
	Item        Source = "item"
	Trigger     Source = "trigger"
	TriggerBody Source = "trigger body"
	Activity    Source = "activity"
	Variable    Source = "variable"
	// These two are parts of Pipeline, which only [References] tells apart.
	Parameter       Source = "parameter"
	GlobalParameter Source = "global parameter"
)

// Scope is what an expression can see.
type Scope interface {
	Read(source Source, name string) (any, error)
	Now() time.Time
}

// Evaluate returns a part of a definition with each expression, at any depth,
// replaced by its value. What an expression produces is not evaluated again.
func Evaluate(value any, scope Scope) (any, error) {
	switch value := unwrap(value).(type) {
	case string:
		t, err := parse(value)
		if err != nil {
			return nil, err
		}
		return t.evaluate(scope)
	case []any:
		return each(value, func(member any) (any, error) { return Evaluate(member, scope) })
	case map[string]any:
		object := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) { // so that the same error always comes first
			member, err := Evaluate(value[key], scope)
			if err != nil {
				return nil, err
			}
			object[key] = member
		}
		return object, nil
	default:
		return value, nil
	}
}

func each[T any](items []T, evaluate func(T) (any, error)) ([]any, error) {
	values := make([]any, len(items))
	for i, item := range items {
		var err error
		if values[i], err = evaluate(item); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func evaluateAll(terms []*term, scope Scope) ([]any, error) {
	return each(terms, func(t *term) (any, error) { return t.evaluate(scope) })
}

func (t template) evaluate(scope Scope) (any, error) {
	values, err := evaluateAll(t.parts, scope)
	if err != nil {
		return nil, err
	}
	if t.whole {
		return values[0], nil
	}
	return join(values, ""), nil
}

func (t *term) evaluate(scope Scope) (value any, err error) {
	switch {
	case t.Text != nil:
		value = string(*t.Text)
	case t.Number != nil:
		value = *t.Number
	case t.Call != nil:
		value, err = t.Call.evaluate(scope)
	case !strings.EqualFold(t.Keyword, "null"):
		value = strings.EqualFold(t.Keyword, "true")
	}
	for _, s := range t.Steps {
		if err == nil {
			value, err = s.selectFrom(value, scope)
		}
	}
	return value, err
}

// evaluate works out every argument first, even those that if, and, or and coalesce
// would not need. Microsoft does not promise to skip them.
func (c *call) evaluate(scope Scope) (any, error) {
	fn, known := functions[strings.ToLower(c.Name)]
	if !known {
		return nil, fmt.Errorf("the function '%s' is not defined", c.Name)
	}
	arguments, err := evaluateAll(c.Arguments, scope)
	if err != nil {
		return nil, err
	}
	value, err := fn(scope, arguments)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Name, err)
	}
	return value, nil
}

func (s step) selectFrom(value any, scope Scope) (any, error) {
	var key any = s.Property
	if s.Index != nil {
		var err error
		if key, err = s.Index.evaluate(scope); err != nil {
			return nil, err
		}
	}
	var member any
	var found bool
	object, isObject := value.(map[string]any)
	array, isArray := value.([]any)
	name, isName := key.(string)
	index, notIndex := as[int](key)
	switch {
	case isObject && isName:
		_, member, found = Lookup(object, name)
	case isArray && notIndex == nil:
		if found = index >= 0 && index < len(array); found {
			member = array[index]
		}
	case value != nil || !s.Optional:
		return nil, fmt.Errorf("'%s' cannot be selected from a value of type %s", Text(key), TypeOf(value))
	}
	if !found && !s.Optional {
		return nil, fmt.Errorf("the %s has no member '%s'", TypeOf(value), Text(key))
	}
	return member, nil
}
