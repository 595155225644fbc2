package datafactory

import (
	"bytes"
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// StartedWith implements [engine.Factory].
func (f *Factory) StartedWith(ctx context.Context, runID string, sets []engine.Parameters) ([]bool, error) {
	var r struct {
		Parameters map[string]string `json:"parameters"`
	}
	if !engine.IsSegment(runID) {
		return make([]bool, len(sets)), nil
	}
	err := f.rest.Get(ctx, runPath(runID), &r)
	given := map[string]string{}
	for name, text := range r.Parameters {
		given[names.Fold(name)] = text
	}
	matches := make([]bool, len(sets))
	for i, set := range sets {
		matches[i] = err == nil
		for name, value := range set {
			text, ok := given[names.Fold(name)]
			matches[i] = matches[i] && ok && shownAs(value, text)
		}
	}
	return matches, err
}

// shownAs reports whether text is a value as a factory shows it, which is always as a string.
func shownAs(value jsontext.Value, text string) bool {
	var plain string
	if json.Unmarshal(value, &plain) == nil {
		return plain == text
	}
	want, got := value.Clone(), jsontext.Value(text)
	if kind := want.Kind(); kind == 't' || kind == 'f' {
		return strings.EqualFold(string(want), text)
	}
	return want.Canonicalize() == nil && got.Canonicalize() == nil && bytes.Equal(want, got)
}
