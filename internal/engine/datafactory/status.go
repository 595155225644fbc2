package datafactory

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const (
	// Up to fewRuns are read one by one. More are looked for in listings first,
	// and at most mostReads of those that are not there are read.
	fewRuns   = 8
	mostReads = 50
	// queryLag is the longest that queries are taken to be behind.
	queryLag = 5 * time.Minute
)

// Status implements [engine.Engine].
//
// Only a query finds a run's children, and queries lag: one may not yet show a
// child that was started just before its parent ended. But once a query shows
// the parent as ended, a later one shows each child that is still going. So a
// run counts as ended only when it was listed as ended, or ended long ago,
// before the live runs were listed; or if its pipeline can have no children.
func (f *Factory) Status(ctx context.Context, runIDs []string) map[string]engine.Status {
	look := &look{Factory: f, began: f.db.Time(), statuses: map[string]engine.Status{}, over: map[string]*run{}}
	var err error
	if len(runIDs) > fewRuns {
		err = look.many(ctx, runIDs)
	} else {
		err = look.few(ctx, runIDs)
	}
	for _, id := range runIDs {
		if _, known := look.statuses[id]; !known {
			look.statuses[id] = engine.Unchecked(fault.First(err, engine.Unavailable("its turn has not come")))
		}
	}
	return look.statuses
}

// look is one inquiry about some runs.
type look struct {
	*Factory
	// began is before any listing, however long they take.
	began time.Time

	mu       sync.Mutex
	statuses map[string]engine.Status
	// over holds the runs that have ended, but whose children may not have.
	over map[string]*run
	// missing holds those that the factory did not find.
	missing []string
}

func (l *look) few(ctx context.Context, ids []string) error {
	l.readEach(ctx, ids)
	if len(l.over) == 0 {
		if len(l.missing) == 0 {
			return nil
		}
		return l.concludeMissing(l.Health(ctx))
	}
	var listedAsEnded []run
	if age, recent := l.oldestRecentEnd(); recent {
		var err error
		if listedAsEnded, err = l.listEnded(ctx, age.Truncate(time.Minute)+2*time.Minute); err != nil {
			return err
		}
	}
	family, err := l.survey(ctx)
	if err != nil {
		return err
	}
	l.conclude(ctx, byID(listedAsEnded), family)
	return l.concludeMissing(nil)
}

func (l *look) many(ctx context.Context, ids []string) error {
	ended, err := l.listEnded(ctx, 2*queryLag)
	if err != nil {
		return err
	}
	family, err := l.survey(ctx)
	if err != nil {
		return err
	}
	listedAsEnded := byID(ended)
	unlisted := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		r := listedAsEnded[keyOf(id)]
		if r == nil {
			r = family.live[keyOf(id)]
		}
		if r != nil {
			l.note(id, r)
		}
		return r != nil
	})
	rand.Shuffle(len(unlisted), func(i, j int) { unlisted[i], unlisted[j] = unlisted[j], unlisted[i] }) // so that each has its turn
	l.readEach(ctx, unlisted[:min(len(unlisted), mostReads)])
	l.conclude(ctx, listedAsEnded, family)
	return l.concludeMissing(nil)
}

func (l *look) readEach(ctx context.Context, ids []string) {
	var reads errgroup.Group
	reads.SetLimit(fewRuns)
	for _, id := range ids {
		reads.Go(func() error {
			r, err := l.get(ctx, id)
			l.mu.Lock()
			defer l.mu.Unlock()
			if err != nil {
				l.statuses[id] = engine.Unchecked(err)
			} else {
				l.note(id, r)
			}
			return nil
		})
	}
	_ = reads.Wait() // each failure is its run's status
}

func (l *look) note(id string, r *run) {
	switch {
	case r == nil:
		l.missing = append(l.missing, id)
	case r.ended():
		l.over[id] = r
	case r.Status == "":
		l.statuses[id] = engine.Unchecked(engine.Unavailable("%s gave no status", l.profile.Title()))
	default:
		l.statuses[id] = engine.Status{State: engine.Alive, Detail: "is " + engine.Brief(r.Status)}
	}
}

func (l *look) age(r *run) time.Duration { return l.began.Sub(r.changed()) }

func (l *look) oldestRecentEnd() (age time.Duration, recent bool) {
	for _, r := range l.over {
		if l.age(r) < queryLag {
			age, recent = max(age, l.age(r)), true
		}
	}
	return age, recent
}

func (l *look) conclude(ctx context.Context, listedAsEnded map[string]*run, family *family) {
	childless := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(l.over)) {
		r := l.over[id]
		unsettled := listedAsEnded[keyOf(id)] == nil && l.age(r) < queryLag
		if _, asked := childless[r.Pipeline]; unsettled && !asked {
			childless[r.Pipeline] = l.isChildless(ctx, r.Pipeline)
		}
		ended := "has ended as " + r.Status
		survivors, err := family.survivorsOf(ctx, r)
		switch {
		case err != nil:
			l.statuses[id] = engine.Unchecked(err)
		case len(survivors) > 0:
			child := survivors[0]
			l.statuses[id] = engine.Status{State: engine.Alive, Detail: ended + ", but its child run " + names.Quote(child.ID) +
				" of pipeline " + names.Quote(child.Pipeline) + " is " + engine.Brief(child.Status)}
		case unsettled && !childless[r.Pipeline]:
			l.statuses[id] = engine.Status{State: engine.Unknown, Detail: ended + ", but the history of " + l.profile.Title() + " cannot yet show whether its children have"}
		case r.is("Succeeded"):
			l.statuses[id] = engine.Status{State: engine.Succeeded, Detail: ended}
		default:
			l.statuses[id] = engine.Status{State: engine.Failed, Detail: ended, Message: engine.Excerpt(r.Message)}
		}
	}
}

// concludeMissing believes a 404 only from a factory that answers queries: a
// wrong URL gives one too.
func (l *look) concludeMissing(queryErr error) error {
	if queryErr != nil {
		return queryErr
	}
	for _, id := range l.missing {
		l.statuses[id] = l.profile.Unheard()
	}
	return nil
}
