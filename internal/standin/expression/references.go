package expression

import (
	"maps"
	"slices"
	"strings"
)

// Reference is a name that is spelt out in an expression.
type Reference struct {
	Source Source
	Name   string
}

// References checks the syntax of every expression in a part of a definition, and
// returns what they name.
func References(value any) ([]Reference, error) {
	var members []any
	switch value := unwrap(value).(type) {
	case string:
		t, err := parse(value)
		if err != nil {
			return nil, err
		}
		return referencesOf(t.parts), nil
	case []any:
		members = value
	case map[string]any:
		members = slices.Collect(maps.Values(value))
	}
	var all []Reference
	for _, member := range members {
		found, err := References(member)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func referencesOf(terms []*term) []Reference {
	var found []Reference
	for _, t := range terms {
		if t.Call != nil {
			found = append(found, referencesOf(t.Call.Arguments)...)
			if reference := t.reference(); reference.Source != "" && reference.Name != "" {
				found = append(found, reference)
			}
		}
		for _, s := range t.Steps {
			if s.Index != nil {
				found = append(found, referencesOf([]*term{s.Index})...)
			}
		}
	}
	return found
}

func (t *term) reference() Reference {
	switch function, arguments := strings.ToLower(t.Call.Name), t.Call.Arguments; {
	case function == "activity" && len(arguments) == 1:
		return Reference{Activity, arguments[0].literal()}
	case function == "variables" && len(arguments) == 1:
		return Reference{Variable, arguments[0].literal()}
	case function == "pipeline" && len(t.Steps) >= 2:
		sources := map[string]Source{"parameters": Parameter, "globalparameters": GlobalParameter}
		return Reference{sources[strings.ToLower(t.Steps[0].name())], t.Steps[1].name()}
	}
	return Reference{}
}

func (t *term) literal() string {
	if t == nil || t.Text == nil {
		return ""
	}
	return string(*t.Text)
}

func (s step) name() string { return s.Property + s.Index.literal() }
