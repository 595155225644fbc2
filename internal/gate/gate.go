// Package gate joins the witness and the locks: it admits runs, follows them to
// their end, and finishes a planned failover once none is left.
package gate

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/witness"
)

// Decision is what a pipeline should do.
type Decision string

// The decisions.
const (
	Run  Decision = "run"
	Skip Decision = "skip"
	Wait Decision = "wait"
)

// DecisionOf turns a lock's answer into a decision.
func DecisionOf(acquired bool, position int) Decision {
	switch {
	case acquired:
		return Run
	case position > 0:
		return Wait
	}
	return Skip
}

// The gate's own codes. It passes on those of the lock.
const (
	CodeAdmitted    lock.Code = "admitted"
	CodeStandby     lock.Code = "standby"
	CodeDraining    lock.Code = "draining"
	CodeObserved    lock.Code = "observed"
	CodeNotAdmitted lock.Code = "not_admitted"
)

// Request asks whether a run may start. It names a group, a lock or both.
type Request struct {
	Group  string `json:"group,omitzero"`
	Region string `json:"region,omitzero"`
	lock.Request
}

// Answer is the gate's decision, with what the witness and the lock said.
type Answer struct {
	Decision Decision
	// WouldHave is the decision that observe-only mode overruled, if any.
	WouldHave Decision
	Primary   string
	Epoch     int64
	// ExpiresAt is when an admission ends unless it is renewed.
	ExpiresAt time.Time
	lock.Result
}

// Service is the gate.
type Service struct {
	config  Config
	db      *store.DB
	witness *witness.Service
	locks   *lock.Service
	log     *slog.Logger
}

// New returns a gate for a configuration that has been validated.
func New(db *store.DB, config Config, groups *witness.Service, locks *lock.Service, log *slog.Logger) *Service {
	return &Service{config: config, db: db, witness: groups, locks: locks, log: log}
}

// Observes reports whether the gate only observes a group.
func (s *Service) Observes(group string) bool { return s.config.Observes(group) }

// Ask decides whether a run may start. Asking again renews its admission.
func (s *Service) Ask(ctx context.Context, by event.Actor, req Request) (answer Answer, err error) {
	if req.Region, err = s.regionOf(by, req); err != nil {
		return answer, err
	}
	if req.Request, err = s.locks.Resolve(req.Request); err != nil {
		return answer, err
	}
	if s.Observes(req.Group) {
		return s.observe(ctx, by, req)
	}
	return s.decide(ctx, by, req)
}

// regionOf returns the region that a request speaks for, if it names a group.
func (s *Service) regionOf(by event.Actor, req Request) (string, error) {
	switch {
	case req.Group == "" && req.Lock == "":
		return "", fault.Invalidf("send group and region, or lock, or all three")
	case req.Group == "" && req.Region != "":
		return "", fault.Invalidf("region means nothing without group")
	case req.Group == "":
		return "", nil
	}
	region, err := s.witness.Region(req.Group, cmp.Or(req.Region, by.Region))
	if err != nil {
		return "", err
	}
	return region, by.SpeaksFor(region)
}

func (s *Service) decide(ctx context.Context, by event.Actor, req Request) (answer Answer, err error) {
	if req.Group == "" {
		return s.askLock(ctx, by, req.Request)
	}
	err = s.db.RetryConflicts(ctx, func(attempt int) error {
		group, err := s.witness.Group(ctx, req.Group)
		if err != nil {
			return err
		}
		a := admission{Service: s, by: by, req: req, group: group, run: group.NewRun(req.Owner), retried: attempt > 0}
		answer, err = a.decide(ctx)
		answer.Primary, answer.Epoch = group.Primary(), group.Epoch()
		return err
	})
	return answer, err
}

func (s *Service) askLock(ctx context.Context, by event.Actor, req lock.Request) (Answer, error) {
	result, err := s.locks.Acquire(ctx, by, req)
	answer := Answer{Decision: DecisionOf(result.OK(), result.Position), Result: result, ExpiresAt: result.Holder.ExpiresAt}
	if result.OK() {
		answer.Code = CodeAdmitted
	}
	return answer, err
}
