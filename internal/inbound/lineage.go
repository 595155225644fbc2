package inbound

import (
	"slices"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Lineage is a dataset as OpenLineage names it. An empty Namespace matches any.
type Lineage struct {
	// Name comes first so that the configuration accepts a bare string for it.
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
}

// Check reports what is wrong with one of a dataset's lineage entries.
func (l Lineage) Check() error {
	if strings.TrimSpace(l.Name) == "" {
		return fault.Invalidf("a lineage entry needs a name, as in {namespace: 'postgres://db:5432', name: shop.public.orders}")
	}
	return fault.First(names.Within("name", l.Name, names.MaxText), names.Within("namespace", l.Namespace, names.MaxText))
}

// fold removes what producers disagree on: letter case, and slashes at the ends of a path.
func (l Lineage) fold() Lineage {
	return Lineage{Name: names.Fold(strings.Trim(l.Name, "/")), Namespace: names.Fold(strings.TrimRight(l.Namespace, "/"))}
}

func (l Lineage) label() string { return strings.TrimSpace(l.Namespace + " " + l.Name) }

// outputIndex finds datasets by a folded [Lineage].
type outputIndex map[Lineage][]target

type target struct {
	dataset string
	// composite means that the dataset lists several outputs, whose versions may coincide.
	composite bool
}

func (x outputIndex) add(rule Rules) {
	entries := rule.Lineage
	if len(entries) == 0 {
		entries = []Lineage{{Name: rule.Dataset}}
	}
	for _, entry := range entries {
		if entry.Check() == nil {
			key := entry.fold()
			x[key] = append(x[key], target{dataset: rule.Dataset, composite: len(entries) > 1})
		}
	}
}

// find returns the datasets that go by any of an output's names, in order of name.
func (x outputIndex) find(aliases []Lineage) (found []target) {
	for _, alias := range aliases {
		if alias.Name != "" {
			key := alias.fold()
			found = append(append(found, x[key]...), x[Lineage{Name: key.Name}]...)
		}
	}
	slices.SortFunc(found, func(a, b target) int { return strings.Compare(a.dataset, b.dataset) })
	return slices.Compact(found)
}
