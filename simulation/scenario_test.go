package simulation_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/bus"
	"github.com/signalbox-hq/signalbox/internal/config"
)

// scenario is what a seed has picked. Each leaves out most kinds of work and of
// fault, since a mild one that has them all reaches few corners.
type scenario struct {
	seed      uint64
	Storm     time.Duration
	Instances int
	// Serve gives one instance the loops of signalbox serve, in place of ticks.
	Serve    bool
	Latency  time.Duration
	QueryLag time.Duration
	Faults   faults

	// Leases and Runs count the callers with a lease, and the factories' runs.
	Leases, Runs       int
	Failovers, Outages int
	Automatic          bool

	Graph []node
	// Changes counts those of the sources. Restless makes them go on all through the storm.
	Changes, ByHand int
	// Meddlers pause a dataset for a while, or ask for its refresh.
	Meddlers int
	Restless bool
	JobsFail float64

	Bus      bus.Mode
	Messages int

	first       *edition
	Deployments []*edition
}

// node is a dataset. One without sources has no job.
type node struct {
	Name                 string
	Sources              []string
	InFactory, RerunSafe bool
}

// edition is one version of the configuration file.
type edition struct {
	number int
	group  string
	text   string
	config config.Config
}

func newScenario(seed uint64) *scenario {
	d := newDice(seed, 0)
	s := &scenario{
		seed: seed, Storm: d.between(40*time.Second, 100*time.Second), Instances: d.pick(2, 3), Serve: d.chance(0.04),
		Latency: d.pick(10*time.Millisecond, 50*time.Millisecond, 400*time.Millisecond), QueryLag: d.pick(0, 0, 5*time.Second, 2*time.Minute),
	}
	if d.chance(0.85) {
		some := func(most float64) float64 { return d.pick(0, 0, most/5, most) }
		s.Faults = faults{
			Crash: some(0.004), Pause: some(0.01), Throttle: some(0.1), Refuse: some(0.05), LoseRequest: some(0.03), LoseReply: some(0.1), Late: some(0.1),
			Caller: some(0.2), Skew: d.pick(0, 2*time.Second, 10*time.Minute),
		}
	}
	leases, runs, failovers, datasets, messages := s.addLeases, s.addRuns, s.addFailovers, s.addDatasets, s.addMessages
	themes := [][]func(dice){
		{leases},
		{leases},
		{leases, failovers},
		{leases, failovers},
		{runs, failovers},
		{runs, failovers},
		{datasets},
		{datasets},
		{failovers, datasets},
		{messages},
		{leases, runs, failovers, datasets, messages},
	}
	for _, add := range d.pick(themes...) {
		add(d)
	}
	s.first = s.edit(1, "sales")
	if d.chance(0.25) && !s.Restless {
		s.Deployments = []*edition{s.edit(2, d.pick("sales", "sales", "renamed")), s.first}[:d.pick(1, 2)]
	}
	return s
}

func (s *scenario) addLeases(d dice) {
	s.Leases = 3 + d.IntN(10)
}

func (s *scenario) addRuns(d dice) {
	s.Runs = 2 + d.IntN(5)
}

func (s *scenario) addFailovers(d dice) {
	s.Failovers, s.Outages, s.Automatic = d.IntN(4), d.pick(0, 0, 1, 2), d.chance(0.25)
}

func (s *scenario) addMessages(d dice) {
	s.Bus, s.Messages, s.Outages = d.pick(bus.ActiveActive, bus.ActivePassive, bus.Paired), 2+d.IntN(8), d.IntN(3)
}

func (s *scenario) addDatasets(d dice) {
	s.Graph, s.Changes, s.JobsFail = []node{{Name: "d0"}, {Name: "d1"}}[:d.pick(1, 2)], 1+d.IntN(4), d.pick(0, 0, 0.1, 0.5)
	inFactory := d.pick(0, 0.3)
	switch quiet := s.Faults == (faults{}); {
	case s.Failovers+s.Outages > 0:
		inFactory = 0.6
	case quiet && d.chance(0.4):
		inFactory, s.Changes, s.JobsFail = 1, d.pick(0, 0, 1), 0 // so that runs by hand are seen to count
	case quiet && d.chance(0.6):
		s.Restless, s.Storm, s.JobsFail, inFactory = true, time.Minute, 0, 0
	}
	if s.Faults != (faults{}) {
		s.Meddlers = d.pick(0, 0, 1, 2)
	}
	for range 2 + d.IntN(3) {
		n := node{Name: fmt.Sprint("d", len(s.Graph)), InFactory: d.chance(inFactory), RerunSafe: d.chance(0.3)}
		for _, i := range d.Perm(len(s.Graph))[:min(len(s.Graph), d.pick(1, 2, 2))] {
			n.Sources = append(n.Sources, s.Graph[i].Name)
		}
		if s.Graph = append(s.Graph, n); n.InFactory {
			s.ByHand = max(d.IntN(3), 1-s.Changes)
		}
	}
}

func (s *scenario) hasFactories() bool {
	return s.Runs > 0 || slices.ContainsFunc(s.Graph, func(n node) bool { return n.InFactory })
}

func (s *scenario) hasGroup() bool {
	return s.Leases+s.Failovers > 0 || s.Automatic || s.hasFactories()
}

const (
	attempts   = 2
	jobTimeout = 2 * time.Minute
	cooldown   = time.Minute
)

var capacities = map[string]int{"mutex": 1, "pool": 2}

// edit writes a configuration. The second puts the regions in the other order, and edits the last dataset's job.
func (s *scenario) edit(number int, group string) *edition {
	var file strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&file, format+"\n", args...) }
	line("locks: {pool: {capacity: %d}}", capacities["pool"])
	line("engines:\n  hook: {type: webhook, url: 'http://hook.invalid/run'}")
	var regions []string
	for _, region := range regionNames {
		spec := "name: " + region
		if s.hasFactories() {
			line("  %s: {type: datafactory, auth: none, url: 'http://%[1]s.invalid%s%[1]s'}", region, factoryPath)
			spec += ", engine: " + region
		}
		if s.Automatic {
			spec += ", checks: [" + region + "]"
		}
		regions = append(regions, "{"+spec+"}")
	}
	if number == 2 {
		slices.Reverse(regions)
	}
	if s.hasGroup() {
		line("groups:\n  %s:\n    regions: [%s]\n    recovery: {rerunSafe: [%s]}", group, strings.Join(regions, ", "), safePipeline)
	}
	if s.Automatic {
		line("    failover: {mode: automatic, cooldown: %s}\nchecks:", cooldown)
		for _, region := range regionNames {
			line("  %s: {type: http, url: 'http://%[1]s.invalid/ping', every: 10s, downAfter: 2}", region)
		}
	}
	line("datasets:")
	for i, n := range s.Graph {
		job := fmt.Sprintf("engine: hook, parameters: {edition: %d}", 1+(number-1)*((i+1)/len(s.Graph)))
		if n.InFactory {
			job = fmt.Sprintf("group: %s, name: %s", group, n.Name)
		}
		if n.Sources == nil {
			line("  %s: {}", n.Name)
			continue
		}
		line("  %s: {sources: [%s], job: {%s, rerunSafe: %t}, timeout: %s, retry: {attempts: %d, backoff: 5s}}",
			n.Name, strings.Join(n.Sources, ", "), job, n.RerunSafe, jobTimeout, attempts)
	}
	parsed, err := config.Parse("signalbox.yaml", []byte(file.String()))
	must(err)
	return &edition{number: number, group: group, text: file.String(), config: parsed}
}

// must is for what can fail only through a mistake in the simulation, or a broken limit of the store.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
