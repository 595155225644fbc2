package orchestration

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/inbound"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/timetable"
)

// compiler turns a configuration into a graph, and finds its mistakes on the way.
type compiler struct {
	*graph
	config   Config
	path     fault.Path
	places   Places
	problems *fault.Problems
	names    []string
	// shared holds the nodes that other datasets can join, by their job's identity.
	shared map[string]*node
	lanes  map[string]*lane
}

func compile(config Config, path fault.Path, places Places, problems *fault.Problems) *graph {
	c := compiler{
		graph: newGraph(), config: config, path: path, places: places, problems: problems,
		names: sortedKeys(config), shared: map[string]*node{}, lanes: map[string]*lane{},
	}
	for _, name := range c.names {
		c.check(name)
		c.add(name)
	}
	for _, n := range c.nodes {
		c.link(n)
		c.finish(n)
	}
	if cycle := c.rank(); cycle != nil {
		problems.Add(path.At(cycle[0], "sources"), "these datasets form a cycle, each a source of the next: %s; remove one link, or make it passive", strings.Join(cycle, " -> "))
	}
	return c.graph
}

func (c *compiler) check(name string) {
	d, at := c.config[name], c.path.At(name)
	c.problems.Check(at, names.Required("a dataset's name", name))
	c.problems.Check(at.At("trigger"), names.OneOf("trigger", d.Trigger, Any, All))
	for i, pattern := range d.Blobs {
		c.problems.Check(at.At("blobs", strconv.Itoa(i)), inbound.CheckBlobs(pattern))
	}
	for i, lineage := range d.Lineage {
		c.problems.Check(at.At("lineage", strconv.Itoa(i)), lineage.Check())
	}
	var settings policy
	if settings.join(d); d.Job == nil && (len(d.Sources) > 0 || settings != policy{}) {
		c.problems.Add(at, "dataset %s has sources or settings for a job, but no job to build it; add one, such as job: {engine: NAME, name: PIPELINE}", names.Quote(name))
	}
}

// add gives a dataset its node, which is that of an earlier one with the same job.
func (c *compiler) add(name string) {
	config := c.config[name]
	d := &dataset{name: name, freshness: config.Freshness, record: &record{Name: name}}
	c.datasets[name], c.byName = d, append(c.byName, d)

	var j *job
	if config.Job != nil {
		j = c.job(name, *config.Job)
	}
	if j != nil && c.shared[j.identity] != nil {
		d.node = c.shared[j.identity]
	} else {
		d.node = &node{job: j, alarm: -1}
		c.nodes = append(c.nodes, d.node)
	}
	if d.node.datasets = append(d.node.datasets, d); j == nil {
		return
	}
	c.shared[j.identity] = d.node
	first := d.node.datasets[0].name
	if len(d.node.datasets) == MaxDatasetsPerJob+1 {
		c.problems.Add(c.path.At(name, "job"), "one job can build at most %d datasets, and this is also the job of %s", MaxDatasetsPerJob, names.Quote(first))
	}
	d.node.job.rerunSafe = d.node.job.rerunSafe && j.rerunSafe
	for _, key := range d.node.job.join(config) {
		c.problems.Add(c.path.At(name, key), "%s has the same job as %s, which runs once for both, so they must agree on %s", names.Quote(name), names.Quote(first), key)
	}
}

func (c *compiler) job(dataset string, config Job) *job {
	at := c.path.At(dataset, "job")
	lane := c.lane(at, config)
	if lane == nil {
		return nil
	}
	told := !slices.ContainsFunc(lane.engines, func(e *engine.Entry) bool { return !e.IsToldDataset() })
	j := &job{lane: lane, name: config.Name, parameters: config.Parameters, rerunSafe: config.RerunSafe}
	if told && !config.Shared {
		j.name, j.identity = cmp.Or(j.name, dataset), strconv.Quote(dataset)
	}
	for _, e := range lane.engines {
		if err := fault.First(names.Required("a job's name", j.name), e.CheckJob(j.name, j.parameters)); err != nil {
			c.problems.Check(at, err)
			break
		}
	}
	text, _ := json.Marshal(j.parameters) // the decoder made them
	parameters := jsontext.Value(text)
	_ = parameters.Canonicalize(jsontext.CanonicalizeRawInts(false))
	if len(parameters) > maxParameterBytes {
		c.problems.Add(at.At("parameters"), "a job's parameters can be at most %d KiB", maxParameterBytes>>10)
	}
	name := j.name
	if lane.engines[0].IsFactory() {
		name = names.Fold(name)
	}
	j.definition = fmt.Sprintf("%s %q %s", lane.kind, name, parameters)
	j.identity += lane.title + j.definition
	return j
}

func (c *compiler) link(n *node) {
	linked := map[*dataset]int{}
	for _, d := range n.datasets {
		listed := map[string]bool{}
		for i, source := range c.config[d.name].Sources {
			from := c.datasets[source.Name]
			if problem := c.checkSource(d, source, listed[source.Name]); problem != "" {
				c.problems.Add(c.path.At(d.name, "sources", strconv.Itoa(i)), "%s", problem)
				continue
			}
			listed[source.Name], d.sources = true, append(d.sources, source)
			if j, again := linked[from]; again { // the stricter reading of the two holds
				n.sources[j].Passive, n.sources[j].Optional = n.sources[j].Passive && source.Passive, n.sources[j].Optional && source.Optional
			} else if from.node != n { // a job does not wait for its own output
				linked[from], n.sources = len(n.sources), append(n.sources, edge{source, from})
			}
		}
	}
	for _, e := range n.sources {
		if !e.Passive {
			e.from.readers = append(e.from.readers, n)
		}
	}
}

func (c *compiler) checkSource(d *dataset, source Source, repeated bool) (problem string) {
	const mostHints = 20 // each compares every name
	switch name := names.Quote(source.Name); {
	case c.datasets[source.Name] == nil && len(*c.problems) < mostHints:
		return fmt.Sprintf("there is no dataset %s; %s (one that changes from outside is listed as NAME: {})", name, names.Hint(source.Name, c.names))
	case c.datasets[source.Name] == nil:
		return "there is no dataset " + name
	case repeated:
		return "source " + name + " is listed twice"
	case source.Name == d.name && !source.Passive:
		return fmt.Sprintf("dataset %s is its own source, which is a cycle: %s -> %[2]s; remove it, or make it passive", name, d.name)
	case source.MaxAge != 0 && (d.node.job == nil || d.node.job.trigger != All || source.Passive || source.Optional):
		return "maxAge applies only to a source that trigger: all waits for"
	}
	return ""
}

func (c *compiler) finish(n *node) {
	j, at := n.job, c.path.At(n.datasets[0].name)
	if j == nil {
		return
	}
	switch {
	case j.maxDelay != 0 && (j.quiet == 0 || j.maxDelay < j.quiet):
		c.problems.Add(at.At("maxDelay"), "maxDelay is the ceiling of quiet, so it needs a quiet that is no longer")
	case j.timeZone != "" && j.schedule == "":
		c.problems.Add(at.At("timeZone"), "timeZone means nothing without schedule")
	case j.schedule != "":
		var err error
		j.times, err = timetable.Parse(j.schedule, j.timeZone)
		c.problems.Check(at.At("schedule"), err)
	}
	j.fillDefaults()

	c.byJob[names.Fold(j.name)] = append(c.byJob[names.Fold(j.name)], n)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// sign gives each job, and the graph, the fingerprint that is stored for it. Validation has no use for them.
func (g *graph) sign(config Config) {
	whole := sha256.New()
	for _, first := range g.byName {
		n := first.node
		if first != n.datasets[0] {
			continue
		}
		if n.job != nil {
			n.sign()
			fmt.Fprintf(whole, "%s %v %s %t;", n.job.definition, n.job.policy, n.job.lane.title, n.job.rerunSafe)
		}
		for _, d := range n.datasets {
			fmt.Fprintf(whole, "%q %v %d;", d.name, config[d.name].Sources, d.freshness)
		}
	}
	g.fingerprint = hex.EncodeToString(whole.Sum(nil)[:12])
}

func (n *node) sign() {
	inputs := make([]string, len(n.sources))
	for i, e := range n.sources {
		inputs[i] = e.Name
	}
	slices.Sort(inputs)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", n.job.definition, inputs))
	n.job.definition, n.job.identity = hex.EncodeToString(sum[:8]), ""
}
