package pipeline

import (
	"fmt"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/standin/expression"
)

// Declarations are a pipeline's parameters or its variables, by name.
type Declarations map[string]Declaration

// Declaration gives the type of a parameter or a variable.
type Declaration struct {
	Type    string `json:"type"`
	Default any    `json:"defaultValue"`
}

// valueTypes maps declared types, in lower case, to those of the expression language.
var valueTypes = map[string]string{
	"string": "String", "securestring": "String", "int": "Integer", "integer": "Integer", "float": "Float",
	"bool": "Boolean", "boolean": "Boolean", "array": "Array", "object": "Object",
}

func (d Declaration) valueType() string { return valueTypes[strings.ToLower(d.Type)] }

// Secure reports whether monitoring hides the value.
func (d Declaration) Secure() bool { return strings.EqualFold(d.Type, "SecureString") }

// Check refuses a value of another type than the declared one.
func (d Declaration) Check(value any) error {
	if got, want := expression.TypeOf(value), d.valueType(); got != want && (got != "Integer" || want != "Float") {
		return fmt.Errorf("a value of type %s cannot be used as %s", got, d.Type)
	}
	return nil
}

// Convert writes any value but null as a string, or reads a string as the declared type.
func (d Declaration) Convert(value any) (any, error) {
	if secret, ok := value.(map[string]any); ok && secret["type"] == "SecureString" {
		value = secret["value"]
	}
	if d.valueType() == "String" && value != nil {
		return expression.Text(value), nil
	}
	if text, ok := value.(string); ok {
		if d.valueType() == "Boolean" {
			text = strings.ToLower(text)
		}
		if parsed, err := expression.ParseJSON(text); err == nil {
			value = parsed
		}
	}
	return value, d.Check(value)
}

// Bind returns the values that a run starts with. One that is neither given nor has
// a default is left out, so that reading it fails.
func (all Declarations) Bind(given map[string]any) (map[string]any, error) {
	values := map[string]any{}
	for name, d := range all {
		if d.Default != nil {
			values[name] = d.Default
		}
	}
	for name, value := range given {
		declared, _, found := expression.Lookup(all, name)
		if !found {
			return nil, fmt.Errorf("the parameter '%s' is not declared", name)
		}
		values[declared] = value
	}
	for name, value := range values {
		var err error
		if values[name], err = all[name].Convert(value); err != nil {
			return nil, fmt.Errorf("'%s': %w", name, err)
		}
	}
	return values, nil
}

// Initial returns the value that a variable has until it is set.
func (d Declaration) Initial() any {
	if value, err := d.Convert(d.Default); err == nil {
		return value
	}
	return map[string]any{"String": "", "Integer": 0.0, "Boolean": false, "Array": []any{}}[d.valueType()]
}

func (all Declarations) validate() error {
	for name, d := range all {
		if d.valueType() == "" {
			return fmt.Errorf("'%s' has the unknown type '%s'", name, d.Type)
		}
	}
	_, err := all.Bind(nil)
	return err
}
