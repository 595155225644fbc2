package recovery

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/witness"
)

const (
	// These leave most of a factory's allowance to the gate itself.
	capturesPerSecond, capturesAtOnce = 1, 50
	// capturePatience is the most that remembering a run adds to the gate's answer.
	capturePatience = time.Second
	maxOriginBytes  = 256 << 10
	// keepOrigins is for groups that are no longer watched. A watch deletes those of runs that have ended.
	keepOrigins = 45 * 24 * time.Hour
)

// origins hold the parameters of admitted runs, which a lost region could not be asked for.
var origins = store.Kind[engine.Origin]{Name: "origin", Format: 1}

func originKey(stored *witness.Group, owner string) store.Key {
	return origins.Key(homeOf(stored), store.ID(owner))
}

// Admitted remembers the parameters of a factory's run that the gate has just
// admitted or queued, if it is rerunSafe or its group has checks. It never fails the
// request: what it leaves out, the next watch finds.
func (s *Service) Admitted(ctx context.Context, stored *witness.Group, run engine.Ref, pipeline string) {
	g := s.groups[names.Fold(stored.Name())]
	if g == nil || !s.isRerunSafe(g, pipeline) && (len(g.checks) == 0 || !s.captures.AllowN(stored.Now().Earliest, 1)) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, capturePatience)
	defer cancel()
	if _, err := s.capture(ctx, stored, run); err != nil {
		s.Log.DebugContext(ctx, "a run's parameters were left to the next watch", "owner", run.RunID, "error", err)
	}
}

func (s *Service) isRerunSafe(g *group, job string) bool {
	return job != "" && (names.Among(g.RerunSafe, job) || s.Datasets.IsRerunSafe(g.name, job))
}

// capture stores what a factory says of a run. One that it does not know has an empty origin.
func (s *Service) capture(ctx context.Context, stored *witness.Group, run engine.Ref) (engine.Origin, error) {
	e := s.Engines.ByID(run.Engine)
	if e == nil || e.Factory == nil {
		return engine.Origin{}, engine.Retired(run.Engine)
	}
	origin, err := e.Factory.Origin(ctx, run.RunID)
	if origin == nil || err != nil {
		return engine.Origin{}, err
	}
	size := 0
	for name, value := range origin.Parameters {
		if size += len(name) + len(value); size > maxOriginBytes {
			origin.Masked = append(origin.Masked, name)
			delete(origin.Parameters, name)
		}
	}
	record := origins.Assume(originKey(stored, run.RunID), store.Absent, stored.Now())
	record.Value = *origin
	tx := s.DB.Begin(record.Key)
	record.Save(tx, stored.Now().Deadline(keepOrigins))
	if err := tx.Commit(ctx); !errors.Is(err, store.ErrConflict) { // else another instance has done the same
		return *origin, err
	}
	return *origin, nil
}

func (p *pass) allOrigins(ctx context.Context) (map[store.Key]store.Record[engine.Origin], error) {
	all := map[store.Key]store.Record[engine.Origin]{}
	for record, err := range origins.At(ctx, p.DB, homeOf(p.stored), "") {
		if err != nil {
			return nil, err
		}
		all[record.Key] = record
	}
	return all, nil
}

// captureMissing remembers the admitted runs that are not yet, and forgets those that have ended.
func (p *pass) captureMissing(ctx context.Context) error {
	// These are listed first, so that one which is written meanwhile is not taken for stale.
	stale, err := p.allOrigins(ctx)
	if err != nil {
		return err
	}
	var missing []engine.Ref
	for record, err := range p.Witness.Runs(ctx, p.stored, "") {
		if err != nil {
			return err
		}
		run, key := record.Value, originKey(p.stored, record.Value.Owner)
		if _, known := stale[key]; !known && run.IsLive() && run.Watch.Follows() && run.Epoch == p.plan.Epoch {
			missing = append(missing, run.Ref())
		}
		delete(stale, key)
	}
	rand.Shuffle(len(missing), func(i, j int) { missing[i], missing[j] = missing[j], missing[i] }) // so that Debug runs starve no other
	var work errgroup.Group
	work.SetLimit(store.AtOnce)
	for _, run := range missing[:min(len(missing), 2*capturesAtOnce)] {
		work.Go(func() error {
			_, err := p.capture(ctx, p.stored, run)
			return err
		})
	}
	for batch := range slices.Chunk(slices.SortedFunc(maps.Values(stale), byKey), store.MaxWrites/2-1) {
		tx := p.DB.Begin(batch[0].Key)
		for _, record := range batch {
			record.Delete(tx)
		}
		work.Go(func() error { return tx.Commit(ctx) })
	}
	return work.Wait()
}

func byKey(a, b store.Record[engine.Origin]) int { return strings.Compare(a.Key.Row, b.Key.Row) }
