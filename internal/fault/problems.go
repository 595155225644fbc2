package fault

import (
	"fmt"
	"slices"
)

// Path leads to a setting through keys and list indexes.
type Path []string

// At returns the path extended by more steps.
func (p Path) At(steps ...string) Path { return slices.Concat(p, steps) }

// Problem is one mistake in a configuration.
type Problem struct {
	Path    Path
	Message string
}

// Problems collects mistakes so that all are reported at once.
type Problems []Problem

// Add records a mistake at path.
func (ps *Problems) Add(path Path, format string, args ...any) {
	*ps = append(*ps, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
}

// Check records err at path unless it is nil.
func (ps *Problems) Check(path Path, err error) {
	if err != nil {
		ps.Add(path, "%v", err)
	}
}
