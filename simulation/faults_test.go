package simulation_test

import (
	"context"
	"errors"
	"strings"
	"time"
)

// faults holds the chance of each, for every call that an instance makes.
type faults struct {
	Crash, Pause, Throttle, Refuse, LoseRequest, LoseReply, Late float64
	// Caller is the chance that a call to an instance is lost, late or repeated.
	Caller float64
	// Skew is the most that an instance's clock is off.
	Skew time.Duration
}

// latest is the longest that a call is held up on its way, or an instance paused.
const latest = 90 * time.Second

var (
	errCrashed   = errors.New("the instance has crashed")
	errRefused   = errors.New("connection refused")
	errThrottled = errors.New("throttled")
	errLost      = errors.New("connection reset")
)

// errand is one call from an instance to another system.
type errand struct {
	verb, object string
	// region is where that system is, if it can be lost.
	region string
	// mayLag is how long after its caller has given up it can still take effect.
	mayLag time.Duration
	effect func()
}

// send makes a call, under the world's mutex. Only errRefused and errThrottled say that it had no effect.
func (p *instance) send(ctx context.Context, e errand) error {
	d := p.roll(p.name, e.verb, e.object)
	if strings.Contains(e.object, "/triggers/") && p.suffers(d, 20*p.faults.Pause, "pauses") { // few calls are these, and they take no condition
		p.pausedUntil = max(p.pausedUntil, p.now()+d.between(0, latest/3))
	}
	if p.mishap(d); p.life.Err() != nil {
		return errCrashed
	}
	if ctx.Err() != nil {
		return errors.Join(errRefused, ctx.Err())
	}
	p.sleep(d.between(time.Millisecond, p.Latency))
	err := p.deliver(ctx, d, e)
	if p.trace != nil && (err != nil || e.verb != "get" && e.verb != "list") {
		p.note("%s: %s %s: %v", p.name, e.verb, e.object, err)
	}
	if err == nil {
		err = ctx.Err()
	}
	// A reply that came in time is read after a pause, however stale it is by then.
	if p.mishap(d); p.life.Err() != nil {
		return errCrashed
	}
	return err
}

func (p *instance) deliver(ctx context.Context, d dice, e errand) error {
	const patience = 5 * time.Second
	switch f := p.faults; {
	case p.regions.lost[e.region] && d.chance(0.5), p.suffers(d, f.Refuse, "refusals"):
		return errRefused
	case p.suffers(d, f.Throttle, "throttles"):
		return errThrottled
	case p.regions.lost[e.region], p.suffers(d, f.LoseRequest, "lost requests"):
	case p.suffers(d, f.LoseReply, "lost replies"):
		e.effect()
	case p.suffers(d, f.Late, "late calls"):
		p.spawn(p.name+e.object, func(a *actor) {
			a.pause(0, e.mayLag)
			a.note("%s: %s %s arrives late", p.name, e.verb, e.object)
			e.effect()
		})
	default:
		e.effect()
		return nil
	}
	return errors.Join(errLost, p.wait(ctx, d, d.pick(p.Latency, patience)))
}

// mishap may crash or pause an instance, and returns once it can go on.
func (p *instance) mishap(d dice) {
	switch {
	case p.life.Err() != nil:
		return
	case p.suffers(d, p.faults.Crash, "crashes"):
		p.note("%s crashes", p.name)
		p.kill()
	case p.now() >= p.pausedUntil && p.suffers(d, p.faults.Pause, "pauses"):
		p.pausedUntil = p.now() + d.between(0, d.pick(time.Second, 15*time.Second, latest))
		p.note("%s is paused until %.3f", p.name, p.pausedUntil.Seconds())
	}
	for p.now() < p.pausedUntil {
		p.sleep(p.pausedUntil - p.now() + d.between(0, time.Millisecond))
	}
}

func (w *world) suffers(d dice, chance float64, fault string) bool {
	if chance == 0 || !d.chance(chance) {
		return false
	}
	w.counts[fault]++
	return true
}
