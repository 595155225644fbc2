package orchestration

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-hq/signalbox/internal/crew"
	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/replica"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Gate is what refreshes need of the witness and the gate.
type Gate interface {
	Primary(ctx context.Context, group string) (Primary, error)
	// Epoch also answers for a name that has left the configuration.
	Epoch(ctx context.Context, group string) (int64, error)
	// Admit enters a run in its group, so that a drain waits for it. It is safe to repeat.
	Admit(ctx context.Context, run *Run) (Admission, error)
	// End ends a run's admission, unless a failover has voided it.
	End(ctx context.Context, run *Run) (voided bool, err error)
	// TurnedAway returns what the gate said to an engine's run that it did not admit, or "".
	// Unsure means that it was also told to run.
	TurnedAway(ctx context.Context, engineRun string) (why string, unsure bool, err error)
}

// Primary is where a group's jobs run.
type Primary struct {
	Region, Engine string
	Epoch          int64
	Draining       bool
}

// Admission answers [Gate.Admit].
type Admission int

// The answers.
const (
	Admitted Admission = iota
	// Refused means that the run was never admitted.
	Refused
	// Revoked means that it was, and that a failover has voided it.
	Revoked
)

// Options are what a service needs from its surroundings.
type Options struct {
	Settings
	Places
	Gate Gate
	// Keep is how long ended runs stay in the history.
	Keep time.Duration
	Log  *slog.Logger
}

// Service refreshes the datasets in a store.
type Service struct {
	db      *store.DB
	engines engine.Set
	groups  Gate
	maxRuns int
	keep    time.Duration
	log     *slog.Logger

	// Outside a transaction, only what graph has from the configuration may be used.
	graph  *graph
	state  *replica.Replica[head, entry]
	memory *memory

	// serving is set while [Service.Serve] is there to be woken.
	serving   atomic.Bool
	wake      crew.Bell
	lingering sync.WaitGroup
}

// New returns a service for a configuration that has been validated.
func New(db *store.DB, config Config, opts Options) *Service {
	g := compile(config, nil, opts.Places, new(fault.Problems))
	g.sign(config)
	return &Service{
		db: db, engines: opts.Engines, groups: opts.Gate, maxRuns: cmp.Or(opts.MaxRuns, defaultMaxRuns), keep: opts.Keep, log: opts.Log,
		graph: g, state: replica.New(db, replicaName, replicaFormat, g), memory: newMemory(), wake: crew.NewBell(),
	}
}

// Visitors prune the history and the ids of changes.
func (s *Service) Visitors() []store.Visitor {
	return []store.Visitor{history.Expiry(s.db), changeIDs.Expiry(s.db)}
}

// do runs decide on the latest state, and stores what it changes. It may be
// run again, and must change nothing if it returns an error.
func (s *Service) do(ctx context.Context, by event.Actor, decide func(*change) error) error {
	return s.state.Do(ctx, s.op(by, decide))
}

func (s *Service) op(by event.Actor, decide func(*change) error) replica.Op[head, entry] {
	return replica.Op[head, entry]{Apply: func(txn *replica.Txn[head, entry]) error {
		c := &change{graph: s.graph, Txn: txn, service: s, by: by}
		c.noteRestore()
		c.introduce()
		return decide(c)
	}}
}

// view is do for a caller that needs the verdicts.
func (s *Service) view(ctx context.Context, by event.Actor, decide func(*change) error) error {
	return s.do(ctx, by, func(c *change) error {
		c.settle(c.Now)
		return decide(c)
	})
}

func (s *Service) datasetNamed(name string) (*dataset, error) {
	if d := s.graph.datasets[name]; d != nil {
		return d, nil
	}
	if err := names.Required("dataset", name); err != nil {
		return nil, err
	}
	known := make([]string, len(s.graph.byName))
	for i, d := range s.graph.byName {
		known[i] = d.name
	}
	return nil, fault.New(fault.NotFound, "unknown_dataset", "there is no dataset %s; %s", names.Quote(name), names.Hint(name, known))
}
