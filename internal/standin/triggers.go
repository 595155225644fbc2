package standin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/expression"
)

// The states of an event trigger's subscription.
const (
	subscribed    = "Enabled"
	subscribing   = "Provisioning"
	unsubscribing = "Deprovisioning"
	unsubscribed  = "Disabled"
)

// trigger is what the factory acts on in a trigger's definition, and its state.
type trigger struct {
	Type      string   `json:"type"`
	Pipelines []target `json:"pipelines"`
	// Pipeline takes the place of Pipelines in a tumbling window trigger.
	Pipeline *target `json:"pipeline"`
	Settings struct {
		DependsOn []struct {
			Trigger *reference `json:"referenceTrigger"`
		} `json:"dependsOn"`
	} `json:"typeProperties"`

	started      bool
	subscription string
}

type target struct {
	Pipeline   reference      `json:"pipelineReference"`
	Parameters map[string]any `json:"parameters"`
}

type reference struct {
	Name string `json:"referenceName"`
}

func (t *trigger) targets() []target {
	if t.Pipeline != nil {
		return append(slices.Clip(t.Pipelines), *t.Pipeline)
	}
	return t.Pipelines
}

func (t *trigger) takesEvents() bool {
	return t.Type == "BlobEventsTrigger" || t.Type == "CustomEventsTrigger"
}

func (t *trigger) state() string {
	if t.started {
		return "Started"
	}
	return "Stopped"
}

// withTrigger calls use with the lock held.
func (f *Factory) withTrigger(name string, use func(*artifact, time.Time) error) error {
	now := f.lock()
	defer f.mu.Unlock()
	a, err := f.artifact(triggers, name)
	if err != nil {
		return err
	}
	return use(a, now)
}

// SetTriggerStarted starts or stops a trigger, without the checks that the REST API makes.
func (f *Factory) SetTriggerStarted(name string, started bool) error {
	return f.withTrigger(name, func(a *artifact, _ time.Time) error {
		if a.trigger.started = started; started && a.trigger.takesEvents() {
			a.trigger.subscription = subscribed
		}
		return nil
	})
}

// TriggerStarted reports whether there is such a trigger and it is started.
func (f *Factory) TriggerStarted(name string) bool {
	f.lock()
	defer f.mu.Unlock()
	return f.isStarted(name)
}

func (f *Factory) isStarted(name string) bool {
	a, err := f.artifact(triggers, name)
	return err == nil && a.trigger.started
}

// Fire starts the pipelines of a started trigger, and returns the IDs of their runs.
// Triggers never fire by themselves. Their parameters read outputs as trigger().outputs.
func (f *Factory) Fire(name string, outputs map[string]any) (ids []string, err error) {
	if outputs, err = expression.Recast[map[string]any](outputs); err != nil {
		return nil, err
	}
	err = f.withTrigger(name, func(a *artifact, now time.Time) error {
		if !a.trigger.started {
			return fmt.Errorf("trigger %s is stopped", a.name)
		}
		for _, t := range a.trigger.targets() {
			evaluated, err := expression.Evaluate(t.Parameters, firing{a.name, now, outputs})
			if err != nil {
				return fmt.Errorf("trigger %s: %w", a.name, err)
			}
			parameters, _ := evaluated.(map[string]any)
			run := Run{Pipeline: t.Pipeline.Name, Trigger: a.name, TriggerType: a.trigger.Type}
			id, err := f.start(launch{run: run, parameters: parameters}, now)
			if err != nil {
				return err
			}
			ids = append(ids, id)
		}
		return nil
	})
	return ids, err
}

// firing is the scope of the expressions in a trigger's parameters.
type firing struct {
	name    string
	at      time.Time
	outputs map[string]any
}

func (s firing) Now() time.Time { return s.at }

func (s firing) Read(source expression.Source, _ string) (any, error) {
	switch at := s.at.Format(expression.RoundTrip); source {
	case expression.Trigger:
		return map[string]any{"name": s.name, "scheduledTime": at, "startTime": at, "outputs": s.outputs}, nil
	case expression.TriggerBody:
		return s.outputs["body"], nil
	default:
		return nil, errors.New("a trigger cannot read it")
	}
}
