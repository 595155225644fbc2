package simulation_test

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/orchestration"
)

// datasets plays the sources, the webhook and the people, and checks the promises of orchestration.
type datasets struct {
	*world
	named          map[string]*dataset
	sources, built []*dataset
	// counted holds the runs by hand that Signalbox had no cause to pass over.
	counted []*run
}

func (s *datasets) open(p *instance) {
	for _, n := range s.Graph {
		d := &dataset{datasets: s, node: n, builtBy: 1}
		d.content, s.named[n.Name] = &content{of: d, inputs: d.read()}, d
		if n.Sources == nil {
			s.sources = append(s.sources, d)
		} else {
			s.built = append(s.built, d)
		}
	}
	p.ask(func(ctx context.Context) (orchestration.Plan, error) {
		return p.app.Datasets.SetMode(ctx, operator, orchestration.Switch{Mode: orchestration.Automatic, Start: orchestration.StartFresh})
	})
}

// receive is the webhook, which knows a run that is sent again by its id.
func (s *datasets) receive(reply http.ResponseWriter, body []byte) {
	var sent job
	must(json.Unmarshal(body, &sent))
	reply.WriteHeader(http.StatusAccepted)
	d, lives := s.named[sent.Dataset], true
	if slices.ContainsFunc(d.jobs, func(j *job) bool { return j.RunID == sent.RunID }) {
		return
	}
	s.note("the webhook begins %s", body)
	j := d.dispatched(sent.RunID, func() bool { return lives })
	j.Attempt, j.Inputs, j.Parameters = sent.Attempt, sent.Inputs, sent.Parameters
	s.spawn(j.RunID, func(a *actor) { d.buildByHook(a, j, func() { lives = false }) })
}

func (s *datasets) change(a *actor) {
	a.pause(0, s.Storm)
	a.pick(s.sources...).change(a)
	s.look(a)
}

func (s *datasets) neverRest(a *actor) {
	source := s.sources[0]
	for ; !s.calm; a.pause(time.Second, 3*time.Second) {
		source.change(a)
	}
	for _, d := range s.built {
		s.require(d.content.covers(source) > 0, "O5", "%s has starved", d.Name)
	}
}

func (s *datasets) runByHand(a *actor) {
	a.pause(0, s.Storm)
	d := a.pick(slices.DeleteFunc(slices.Clone(s.built), func(d *dataset) bool { return !d.InFactory })...)
	d.byHand++
	current := s.regions.add(s.group.current().Primary, standin.Run{Pipeline: d.Name})
	succeeded := d.buildIn(a, current)
	a.sleep(10 * time.Second) // a dispatch that was decided before it was admitted has arrived by then
	if succeeded && len(d.jobs) == 0 && s.Faults == (faults{}) && current.claim.epoch == 1 && s.Outages == 0 && s.Deployments == nil {
		s.counted = append(s.counted, current)
	}
}

// meddle leaves a dataset paused if its last call is lost, or a late copy of its first one comes after it.
func (s *datasets) meddle(a *actor) {
	a.pause(0, s.Storm)
	d := a.pick(s.built...)
	action := orchestration.Action{Dataset: d.Name, Reason: "a test"}
	if deep := a.chance(0.5); a.chance(0.5) {
		d.asks += 2 // the call and a copy of it
		_, _ = a.call("refresh "+d.Name, func(ctx context.Context, p *instance) (orchestration.Status, error) {
			return p.app.Datasets.Refresh(ctx, operator, action, deep)
		})
		return
	}
	for _, act := range []func(*orchestration.Service, context.Context, event.Actor, orchestration.Action) (orchestration.Status, error){
		(*orchestration.Service).Pause, (*orchestration.Service).Resume,
	} {
		_, _ = a.call("pause or resume "+d.Name, func(ctx context.Context, p *instance) (orchestration.Status, error) {
			return act(p.app.Datasets, ctx, operator, action)
		})
		s.look(a)
	}
}

// look checks, a few times, that nothing is shown as NORMAL that an acknowledged change has made stale.
func (s *datasets) look(a *actor) {
	for range 3 {
		acknowledged := map[*dataset]int{}
		for _, source := range s.sources {
			acknowledged[source] = source.acknowledged
		}
		shown, err := a.call("list the datasets", func(ctx context.Context, p *instance) ([]orchestration.Glance, error) {
			return p.app.Datasets.Glances(ctx)
		})
		for _, glance := range shown {
			for _, source := range s.sources {
				if covers := s.named[glance.Name].content.covers(source); err == nil && glance.State == orchestration.Normal {
					s.require(covers >= acknowledged[source], "O9", "%s is NORMAL with version %d of %s, not %d", glance.Name, covers, source.Name, acknowledged[source])
				}
			}
		}
		a.pause(0, 25*time.Second)
	}
}

// unsettled helps the datasets that need a person only once all the others have done what they can.
func (s *datasets) unsettled(p *instance) (promise, why string) {
	if s.Graph == nil {
		return "", ""
	}
	if !p.ask(p.app.Datasets.Summary).InCharge {
		return "O10", "the last configuration is not in charge"
	}
	all := p.ask(func(ctx context.Context) (store.Page[orchestration.Status], error) {
		return p.app.Datasets.List(ctx, orchestration.Filter{}, store.Paging{})
	}).Items
	if i := slices.IndexFunc(all, func(d orchestration.Status) bool { return strings.HasPrefix(string(d.State), "REFRESHING") }); i >= 0 {
		return "O1", all[i].Name + ": " + all[i].Reason
	}
	for _, status := range all {
		if status.State != orchestration.Normal {
			promise, why = "O1", status.Name+": "+status.Reason
		}
		if status.State != orchestration.Normal && status.BlockedBy == "" {
			s.named[status.Name].mend(p, status)
		}
	}
	return promise, why
}

func (d *dataset) mend(p *instance, status orchestration.Status) {
	action := orchestration.Action{Dataset: d.Name, Reason: "seen to"}
	d.note("an operator mends %s: %s", d.Name, status.Reason)
	if status.Paused {
		p.ask(func(ctx context.Context) (orchestration.Status, error) {
			return p.app.Datasets.Resume(ctx, operator, action)
		})
		return
	}
	d.asks++
	if status.Run != nil {
		p.ask(func(ctx context.Context) (orchestration.Status, error) {
			return p.app.Datasets.Abandon(ctx, operator, action, "")
		})
		return
	}
	mayTimeOut := d.Faults != faults{} || d.Outages > 0 || d.InFactory
	d.require(d.failures >= attempts || mayTimeOut && strings.Contains(status.Reason, "gave up"), "O6", "%s has failed %d times: %s", d.Name, d.failures, status.Reason)
	p.ask(func(ctx context.Context) (orchestration.Status, error) {
		return p.app.Datasets.Refresh(ctx, operator, action, false)
	})
}

// audit is for when every dataset is NORMAL.
func (s *datasets) audit(p *instance) {
	if s.Faults == (faults{}) && s.Graph != nil {
		s.require(len(s.table.takeovers) <= 1+len(s.Deployments), "O10", "%d deployments led to %d takeovers", len(s.Deployments), len(s.table.takeovers))
	}
	for i, d := range s.built {
		for _, source := range s.sources {
			s.require(d.content.covers(source) >= source.content.version, "O1", "%s lacks a change to %s", d.Name, source.Name)
		}
		if i == len(s.built)-1 && !d.InFactory {
			s.require(d.builtBy == p.edition.number, "O10", "%s was last built by edition %d", d.Name, d.builtBy)
		}
		d.auditRuns(p)
	}
}

func (d *dataset) auditRuns(p *instance) {
	causes, outcomes := len(d.table.takeovers)-1, map[orchestration.Outcome]int{}
	for ancestor := range d.lineage() {
		if causes += ancestor.byHand + ancestor.asks; ancestor.Sources == nil {
			causes += ancestor.content.version
		}
	}
	history := p.ask(func(ctx context.Context) (store.Page[orchestration.Past], error) {
		return p.app.Datasets.History(ctx, d.Name, store.Paging{Limit: store.MaxListed})
	}).Items
	for _, past := range history {
		if !past.Foreign {
			outcomes[past.Outcome]++
		}
	}
	about := fmt.Sprintf("%s had %d causes to run, and the outcomes %v", d.Name, causes, outcomes)
	d.require(outcomes[orchestration.Succeeded] <= causes, "O2, O3", "%s", about)
	d.require(d.RerunSafe || d.successes <= causes+outcomes[orchestration.Voided], "O2, O3", "%s, but did its work %d times", about, d.successes)
	// A job that has given up gets a new round each time that a change reaches it by another arm.
	d.require(outcomes[orchestration.Failed] <= attempts*causes*len(d.lineage()), "O6", "%s", about)
	for _, run := range d.counted {
		if run.pipeline == d.Name {
			d.require(slices.ContainsFunc(history, func(past orchestration.Past) bool {
				return past.ID == run.id && (past.Outcome == orchestration.Succeeded || run.claim.isVoid())
			}), "O8", "%s did not count", run.id)
		}
	}
}
