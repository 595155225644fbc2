package orchestration

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/store"
)

const (
	tendEvery = time.Second
	// A request starts runs for requestPlanning, and waits for their answers until requestPatience.
	requestPlanning = time.Second
	requestPatience = 3 * time.Second
	answerBudget    = 4 * time.Minute
	// tickPlanning leaves a timer's budget room for the slowest answer.
	tickPlanning = 3 * time.Minute
)

// Serve does the work as it arises, until ctx ends.
func (s *Service) Serve(ctx context.Context) {
	s.serving.Store(true)
	defer s.serving.Store(false)
	w := s.newShift()
	defer w.tasks.Wait()
	ticker := time.NewTicker(tendEvery)
	defer ticker.Stop()
	const logEvery = time.Minute // an outage should not write a line a second
	var logged time.Time
	for tend := true; ctx.Err() == nil && len(s.graph.nodes) > 0; {
		if err := errors.Join(w.plan(ctx, tend), w.takeError()); err != nil && ctx.Err() == nil && time.Since(logged) > logEvery {
			s.log.ErrorContext(ctx, "refreshing failed", "error", err)
			logged = time.Now()
		}
		tend = w.pause(ctx, ticker.C)
	}
}

// Tick does all that is due, and all that follows from it at once. Any number
// of instances may tick together.
func (s *Service) Tick(ctx context.Context) error {
	return s.work(ctx, true, tickPlanning)
}

// nudge starts what a change has made ready. Under a host that has no loop of
// its own the request does that, and leaves the rest to the tick.
func (s *Service) nudge(ctx context.Context) {
	if s.serving.Load() {
		signal(s.wake)
		return
	}
	// A slow call is not cut off with the request. Nothing depends on that: if the
	// host ends the process, a tick sends the same run again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerBudget)
	s.lingering.Go(func() {
		defer cancel()
		if err := s.work(ctx, false, requestPlanning); err != nil {
			s.log.WarnContext(ctx, "refreshing was left to the next tick", "error", err)
		}
	})
	_ = store.Sleep(ctx, requestPatience)
}

// Wait returns once the calls that requests began have ended.
func (s *Service) Wait() { s.lingering.Wait() }

// work plans until nothing is left to do or to wait for, or for as long as it may.
func (s *Service) work(ctx context.Context, mayTend bool, planning time.Duration) (err error) {
	if len(s.graph.nodes) == 0 {
		return nil
	}
	w := s.newShift()
	w.pollNow = true
	ticker := time.NewTicker(tendEvery)
	defer ticker.Stop()
	for tend, end := mayTend, time.Now().Add(planning); ; tend = w.pause(ctx, ticker.C) && mayTend {
		idle := w.going.Load() == 0 // read first: a task that ends after this may have made more work
		if err = w.plan(ctx, tend); err != nil || idle && w.started == 0 || time.Now().After(end) {
			break
		}
		w.pollNow = false
	}
	w.tasks.Wait()
	return errors.Join(err, w.takeError())
}

// shift is one spell of planning, with the calls that it has under way.
type shift struct {
	*Service
	tasks sync.WaitGroup
	going atomic.Int64
	// started counts the tasks of the last plan.
	started int
	// again is signalled when there may be more to plan.
	again chan struct{}
	// pollNow asks engines however lately they were asked.
	pollNow bool
	// tendOwed means that the last look at the runs did not reach them all.
	tendOwed bool
	failed   atomic.Pointer[error]
}

func (s *Service) newShift() *shift { return &shift{Service: s, again: make(chan struct{}, 1)} }

// pause waits for a reason to plan, and reports whether it is time to tend the runs.
func (w *shift) pause(ctx context.Context, ticks <-chan time.Time) (tend bool) {
	select {
	case <-ticks:
		return true
	case <-w.again:
	case <-w.wake:
	case <-ctx.Done():
	}
	return false
}

// plan decides in one transaction, and then starts the calls that it has decided on.
func (w *shift) plan(ctx context.Context, tend bool) error {
	if w.started = 0; ctx.Err() != nil {
		return ctx.Err()
	}
	tend = tend || w.tendOwed
	var a agenda
	var decided time.Time
	err := w.view(ctx, event.System, func(c *change) error {
		a, decided = c.agenda(tend, w.memory.copyAt(w.db.Clock())), w.db.Clock()
		return nil
	})
	if err != nil {
		return err
	}
	if w.tendOwed = tend && a.more; a.more {
		w.started++
		signal(w.again)
	}
	w.carryOut(ctx, a, decided)
	return nil
}

func (c *change) agenda(tend bool, out outside) (a agenda) {
	if tend {
		c.contest()
	}
	if c.settle(c.Now); !c.inCharge() {
		return a
	}
	if tend {
		c.tendRuns(&a, out)
	}
	if a.more = a.more || !c.doChores(); !a.more {
		c.settle(c.Now)
		c.launchReady(&a, out)
	}
	for i, run := range a.sends {
		a.sends[i] = c.withInputs(run)
	}
	return a
}

func (w *shift) carryOut(ctx context.Context, a agenda, decided time.Time) {
	for _, run := range a.sends {
		w.start(w.memory.take(run), func() error { return w.send(ctx, run, decided) })
	}
	for _, run := range a.cancels {
		w.start(w.memory.take(run), func() error { return w.cancel(ctx, run) })
	}
	for _, l := range a.surveys {
		w.start(w.memory.begin(l.title, decided, 0), func() error {
			found := w.survey(ctx, l)
			w.memory.change(func() { w.memory.surveys[l] = found })
			return nil
		})
	}
	for id, runs := range a.polls {
		if e := w.engines.ByID(id); e == nil || e.PollEvery() > 0 {
			w.start(w.memory.begin("poll "+id, decided, w.interval(e)), func() error { return w.poll(ctx, id, runs) })
		}
	}
	for group, runs := range a.groups {
		w.start(w.memory.begin("epoch "+group, decided, 0), func() error { return w.checkEpoch(ctx, group, runs) })
	}
}

// start runs a task and then done. If done is nil the task is not due.
func (w *shift) start(done func(), task func() error) {
	if done == nil {
		return
	}
	w.started++
	w.going.Add(1)
	w.tasks.Go(func() {
		if err := task(); err != nil {
			w.failed.Store(&err)
		}
		done()
		w.going.Add(-1)
		signal(w.again)
	})
}

func (w *shift) takeError() error {
	if err := w.failed.Swap(nil); err != nil {
		return *err
	}
	return nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
