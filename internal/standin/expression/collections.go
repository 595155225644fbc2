package expression

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func boxed(texts []string) []any {
	items := make([]any, len(texts))
	for i, s := range texts {
		items[i] = s
	}
	return items
}

// sequence makes a function of an array's items or a string's characters.
func sequence(fn func(items []any) any) function {
	return unary(func(value any) (any, error) {
		if s, ok := value.(string); ok {
			value = boxed(strings.Split(s, ""))
		}
		items, err := as[[]any](value)
		return fn(items), err
	})
}

func at(items []any, i int) any {
	if len(items) == 0 {
		return nil
	}
	return items[i]
}

func has(items []any, wanted any) bool {
	return slices.ContainsFunc(items, func(item any) bool { return equal(item, wanted) })
}

func contains(collection, wanted any) (any, error) {
	name, err := as[string](wanted)
	switch collection := collection.(type) {
	case []any:
		return has(collection, wanted), nil
	case string:
		return strings.Contains(collection, name), err
	case map[string]any:
		_, _, found := Lookup(collection, name)
		return found, err
	}
	return nil, notCollection(collection)
}

func empty(collection any) (any, error) {
	switch collection := collection.(type) {
	case []any:
		return len(collection) == 0, nil
	case string:
		return collection == "", nil
	case map[string]any:
		return len(collection) == 0, nil
	}
	return nil, notCollection(collection)
}

func notCollection(value any) error {
	return fmt.Errorf("expected String, Array or Object, not %s", TypeOf(value))
}

func union(collections []any) (any, error) {
	if TypeOf(collections[0]) == "Object" {
		return merge(collections)
	}
	all := []any{}
	for _, collection := range collections {
		items, err := as[[]any](collection)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if !has(all, item) {
				all = append(all, item)
			}
		}
	}
	return all, nil
}

func merge(objects []any) (any, error) {
	all := map[string]any{}
	for _, object := range objects {
		members, err := as[map[string]any](object)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, members)
	}
	return all, nil
}
