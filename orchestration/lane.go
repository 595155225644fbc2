package orchestration

import (
	"slices"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// lane is a place to run jobs, with the nodes that are ready for it in order.
type lane struct {
	engines engine.Set
	group   string
	pooled  bool
	title   string
	// kind is as much of the place as belongs to a job's definition.
	kind  string
	ready queue
}

func (l *lane) describe(pooled bool) {
	var members []string
	for _, e := range l.engines {
		members = append(members, names.Quote(e.Name))
	}
	switch l.pooled = pooled; {
	case l.group != "":
		l.title, l.kind = "group "+names.Quote(l.group), "group "+names.Fold(l.group)
	case pooled:
		slices.Sort(members)
		l.title, l.kind = "pool "+strings.Join(members, ", "), "pool"
	default:
		l.title, l.kind = "engine "+members[0], l.engines[0].ID
	}
}

// lane returns nil if the job has nowhere to run.
func (c *compiler) lane(at fault.Path, config Job) *lane {
	l, engines := &lane{}, config.Pool
	switch given := len(slices.DeleteFunc([]string{config.Engine, config.Group, strings.Join(config.Pool, ",")}, func(s string) bool { return s == "" })); {
	case given != 1:
		c.problems.Add(at, "a job needs exactly one of engine, group and pool")
		return nil
	case config.Engine != "":
		engines = []string{config.Engine}
	case config.Group != "":
		groups := sortedKeys(c.places.Groups)
		i := slices.IndexFunc(groups, func(name string) bool { return names.Same(name, config.Group) })
		if i < 0 {
			c.problems.Add(at.At("group"), "there is no group %s; %s", names.Quote(config.Group), names.Hint(config.Group, groups))
			return nil
		}
		if l.group, engines = groups[i], c.places.Groups[groups[i]]; len(engines) == 0 || slices.Contains(engines, "") {
			c.problems.Add(at.At("group"), "each region of group %s needs an engine, to run this job while it is primary", names.Quote(l.group))
			return nil
		}
	}
	for _, name := range engines {
		e, err := c.places.Engines.Choose(engine.Choice{Engine: name})
		if c.problems.Check(at, err); err != nil {
			return nil
		}
		l.engines = append(l.engines, e)
	}
	if l.describe(len(config.Pool) > 0); c.lanes[l.title] == nil {
		c.lanes[l.title], c.graph.lanes = l, append(c.graph.lanes, l)
	}
	return c.lanes[l.title]
}
