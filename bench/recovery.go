package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/recovery"
	"github.com/signalbox-hq/signalbox/internal/standin"
)

const moved = 200

// pair is a server whose group has two stand-in factories, each with a pipeline called Load.
type pair struct {
	subject
	factories [2]*standin.Factory
	servers   [2]*httptest.Server
}

// servePair lets prepare fill each factory first.
func (b *bench) servePair(env []string, prepare func(f *standin.Factory, isPrimary bool) error) (p pair, err error) {
	text := bytes.NewBufferString("groups: {sales: {regions: [{name: r0, engine: e0}, {name: r1, engine: e1}], recovery: {rerunSafe: [Load]}}}\nengines:\n")
	for i := range p.factories {
		f := standin.New(standin.Options{Name: fmt.Sprint("f", i)})
		p.factories[i], p.servers[i] = f, serveSlowly(f)
		fmt.Fprintf(text, "  e%d: {type: datafactory, url: %q, auth: none}\n", i, p.servers[i].URL+f.Path())
		err = errors.Join(err, f.PutPipeline([]byte(`{"name":"Load","properties":{"activities":[{"name":"Work","type":"Copy"}]}}`)), prepare(f, i == 0))
	}
	if err == nil {
		p.subject, err = b.serveText(text.String(), env)
	}
	return p, err
}

func (p pair) close() {
	for i, f := range p.factories {
		p.servers[i].Close()
		f.Close()
	}
}

// failOver returns how long it is until the recovery is as wanted, and fails if a factory throttled any call.
func (p pair) failOver(force bool, wanted func(api.RecoveryReply) bool) (time.Duration, error) {
	began := time.Now()
	if err := p.post("/witness/sales/failover", fmt.Sprintf(`{"to":"r1","expectEpoch":1,"reason":"bench","force":%t}`, force), `"epoch":2`); err != nil {
		return 0, err
	}
	_, err := await(p.subject, "/recovery/sales", wanted)
	took := time.Since(began)
	if slices.ContainsFunc(append(p.factories[0].Calls(), p.factories[1].Calls()...), func(c standin.Call) bool { return c.Status == http.StatusTooManyRequests }) {
		err = errors.Join(err, errors.New("a factory answered 429"))
	}
	return took, err
}

func (b *bench) moveTriggers(env []string) ([]time.Duration, error) {
	p, err := b.servePair(env, func(f *standin.Factory, isPrimary bool) (err error) {
		for i := range moved {
			name := fmt.Sprint("T", i)
			err = errors.Join(err, f.PutTrigger(fmt.Appendf(nil, `{"name":%q,"properties":{"type":"ScheduleTrigger","pipelines":[{"pipelineReference":{"referenceName":"Load"}}],
				"typeProperties":{"recurrence":{"frequency":"Hour","interval":1,"startTime":"2020-01-01T00:00:00Z"}}}}`, name)), f.SetTriggerStarted(name, isPrimary))
		}
		return err
	})
	defer p.close()
	if err != nil {
		return nil, err
	}
	took, err1 := p.failOver(false, func(r api.RecoveryReply) bool { return r.State == recovery.Complete })
	read, err2 := b.time(func(int) error { return p.get("/recovery/sales") })
	return []time.Duration{took, read}, errors.Join(err1, err2)
}

func (b *bench) rerunMany(env []string) ([]time.Duration, error) {
	p, err := b.servePair(env, func(*standin.Factory, bool) error { return nil })
	defer p.close()
	for i := 0; i < moved && err == nil; i++ {
		err = p.post("/gate", fmt.Sprintf(`{"group":"sales","region":"r0","pipeline":"Load","lock":"l%d","owner":%q}`, i, p.factories[0].AddRun(standin.Run{Pipeline: "Load"})), `"run"`)
	}
	if err != nil {
		return nil, err
	}
	p.servers[0].Close()
	took, err1 := p.failOver(true, func(api.RecoveryReply) bool {
		time.Sleep(5 * askEvery)
		return len(p.factories[1].Runs("Load")) == moved
	})
	read, err2 := b.time(func(int) error { return p.cli("recovery", "sales") })
	return []time.Duration{took, read}, errors.Join(err1, err2)
}
