package recovery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const (
	switchesAtOnce = 16
	// mostSwitches is as many as a factory's pace allows within one pass.
	mostSwitches = 400
	// Triggers that have been tried this often take turns, mostRetries to a pass, since a factory allows few writes an hour.
	eagerTries  = 3
	mostRetries = 40
)

// switchboard brings a factory's triggers to the states of a step's items.
type switchboard struct {
	*pass
	factory engine.Factory
	// triggers is the last listing, by folded name.
	triggers map[string]*engine.Trigger
	// tried holds the items that this pass has made a call for.
	tried map[*Item]bool
	// hold returns why a trigger must not be started, or "".
	hold func(*Item) string
}

func (p *pass) newSwitchboard(ctx context.Context) (*switchboard, error) {
	factory, err := p.factory()
	if err != nil {
		return nil, err
	}
	b := &switchboard{pass: p, factory: factory, tried: map[*Item]bool{}, hold: func(*Item) string { return "" }}
	return b, b.read(ctx)
}

func (b *switchboard) read(ctx context.Context) error {
	triggers, err := b.ownTriggers(ctx, b.factory)
	b.triggers = byName(triggers)
	return err
}

// addStops adds an item for each started trigger that has none, and returns those triggers.
func (b *switchboard) addStops() (added []engine.Trigger) {
	listed := map[string]bool{}
	for _, item := range b.step.Items {
		listed[names.Fold(item.Name)] = true
	}
	for _, key := range slices.Sorted(maps.Keys(b.triggers)) {
		if t := b.triggers[key]; t.Started && !listed[key] && len(b.step.Items) < 2*maxTriggers {
			b.step.Items, added = append(b.step.Items, Item{Name: t.Name, State: Pending, Stop: true}), append(added, *t)
		}
	}
	return added
}

// settle works in waves, each read back before the next, so that a trigger follows those that it depends on.
func (b *switchboard) settle(ctx context.Context) error {
	for {
		wave := b.nextWave()
		if len(wave) == 0 {
			return nil
		}
		var calls errgroup.Group
		calls.SetLimit(switchesAtOnce)
		for _, item := range wave {
			b.tried[item] = true
			calls.Go(func() error { return b.flip(ctx, item) })
		}
		if err := calls.Wait(); err != nil {
			return err
		}
		if err := b.read(ctx); err != nil {
			return err
		}
	}
}

// nextWave judges each item by the last listing, and returns those to make a call for.
func (b *switchboard) nextWave() (wave []*Item) {
	unstopped := map[string]string{} // by folded parent, a child that is yet to be stopped
	for _, item := range b.step.Items {
		if t := b.triggers[names.Fold(item.Name)]; item.Stop && t != nil && t.Started {
			for _, parent := range t.Parents {
				unstopped[names.Fold(parent)] = t.Name
			}
		}
	}
	for i := range b.step.Items {
		if item := &b.step.Items[i]; b.judge(item) && (!item.Stop || unstopped[names.Fold(item.Name)] == "" || b.isStubborn(unstopped[names.Fold(item.Name)])) {
			wave = append(wave, item)
		}
	}
	slices.SortStableFunc(wave, func(a, b *Item) int { return cmp.Compare(a.Tries, b.Tries) })
	eager := count(wave, func(item *Item) bool { return item.Tries < eagerTries })
	retried := count(slices.Collect(maps.Keys(b.tried)), func(item *Item) bool { return item.Tries > eagerTries })
	return wave[:min(len(wave), eager+max(mostRetries-retried, 0), mostSwitches-len(b.tried))]
}

// isStubborn reports whether a trigger has been told to stop in vain, and so is no reason to leave its parent running.
func (b *switchboard) isStubborn(name string) bool {
	return slices.ContainsFunc(b.step.Items, func(item Item) bool { return item.Tries > 0 && names.Same(item.Name, name) })
}

// judge brings an item up to date, and reports whether it needs a call.
func (b *switchboard) judge(item *Item) bool {
	t := b.triggers[names.Fold(item.Name)]
	switch {
	case item.State.isSettled():
	case slices.Contains(b.plan.Abandoned, b.step.itemKey(item.Name)):
		item.State, item.Detail = Dismissed, ""
	case (t != nil && t.Started) != item.Stop:
		item.State, item.Detail = Done, ""
	case b.tried[item]:
	case item.Stop:
		return true
	case t == nil:
		item.State, item.Detail = Failing, b.step.Region+" has no such trigger"
	case b.hold(item) != "":
		item.State, item.Detail = Held, b.hold(item)
	default:
		i := slices.IndexFunc(t.Parents, func(name string) bool {
			parent := b.triggers[names.Fold(name)]
			return parent == nil || !parent.Started
		})
		if i < 0 {
			return true
		}
		item.State, item.Detail = b.stateBehind(t.Parents[i]), "it depends on "+names.Quote(t.Parents[i])+", which is not started"
	}
	return false
}

// stateBehind returns the state of a trigger whose parent is not started.
func (b *switchboard) stateBehind(parent string) State {
	if slices.ContainsFunc(b.step.Items, func(item Item) bool { return !item.Stop && !item.State.isSettled() && names.Same(item.Name, parent) }) {
		return Pending
	}
	return Held
}

// flip leaves the item as it stands unless the next listing shows that the call worked.
func (b *switchboard) flip(ctx context.Context, item *Item) (err error) {
	if err := b.checkEpoch(ctx); err != nil {
		return err
	}
	if time.Now().After(*b.leased.Load()) { // after a stall, its timer may not have fired yet
		return errSuperseded
	}
	item.Tries++
	if item.Stop {
		err = b.factory.StopTrigger(ctx, item.Name)
	} else {
		err = b.factory.StartTrigger(ctx, *b.triggers[names.Fold(item.Name)])
	}
	if err == nil {
		item.State, item.Detail = Failing, "the factory accepted the call, but its state did not change"
	} else {
		b.note(item, err)
	}
	return nil
}
