package simulation_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin"
)

var regionNames = []string{"east", "west"}

const (
	factoryPath = "/subscriptions/00000000-0000-4000-8000-000000000001/resourceGroups/standin/providers/Microsoft.DataFactory/factories/"
	// The first trigger is live in the primary, and the second nowhere.
	liveTrigger, spareTrigger    = "nightly", "spare"
	safePipeline, unsafePipeline = "merge", "append"
)

// regions holds the factories. One that is lost cannot be reached, but its runs go on.
type regions struct {
	*world
	lost      map[string]bool
	factories map[string]*standin.Factory
	runs      []*run
	// lastFailedProbe is keyed by region.
	lastFailedProbe map[string]time.Duration
}

func (r *regions) openFactories() {
	pipelines := []string{safePipeline, unsafePipeline}
	for _, n := range r.Graph {
		if n.InFactory {
			pipelines = append(pipelines, n.Name)
		}
	}
	for _, region := range regionNames {
		f := standin.New(standin.Options{Name: region})
		f.SetQueryLag(r.QueryLag)
		// An actor plays each run, and ends it long before its Wait does. The call after that means that it may have children.
		for _, name := range pipelines {
			must(f.PutPipeline(fmt.Appendf(nil, `{"name":%q,"properties":{"parameters":{"signalboxRunId":{"type":"String","defaultValue":""},"window":{"type":"String","defaultValue":""}},
				"activities":[{"name":"Work","type":"Wait","typeProperties":{"waitTimeInSeconds":86400}},
				{"name":"Call","type":"ExecutePipeline","dependsOn":[{"activity":"Work","dependencyConditions":["Succeeded"]}],"typeProperties":{"pipeline":{"referenceName":%q}}}]}}`, name, safePipeline)))
		}
		for _, name := range []string{liveTrigger, spareTrigger} {
			must(f.PutTrigger(fmt.Appendf(nil, `{"name":%q,"properties":{"type":"ScheduleTrigger","pipelines":[{"pipelineReference":{"referenceName":%q}}],
				"typeProperties":{"recurrence":{"frequency":"Hour","interval":1,"startTime":"2000-01-01T00:00:00Z"}}}}`, name, safePipeline)))
		}
		r.factories[region] = f
	}
	must(r.factories[regionNames[0]].SetTriggerStarted(liveTrigger, true))
}

func (r *regions) lose(a *actor, region string) {
	if r.lost[region] || r.calm {
		return
	}
	a.note("%s is lost", region)
	r.counts["lost regions"]++
	r.lost[region] = true
	a.pause(5*time.Second, 80*time.Second)
	a.note("%s is back", region)
	r.lost[region] = false
}

// transport is an instance's way to the factories, the webhook and the checks.
type transport struct{ *instance }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	t.Lock()
	defer t.Unlock()
	body, err := io.ReadAll(request.Body)
	must(err)
	host, reply := strings.TrimSuffix(request.URL.Host, ".invalid"), httptest.NewRecorder()
	e := errand{verb: request.Method, object: host + strings.TrimPrefix(request.URL.Path, factoryPath+host), region: host, mayLag: latest}
	if strings.Contains(e.object, "/triggers/") {
		e.mayLag = time.Second // a factory takes no condition, so nothing could guard against a later one
	}
	e.effect = func() { t.regions.serve(host, reply, request, body) }
	err = t.send(request.Context(), e)
	if err != nil && request.URL.Path == "/ping" {
		t.regions.lastFailedProbe[host] = t.now()
	}
	if !errors.Is(err, errRefused) {
		httptrace.ContextClientTrace(request.Context()).GotConn(httptrace.GotConnInfo{})
	}
	switch {
	case errors.Is(err, errThrottled):
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"2"}}, Body: http.NoBody}, nil
	case err != nil:
		return nil, err
	}
	return reply.Result(), nil
}

func (r *regions) serve(host string, reply http.ResponseWriter, request *http.Request, body []byte) {
	switch {
	case host == "hook":
		r.datasets.receive(reply, body)
	case request.URL.Path != "/ping":
		request = request.WithContext(context.WithoutCancel(request.Context()))
		request.Body = io.NopCloser(bytes.NewReader(body))
		r.factories[host].ServeHTTP(reply, request)
		if path := strings.ToLower(request.URL.Path); strings.HasSuffix(path, "/createrun") || strings.HasSuffix(path, "/cancel") {
			r.notice(host)
		}
	}
}

// unsettled checks that the triggers have followed the primary, and that every run has ended.
func (r *regions) unsettled(*instance) (promise, why string) {
	for _, region := range regionNames {
		if f := r.factories[region]; f != nil && (f.TriggerStarted(liveTrigger) != (region == r.group.current().Primary) || f.TriggerStarted(spareTrigger)) {
			return "W5", "the triggers of " + region + " are not those of its role"
		}
	}
	for _, run := range r.runs {
		if run.alive {
			return "W4", "run " + run.id + " was voided and never cancelled"
		}
	}
	return "", ""
}
