package recovery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/orchestration"
)

// reruns is one look at all of a group's interrupted runs.
type reruns struct {
	*pass
	// listed holds them as they were read, by each folded id that they have.
	listed   map[string]*Run
	statuses map[engine.Ref]engine.Status
	origins  map[store.Key]store.Record[engine.Origin]
	// checkpoints reads each lock's once, by folded name.
	checkpoints map[string]func() (*lock.Checkpoint, error)
	// askUntil ends the asking of the lost region, which may hang.
	askUntil time.Time
}

func (p *pass) lookAt(ctx context.Context, runs []Run) (r reruns, err error) {
	r = reruns{pass: p, listed: map[string]*Run{}, checkpoints: map[string]func() (*lock.Checkpoint, error){}}
	var refs []engine.Ref
	for _, run := range runs {
		r.listed[strings.ToLower(run.Owner)], r.listed[strings.ToLower(cmp.Or(run.EngineRun, run.Owner))] = &run, &run
		if run.Unfinished {
			r.checkpoints[names.Fold(run.Locks[0])] = sync.OnceValues(func() (*lock.Checkpoint, error) { return p.Locks.Checkpoint(ctx, run.Locks[0], "") })
		}
		if !run.State.isSettled() && run.Launch.RunID != "" {
			refs = append(refs, run.Launch.ref())
		}
	}
	r.statuses = p.statusOf(ctx, slices.DeleteFunc(refs, func(ref engine.Ref) bool { return r.listed[strings.ToLower(ref.RunID)] != nil }))
	r.origins, err = p.allOrigins(ctx)
	r.askUntil = time.Now().Add(engine.Patience)
	return r, err
}

// rerunAll runs again, in the new primary, each interrupted run that may be.
func (p *pass) rerunAll(ctx context.Context) error {
	runs, err := p.runsOf(ctx, p.stored)
	if err := cmp.Or(err, p.checkEpoch(ctx)); err != nil { // a later plan's reruns would look stranded
		return err
	}
	r, err := p.lookAt(ctx, runs)
	if err != nil {
		return err
	}
	runs = slices.DeleteFunc(runs, func(run Run) bool { return run.State.isSettled() && run.Epoch < p.plan.Epoch })
	items := make([]Item, len(runs))
	var work errgroup.Group
	work.SetLimit(store.AtOnce)
	queues := p.queues(runs)
	for _, key := range slices.Sorted(maps.Keys(queues)) {
		work.Go(func() error { return r.advanceInTurn(ctx, runs, items, queues[key]) })
	}
	err = work.Wait()
	p.step.State, p.step.Detail = summarise(items, "No interrupted run is left to run again.")
	return err
}

// queues returns the indexes of runs, oldest first, with those that need the same mutex together.
func (p *pass) queues(runs []Run) map[string][]int {
	queues := map[string][]int{}
	for i, run := range runs {
		key := "run " + run.Owner
		if len(run.Locks) > 0 && p.Locks.Capacity(run.Locks[0]) == 1 {
			key = "lock " + names.Fold(run.Locks[0])
		}
		queues[key] = append(queues[key], i)
	}
	return queues
}

// advanceInTurn lets one run of a queue go at a time. The gate would only turn the others away.
func (r reruns) advanceInTurn(ctx context.Context, runs []Run, items []Item, queue []int) error {
	going := count(queue, func(i int) bool { return runs[i].isGoing() })
	for _, i := range queue {
		run := runs[i]
		if run.isGoing() {
			going--
		}
		if !run.State.isSettled() {
			var err error
			if run, err = r.advance(ctx, run, going == 0 || run.isGoing()); err != nil {
				return err
			}
		}
		items[i] = Item{Name: cmp.Or(run.Pipeline, run.Owner), State: run.State, Detail: run.Detail}
		if run.isGoing() {
			going++
		}
	}
	return nil
}

// isGoing reports whether its rerun has been sent, or is about to be sent again.
func (r *Run) isGoing() bool {
	return r.State == Running && r.Launch != Launch{}
}

func (r reruns) advance(ctx context.Context, was Run, itsTurn bool) (_ Run, err error) {
	run := was
	switch {
	case run.Dataset != "":
		run.State, run.Detail, err = r.followRefresh(ctx, run)
	case r.listed[strings.ToLower(run.Launch.RunID)] != nil:
		run.State, run.Detail = Done, "its rerun "+run.Launch.RunID+" was interrupted in turn, and is listed itself"
	case r.isStranded(run.Launch):
		run.Launch.RunID, run.Order = "", nil
		run.State, run.Detail, err = r.rerun(ctx, &run, itsTurn)
	case run.Launch.RunID != "":
		run.State, run.Detail = r.follow(ctx, &run.Launch, r.statuses[run.Launch.ref()])
	default:
		run.State, run.Detail, err = r.rerun(ctx, &run, itsTurn)
	}
	if err != nil {
		return was, err
	}
	if run.Launch.Failed > was.Launch.Failed || run.State == Held && run.Launch.Engine != "" {
		run.State, run.Order, run.Launch = Held, nil, Launch{Attempt: was.Launch.Attempt + 1, Failed: was.Launch.Failed + 1}
		run.Detail += r.mend(run)
	}
	if run.State == Done {
		run.Order = nil
	}
	if run.Launch == was.Launch && run.State == was.State && run.Detail == was.Detail && run.State != Failing && run.Order == was.Order && run.NeedsParameters == was.NeedsParameters {
		return run, nil
	}
	return r.changeRun(ctx, r.stored, run.Owner, func(stored *Run) {
		if stored.Intents != run.Intents { // a later pass, perhaps of a later plan, may have started it since
			return
		}
		stored.Launch, stored.NeedsParameters = run.Launch, run.NeedsParameters
		if stored.State != Dismissed {
			stored.State, stored.Detail = run.State, run.Detail
		}
		if was.Order != nil && run.Order == nil {
			stored.Order = nil
		}
	})
}

// isStranded reports whether a rerun went to an earlier primary, and has not been seen to end there.
func (r reruns) isStranded(l Launch) bool {
	target := r.group.region(r.plan.To).engine
	return l.RunID != "" && target != nil && l.Engine != target.ID && !r.statuses[l.ref()].Ended()
}

// followRefresh leaves the rerun to orchestration, which keeps to the same rules.
func (r reruns) followRefresh(ctx context.Context, run Run) (State, string, error) {
	refresh, err := r.Datasets.Find(ctx, run.Dataset, run.Owner)
	switch {
	case err != nil:
		return "", "", err
	case refresh.ID == "" || refresh.Outcome != "":
		return Done, "dataset " + names.Quote(run.Dataset) + " is free to be refreshed again", nil
	case run.Order != nil:
		_, err := r.Datasets.Abandon(ctx, event.Actor{Name: run.Order.By}, orchestration.Action{Dataset: run.Dataset, Reason: "its region was lost, and it is to be run again"}, "")
		return Running, "it is being abandoned", err
	case refresh.Doubt != "" && !r.isBeingCancelled(run):
		return Held, "it may still be writing " + names.Quote(run.Dataset) + ", whose job is not rerunSafe" + r.mend(run), nil
	}
	return Running, "its end is awaited", nil
}

// isBeingCancelled reports whether the run's end may be confirmed at any moment.
func (r reruns) isBeingCancelled(run Run) bool {
	state := r.plan.stateOf(CancelRuns)
	return run.needsCancel() && (state == Pending || state == Running)
}

func (r reruns) mend(run Run) string {
	return "; to run it again: " + command("recovery rerun", r.group.name, "--run "+names.Argument(run.Owner)+" --reason WHY")
}

// rerun starts a run again if that is allowed, needed and possible.
func (r reruns) rerun(ctx context.Context, run *Run, itsTurn bool) (State, string, error) {
	c, err := r.caseOf(ctx, *run)
	if err != nil {
		return "", "", err
	}
	job, state, why := c.decide()
	run.NeedsParameters = c.needsParameters()
	switch {
	case state != Done && run.Launch.Failed > 0 && run.Order == nil:
		return run.State, run.Detail, nil // it still says how its rerun failed
	case state == Held && run.Launch.Engine == "" && c.target != nil:
		return state, why + r.mend(*run), nil
	case state != "":
		return state, why, nil
	case !r.stored.Now().Reached(run.Launch.NotBefore):
		return run.State, run.Detail, nil
	case !itsTurn:
		return Pending, "it follows an earlier run of lock " + names.Quote(run.Locks[0]), nil
	}
	if intended, err := r.intend(ctx, run, c.target); err != nil || !intended {
		return Pending, "", err
	}
	state, why = r.start(ctx, &run.Launch, c.target, job)
	if state == Held && c.safe {
		state, run.Launch = Running, run.Launch.next(time.Time{}) // a twin would do no harm
	}
	return state, why, nil
}

// intend comes before a start: after another failover, it says that a rerun may be going elsewhere.
// It returns false if the run has been dismissed, or taken up by another pass, since it was read.
func (r reruns) intend(ctx context.Context, run *Run, target *engine.Entry) (intended bool, err error) {
	_, err = r.changeRun(ctx, r.stored, run.Owner, func(stored *Run) {
		if intended = stored.Intents == run.Intents && stored.State != Dismissed; !intended {
			return
		}
		if stored.Intents++; stored.Launch.Engine != target.ID { // a stranded rerun's id means nothing there
			stored.Launch.Engine, stored.Launch.RunID = target.ID, ""
		}
	})
	if intended {
		run.Intents++
	}
	return intended, err
}
