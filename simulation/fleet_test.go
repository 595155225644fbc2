package simulation_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/functions"
	"github.com/signalbox-hq/signalbox/internal/app"
	"github.com/signalbox-hq/signalbox/internal/engine/connect"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// instance is one process of Signalbox, from its start to its crash.
type instance struct {
	*world
	app  *app.App
	name string
	// edition is the configuration that it was started with.
	edition     *edition
	host        http.Handler
	bus         busUser
	life        context.Context
	kill        context.CancelFunc
	pausedUntil time.Duration
}

// fleet is the places for instances. The first two have timers, as two function apps would.
type fleet struct {
	*world
	slots   []slot
	started int
}

type slot struct {
	edition *edition
	*instance
}

// at starts an instance if the slot's last one is dead.
func (f *fleet) at(i int) *instance {
	s := &f.slots[i]
	if s.instance == nil || s.life.Err() != nil {
		f.started++
		s.instance = f.start(fmt.Sprintf("instance %d.%d", i, f.started), s.edition)
	}
	return s.instance
}

func (f *fleet) start(name string, e *edition) *instance {
	p := &instance{world: f.world, name: name, edition: e}
	p.life, p.kill = context.WithCancel(context.Background())
	skew := f.roll(name).between(-f.Faults.Skew, f.Faults.Skew)
	f.note("%s starts with edition %d, and its clock is off by %s", name, e.number, skew)

	db := store.NewDB(tableClient{p})
	db.Clock = func() time.Time { return time.Now().Add(skew) }
	db.Jitter = func(most time.Duration) time.Duration {
		p.Lock()
		defer p.Unlock()
		return p.roll(name).between(0, most)
	}
	db.Sleep = func(ctx context.Context, d time.Duration) error {
		return store.Sleep(ctx, d+db.Jitter(time.Millisecond)) // a bubble fires timers of the same moment in no order
	}
	log := slog.New(slog.DiscardHandler)
	p.app = app.New(e.config, db, connect.Secrets{Transport: transport{p}}, log)
	// Drills change nothing unless they are asked to, and the bus has a timer of its own here.
	timers := slices.DeleteFunc(p.app.Timers(), func(t app.Timer) bool { return slices.Contains([]string{"drill", "relay", "publish", "watch"}, t.Name) })
	if f.Bus != "" {
		p.bus = f.messages.connect(p)
		timers = append(timers, app.Timer{Name: "bus", Work: p.bus.drain})
	}
	p.host = functions.Handler(nil, timers, log)
	return p
}

func (f *fleet) stop(i int) {
	if s := f.slots[i]; s.instance != nil {
		s.kill()
	}
}

func (p *instance) tick() {
	request := &http.Request{Method: http.MethodPost, RequestURI: "/tick"}
	p.outside(func() { p.host.ServeHTTP(httptest.NewRecorder(), request.WithContext(p.life)) })
}

// host runs a slot's timers until the storm is over.
func (f *fleet) host(a *actor, i int) {
	for a.pause(0, functions.TickEvery); !f.calm; {
		p, next := f.at(i), f.now()+functions.TickEvery
		if i == 1 && f.Serve {
			p.serve()
		} else {
			p.tick()
		}
		a.sleep(next - f.now())
	}
}

func (p *instance) serve() {
	ctx, stop := context.WithTimeout(p.life, p.Storm-p.now())
	defer stop()
	if p.Bus != "" {
		p.spawn(p.name+" receiver", func(a *actor) { a.outside(func() { p.bus.run(ctx) }) })
	}
	p.outside(func() { p.app.RunTimers(ctx) })
}

// deploy replaces the instances one by one, and may then roll back.
func (f *fleet) deploy(a *actor) {
	for _, e := range f.Deployments {
		a.pause(0, f.Storm/2)
		for i := range f.slots {
			a.note("slot %d is deployed with edition %d", i, e.number)
			f.counts["deployments"]++
			f.slots[i].edition = e
			f.stop(i)
			f.at(i).tick()
			a.pause(0, 40*time.Second)
		}
	}
}

// call is one request to whichever instance gets it. Do runs outside the world's mutex.
func (a *actor) call[T any](what string, do func(context.Context, *instance) (T, error)) (none T, _ error) {
	const callersPatience = 15 * time.Second
	type reply struct {
		value T
		err   error
	}
	replies := make(chan reply, 1)
	lost, repeated := a.suffers(a.dice, a.faults.Caller, "lost answers"), a.suffers(a.dice, a.faults.Caller, "repeated requests")
	if repeated || lost {
		a.muddled = true
		a.spawn(a.name+" again", func(late *actor) {
			late.pause(0, late.pick(50*time.Millisecond, 5*time.Second, latest))
			_, _ = late.handle(what+", a copy", do)
		})
	}
	if lost {
		a.pause(0, callersPatience)
		return none, errLost
	}
	a.spawn(a.name, func(request *actor) {
		value, err := request.handle(what, do)
		replies <- reply{value, err}
	})
	answer := reply{err: errLost}
	a.outside(func() {
		select {
		case answer = <-replies:
		case <-time.After(callersPatience):
		}
	})
	a.muddled = a.muddled || answer.err != nil
	return answer.value, answer.err
}

func (a *actor) handle[T any](what string, do func(context.Context, *instance) (T, error)) (value T, err error) {
	const requestBudget = 10 * time.Second
	p := a.fleet.at(a.IntN(len(a.fleet.slots)))
	a.note("%s: %s, to %s", a.name, what, p.name)
	ctx, cancel := context.WithTimeout(p.life, requestBudget)
	defer cancel()
	a.outside(func() { value, err = do(ctx, p) })
	if p.life.Err() != nil {
		err = errCrashed
	}
	if err != nil {
		a.note("%s: %s failed: %v", a.name, what, err)
		expected := fault.ClassOf(err) == fault.Unavailable || slices.Contains([]string{"stale_epoch", "group_unsettled", "paused"}, fault.Public(err).Code)
		a.require(expected, "API", "%s got the error %v", what, err)
	}
	return value, err
}

// insist repeats a call until it is answered.
func (a *actor) insist[T any](what string, do func(context.Context, *instance) (T, error)) (value T, err error) {
	for {
		if value, err = a.call(what, do); err == nil || a.broken != nil || fault.Public(err).Code == "stale_epoch" {
			return value, err
		}
		a.require(a.now() < a.Storm+time.Hour, "liveness", "%s still fails: %v", what, err)
		a.pause(time.Second, 5*time.Second)
	}
}
