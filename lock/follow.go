package lock

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// Engines tells what has become of runs.
type Engines interface {
	Status(ctx context.Context, runs []engine.Ref) Reports
}

// Reports holds what engines have said of runs. A run that is not there is unknown.
type Reports = map[engine.Ref]engine.Status

// watchlists let a sweep find the claims that follow runs without reading every
// lock. One is written only together with its lock, and only when it changes.
var watchlists = store.Kind[Watchlist]{Name: "watch", Format: 1}

// Watchlist holds the claims on one lock that follow runs.
type Watchlist struct {
	Lock   string    `json:"lock"`
	Claims []Watched `json:"claims"`
}

// Watched is a claim that follows a run.
type Watched struct {
	Owner string `json:"owner"`
	engine.Watch
	// Until is when a holder's lease ends, in Unix seconds. A waiter has none.
	Until int64 `json:"until,omitzero"`
}

// Run returns the run that the claim follows.
func (w Watched) Run() engine.Ref { return engine.Ref{Engine: w.Engine, RunID: w.Owner} }

// Changes reports whether a status would change the claim.
func (w Watched) Changes(status engine.Status, now store.Now) bool {
	if w.Until == 0 {
		return status.Ended()
	}
	return w.Judge(status, now.Reached(time.Unix(w.Until, 0))) != engine.Unchanged
}

// Watchlists yields a list for each lock that has a claim which follows a run.
func (s *Service) Watchlists(ctx context.Context) iter.Seq2[store.Record[Watchlist], error] {
	return watchlists.All(ctx, s.db, "")
}

// Report frees a lock from the runs that have ended, and notes those that live.
func (s *Service) Report(ctx context.Context, name string, reports Reports) error {
	t := s.target(name, event.System, Scope{})
	t.reports = reports
	return s.update(ctx, t, func(*change, *store.Tx) error { return nil })
}

func (s *state) watched() (claims []Watched) {
	for _, h := range s.Holders {
		if h.Watch.Follows() {
			claims = append(claims, Watched{h.Owner, h.Watch, h.ExpiresAt.Unix()})
		}
	}
	for _, w := range s.Waiters {
		if w.Watch.Follows() {
			claims = append(claims, Watched{Owner: w.Owner, Watch: w.Watch})
		}
	}
	return claims
}

func stageWatchlist(tx *store.Tx, c *change, before []Watched) {
	after := c.watched()
	if slices.Equal(before, after) {
		return
	}
	version := store.Present
	if len(before) == 0 {
		version = store.Absent
	}
	list := watchlists.Assume(watchlists.Key(homeOf(c.Name)), version, c.now)
	if list.Value = (Watchlist{Lock: c.Name, Claims: after}); len(after) == 0 {
		list.Delete(tx)
	} else {
		list.Save(tx, time.Time{})
	}
}

func (c Claim) run() engine.Ref { return engine.Ref{Engine: c.Watch.Engine, RunID: c.Owner} }

// obstacles returns the runs that stand between a caller and the lock, and that
// nobody has asked about yet.
func (c *change) obstacles(req Request) (runs []engine.Ref) {
	ahead, room, waiting := c.ahead(req.Owner), c.rules.Capacity-len(c.grants()), c.waiter(req.Owner) != nil
	if ahead < room || c.holder(req.Owner) != nil || c.sharedWith(req.Parent) != nil || req.Poll && !waiting {
		return nil
	}
	consider := func(claim Claim) {
		if _, asked := c.reports[claim.run()]; claim.Watch.Follows() && !asked {
			runs = append(runs, claim.run())
		}
	}
	if !waiting || ahead < c.rules.Capacity { // else those in front do the asking
		for _, h := range c.Holders {
			consider(h.Claim)
		}
	}
	for _, w := range c.Waiters[:ahead] {
		if silent := w.LapsesAt.Before(c.now.Deadline(patience - patienceSlack)); room > 0 && (silent || !waiting) {
			consider(w.Claim)
		}
	}
	return runs
}

// settleFollower is settleHolder for a grant that follows a run.
func (c *change) settleFollower(h *Holder) (ended bool) {
	status := c.reports[h.run()]
	switch h.Watch.Judge(status, c.now.Reached(h.ExpiresAt)) {
	case engine.Unchanged:
		return false
	case engine.Noted:
		c.dirty = true
		return false
	case engine.Vanished:
		c.dirty = true
		c.record(event.RunVanished, h.Claim, h.Token, fmt.Sprintf("%s stays with %s, which once ran but now %s. If that run is gone, break the lock.",
			c.title(), names.Quote(h.Owner), status.Detail)).Alert = true
		return false
	case engine.Lapsed:
		c.expire(*h, " and which "+status.Detail)
	case engine.Finished:
		c.record(event.LockReleased, h.Claim, h.Token, fmt.Sprintf("%s was freed: run %s %s.", c.title(), names.Quote(h.Owner), status.Detail))
		if status.State == engine.Succeeded {
			c.removeHolder(h.Owner)
		} else {
			c.interrupt(*h)
		}
	}
	return true
}
