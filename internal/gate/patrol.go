package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
)

const (
	// FollowEvery is how often [Service.Follow] should be called.
	FollowEvery = 30 * time.Second
	// patrolGap keeps many instances from making many times the queries. It is
	// short enough that a timer which fires early never loses its turn.
	patrolGap = FollowEvery * 2 / 3
	// alertAfter is how long an engine may be silent before a person is told.
	alertAfter = 5 * time.Minute
)

var patrols = store.Kind[patrolState]{Name: "patrol", Format: 1}

// patrolState is what instances share about sweeping one engine.
type patrolState struct {
	NotBefore   time.Time `json:"notBefore"`
	SilentSince time.Time `json:"silentSince,omitzero"`
	Alerted     bool      `json:"alerted,omitzero"`
}

// patrol sweeps an engine if that is due, and records whether it answered.
func (s *Service) patrol(ctx context.Context, engineID string, sweep func() (silence, err error)) error {
	var due, wasSilent bool
	err := s.updatePatrol(ctx, engineID, func(p *patrolState, now store.Now) []event.Event {
		if due, wasSilent = now.Reached(p.NotBefore), !p.SilentSince.IsZero(); due {
			p.NotBefore = now.Earliest.Add(patrolGap)
		}
		return nil
	})
	if err != nil || !due {
		return err
	}
	silence, err := sweep()
	if silence == nil && !wasSilent || ctx.Err() != nil {
		return err
	}
	if !wasSilent {
		s.log.WarnContext(ctx, "an engine is not answering, so its runs keep their locks", "engine", s.engines.NameOf(engineID), "cause", silence)
	}
	return errors.Join(err, s.updatePatrol(ctx, engineID, func(p *patrolState, now store.Now) []event.Event {
		return p.note(s.engines.NameOf(engineID), silence, now)
	}))
}

func (s *Service) updatePatrol(ctx context.Context, engineID string, change func(*patrolState, store.Now) []event.Event) error {
	key := patrols.Key(store.HomeOf(engineID))
	return s.db.Update(ctx, key, func(tx *store.Tx) error {
		record, err := patrols.Get(ctx, s.db, key)
		if err != nil {
			return err
		}
		before := record.Value
		event.Record(tx, record.Now, change(&record.Value, record.Now)...)
		if record.Value != before {
			record.Save(tx, time.Time{})
		}
		return nil
	})
}

func (p *patrolState) note(name string, silence error, now store.Now) (events []event.Event) {
	if throttled, ok := errors.AsType[*engine.Throttled](silence); ok {
		p.NotBefore = now.Extend(p.NotBefore, throttled.Wait)
	}
	switch {
	case silence == nil:
		if p.Alerted {
			events = append(events, event.Event{Kind: event.EngineAnswering, By: event.System.Name, Message: "Engine " + names.Quote(name) + " is answering again."})
		}
		p.SilentSince, p.Alerted = time.Time{}, false
	case p.SilentSince.IsZero():
		p.SilentSince = now.Earliest
	case !p.Alerted && now.Reached(p.SilentSince.Add(alertAfter)):
		p.Alerted = true
		events = append(events, event.Event{Kind: event.EngineSilent, By: event.System.Name, Alert: true, Message: fmt.Sprintf(
			"Engine %s has given no usable answer since %s: %s. Its runs keep their locks until it does, or until they are broken.",
			names.Quote(name), names.Time(p.SilentSince), fault.Public(silence).Message)})
	}
	return events
}
