package gate

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
)

// keepRuns matches a factory's history, within which any run can be rerun.
const keepRuns = 45 * 24 * time.Hour

var rulings = store.Kind[Ruling]{Name: "ruling", Format: 1}

// Ruling is the last decision about one of a run's requests. A run has one for
// each group and lock that it has asked for.
type Ruling struct {
	Request  Request   `json:"request"`
	Decision Decision  `json:"decision"`
	Code     lock.Code `json:"code"`
	Reason   string    `json:"reason"`
	// First is when it first asked, and Time when it got this answer.
	First time.Time `json:"first"`
	Time  time.Time `json:"time"`
	Epoch int64     `json:"epoch,omitzero"`
	Token int64     `json:"token,omitzero"`
	// Started stays set once the run has been told to run, and Skipped once it has been told to skip.
	Started bool `json:"started,omitzero"`
	Skipped bool `json:"skipped,omitzero"`
	// RerunOf is the run whose request Signalbox made on this one's behalf.
	RerunOf string `json:"rerunOf,omitzero"`
}

// Rulings returns what was decided about an engine's run.
func (s *Service) Rulings(ctx context.Context, runID string, p store.Paging) (store.Page[Ruling], error) {
	if err := names.Required("owner", runID); err != nil {
		return store.Page[Ruling]{}, err
	}
	return store.Collect(p, rulings.At(ctx, s.db, runHome(runID), p.After), func(r store.Record[Ruling]) (Ruling, bool, error) {
		return r.Value, true, nil
	})
}

// rulingsOf returns all of a run's rulings, by subject.
func (s *Service) rulingsOf(ctx context.Context, runID string) (map[string]Ruling, error) {
	all := map[string]Ruling{}
	for record, err := range rulings.At(ctx, s.db, runHome(runID), "") {
		if err != nil {
			return nil, err
		}
		all[record.Value.Request.subject()] = record.Value
	}
	return all, nil
}

// keep stores a decision, with its events, unless the run already has the
// same. It reports whether this is the first time that the request was admitted.
func (s *Service) keep(ctx context.Context, req Request, answer Answer, rerunOf string, events ...event.Event) (first bool, err error) {
	key := rulings.Key(runHome(req.Owner), store.ID(req.subject()))
	err = s.db.RetryConflicts(ctx, func(attempt int) (err error) {
		record := rulings.Assume(key, store.Absent, answer.Now)
		if attempt > 0 || answer.Known || answer.Now.Earliest.IsZero() {
			if record, err = rulings.Get(ctx, s.db, key); err != nil {
				return err
			}
		}
		was := record.Value
		first = answer.Decision == Run && !was.Started
		same := was.Decision == answer.Decision && was.Code == answer.Code && was.Token == answer.Holder.Token && was.RerunOf == rerunOf
		if ownWord := record.Exists() && was.RerunOf == ""; same || ownWord && rerunOf != "" {
			return nil
		}
		record.Value = Ruling{
			Request: req, Decision: answer.Decision, Code: answer.Code, Reason: answer.Reason,
			First: cmp.Or(was.First, record.Now.Earliest), Time: record.Now.Earliest,
			Epoch: answer.Epoch, Token: answer.Holder.Token, Started: was.Started || answer.Decision == Run, RerunOf: rerunOf,
			Skipped: was.Skipped || answer.Decision == Skip && rerunOf == "",
		}
		tx := s.db.Begin(key)
		record.Save(tx, record.Now.Deadline(keepRuns))
		event.Record(tx, record.Now, events...)
		return tx.Commit(ctx)
	})
	return first, err
}

// subject is the same for two requests if one repeats the other.
func (r Request) subject() string { return names.Fold(r.Group) + "/" + names.Fold(r.Lock) }

func runHome(runID string) store.Home { return store.HomeOf(strings.ToLower(runID)) }
