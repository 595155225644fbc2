package gate

import (
	"strconv"

	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Config says where the gate only observes: it records what it would have done
// and admits everything.
type Config struct {
	ObserveOnly   bool     `json:"observeOnly"`
	ObserveGroups []string `json:"observeGroups"`
}

// Validate reports the mistakes in c, which is found at path.
func (c Config) Validate(path fault.Path, groups []string, problems *fault.Problems) {
	for i, name := range c.ObserveGroups {
		if !names.Among(groups, name) {
			problems.Add(path.At("observeGroups", strconv.Itoa(i)), "there is no group %s; %s", names.Quote(name), names.Hint(name, groups))
		}
	}
}

// Observes reports whether the gate only observes a group, or with no name, calls without one.
func (c Config) Observes(group string) bool {
	return c.ObserveOnly || names.Among(c.ObserveGroups, group)
}
