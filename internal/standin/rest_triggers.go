package standin

import (
	"cmp"
	"net/http"

	"github.com/go-chi/chi/v5"
)

type subscriptionBody struct {
	Trigger string `json:"triggerName"`
	Status  string `json:"status"`
}

func (f *Factory) routeTriggers(r chi.Router) {
	for action, endpoint := range map[string]func(call, *artifact) (reply, error){
		"start":                      f.startTrigger,
		"stop":                       stopTrigger,
		"subscribetoevents":          f.moveSubscription(subscribing, subscribed),
		"unsubscribefromevents":      f.moveSubscription(unsubscribing, unsubscribed),
		"geteventsubscriptionstatus": getSubscription,
	} {
		r.Post("/triggers/{name}/"+action, f.handleArtifact(triggers, endpoint))
	}
}

// handleArtifact serves an action on the artifact that the path names.
func (f *Factory) handleArtifact(in collection, endpoint func(call, *artifact) (reply, error)) http.HandlerFunc {
	return f.handle(func(c call) (reply, error) {
		a, err := f.artifact(in, c.param("name"))
		if err != nil {
			return reply{}, err
		}
		return endpoint(c, a)
	})
}

func (f *Factory) startTrigger(_ call, a *artifact) (reply, error) {
	t := a.trigger
	if t.takesEvents() && t.subscription != subscribed {
		return reply{}, badRequest("the event subscription of trigger %s is %s", a.name, a.showSubscription().Status)
	}
	if len(t.targets()) == 0 {
		return reply{}, badRequest("trigger %s has no pipeline", a.name)
	}
	for _, target := range t.targets() {
		if _, err := f.pipeline(target.Pipeline.Name); err != nil {
			return reply{}, badRequest("trigger %s refers to pipeline %s, which does not exist", a.name, target.Pipeline.Name)
		}
	}
	for _, d := range t.Settings.DependsOn {
		if d.Trigger != nil && !f.isStarted(d.Trigger.Name) {
			return reply{}, badRequest("trigger %s depends on trigger %s, which is not started", a.name, d.Trigger.Name)
		}
	}
	t.started = true
	return ok(nil), nil
}

func stopTrigger(_ call, a *artifact) (reply, error) {
	a.trigger.started = false
	return ok(nil), nil
}

func (a *artifact) showSubscription() subscriptionBody {
	return subscriptionBody{a.name, cmp.Or(a.trigger.subscription, unsubscribed)}
}

func getSubscription(_ call, a *artifact) (reply, error) {
	if !a.trigger.takesEvents() {
		return reply{}, badRequest("%s is not an event trigger", a.name)
	}
	return ok(a.showSubscription()), nil
}

func (f *Factory) moveSubscription(through, to string) func(call, *artifact) (reply, error) {
	return func(c call, a *artifact) (reply, error) {
		if answer, err := getSubscription(c, a); err != nil || a.showSubscription().Status == to {
			return answer, err
		}
		a.trigger.subscription = through
		return f.beginOperation(c, func() (any, error) {
			a, err := f.artifact(triggers, a.name) // it may have been replaced since
			if err != nil {
				return nil, err
			}
			a.trigger.subscription = to
			return a.showSubscription(), nil
		}), nil
	}
}
