package witness

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const defaultDrainTimeout = time.Hour

// Group names travel in paths, and both kinds of name in commands that people paste.
var plainName = regexp.MustCompile(`^[\p{L}\p{N}]([\p{L}\p{M}\p{N} ._-]{0,62}[\p{L}\p{M}\p{N}])?$`)

// Config holds the groups by name.
type Config map[string]GroupConfig

// GroupConfig describes regions of which one at a time is primary.
type GroupConfig struct {
	// Regions starts with the one that is primary at first.
	Regions  []RegionConfig `json:"regions"`
	Failover FailoverConfig `json:"failover"`
}

// RegionConfig describes one region of a group.
type RegionConfig struct {
	Name string `json:"name"`
}

// FailoverConfig says how a group's primary moves.
type FailoverConfig struct {
	// DrainTimeout is how long a planned failover waits for admitted runs.
	DrainTimeout time.Duration `json:"drainTimeout"`
}

// Validate reports the mistakes in c, which is found at path.
func (c Config) Validate(path fault.Path, problems *fault.Problems) {
	names.Distinct(c.Names(), path, problems)
	for _, name := range c.Names() {
		at := path.At(name)
		problems.Check(at, checkName("group", name))
		c[name].validate(at.At("regions"), problems)
	}
}

func (g GroupConfig) validate(path fault.Path, problems *fault.Problems) {
	if len(g.Regions) == 0 {
		problems.Add(path, "a group needs regions, such as: regions: [{name: eastus}, {name: centralus}]")
	}
	seen := map[string]bool{}
	for i, region := range g.Regions {
		at := path.At(strconv.Itoa(i))
		problems.Check(at, checkName("region", region.Name))
		if seen[names.FoldRegion(region.Name)] && region.Name != "" {
			problems.Add(at, "region %s is listed twice; names ignore letter case and spaces", names.Quote(region.Name))
		}
		seen[names.FoldRegion(region.Name)] = true
	}
}

func checkName(what, name string) error {
	if plainName.MatchString(name) {
		return nil
	}
	return fault.Invalidf("%s name %s must be 1 to 64 letters and digits, with spaces, dots, dashes or underscores only between them", what, names.Quote(name))
}

// Names returns the names of the groups in order.
func (c Config) Names() []string { return slices.Sorted(maps.Keys(c)) }

// RegionNames returns the names of the group's regions in order.
func (g GroupConfig) RegionNames() []string {
	regions := make([]string, len(g.Regions))
	for i, region := range g.Regions {
		regions[i] = region.Name
	}
	return regions
}
