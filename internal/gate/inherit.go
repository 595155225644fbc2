package gate

import (
	"cmp"
	"context"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/lock"
)

// A rerun that skipped the gate may need its lock before the next sweep: to
// save a checkpoint, or to share it with a child.

// Save is [lock.Service.Save] for a run that may be a rerun, and so have an earlier run's token.
func (s *Service) Save(ctx context.Context, by event.Actor, in engine.Choice, req lock.Save) (lock.Outcome, error) {
	if e, err := s.engines.Choose(in); e != nil && e.Factory != nil && req.Token != 0 {
		inherited, err := s.inherit(ctx, e, req.Owner, req.Lock)
		if err != nil {
			return lock.Outcome{}, err
		}
		req.Token = cmp.Or(inherited, req.Token)
	} else if in.Engine != "" && err != nil {
		return lock.Outcome{}, err
	}
	return s.locks.Save(ctx, by, req)
}

// inheritForParent lets a child share a lock that its parent would otherwise then find busy.
func (s *Service) inheritForParent(ctx context.Context, req Request) {
	if req.Parent == "" || req.Lock == "" || !req.Watch.Follows() || req.Poll || req.Inherited {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, engine.Patience/2)
	defer cancel()
	if _, err := s.inherit(ctx, s.engines.ByID(req.Watch.Engine), req.Parent, req.Lock); err != nil {
		s.log.WarnContext(ctx, "could not tell whether a parent is a rerun", "parent", req.Parent, "error", err)
	}
}

// inherit returns the token that a run has as a rerun, after asking for it if need be, or 0.
func (s *Service) inherit(ctx context.Context, e *engine.Entry, runID, lockName string) (token int64, err error) {
	ruling, err := s.rulingOn(ctx, runID, lockName)
	if err == nil && (ruling == nil || ruling.RerunOf != "" && !ruling.Started) {
		if err = s.newCatcher(e, nil).catch(ctx, engine.Run{ID: runID}); err == nil {
			ruling, err = s.rulingOn(ctx, runID, lockName)
		}
	}
	if ruling == nil || ruling.RerunOf == "" {
		return 0, err
	}
	return ruling.Token, err
}

func (s *Service) rulingOn(ctx context.Context, runID, lockName string) (*Ruling, error) {
	all, err := s.rulingsOf(ctx, runID)
	for _, ruling := range all {
		if names.Same(ruling.Request.Lock, lockName) {
			return &ruling, nil
		}
	}
	return nil, err
}
