package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/standin"
)

// An estate of the usual size has these. Its factory's git folder has the pipelines.
const usualDatasets, usualLocks, usualChecks, usualPipelines = 1000, 200, 50, 100

// estate is a server that uses every feature, with all that it calls.
type estate struct {
	subject
	dir   string
	env   []string
	scale int
	hook  *httptest.Server
	// The first two factories are the regions of the group finance.
	factories [3]*standin.Factory
	servers   [3]*httptest.Server
}

func (b *bench) newEstate(scale int, env []string) (e *estate, err error) {
	e = &estate{binary: b.binary, key: benchKey, env: env, scale: scale}
	e.hook = httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for i := range e.factories {
		e.factories[i] = standin.New(standin.Options{Name: fmt.Sprint("f", i)})
		e.servers[i] = httptest.NewServer(e.factories[i])
	}
	for _, f := range e.factories[:2] {
		err = errors.Join(err, f.PutPipeline([]byte(`{"name":"Load","properties":{"activities":[{"name":"Work","type":"Wait","typeProperties":{"waitTimeInSeconds":3600}}]}}`)))
	}
	if err != nil {
		return e, err
	}
	if e.dir, err = os.MkdirTemp(b.dir, "estate-"); err != nil {
		return e, err
	}
	if err := errors.Join(os.WriteFile(e.path("signalbox.yaml"), e.configuration(), 0o600), e.writeFolder()); err != nil {
		return e, err
	}
	if e.url, err = b.keep(b.binary.Serve(env, "--config", e.path("signalbox.yaml"), "--data", e.path("signalbox-data"))); err != nil {
		return e, err
	}
	e.url += "/api/v1"
	_, err = refreshAll(e.subject, e.subject, b.servers[len(b.servers)-1], scale*usualDatasets)
	return e, errors.Join(err, e.holdLocks(), e.post("/orchestration/mode", `{"mode":"manual"}`, "manual"))
}

func (e *estate) close() {
	e.hook.Close()
	for i, f := range e.factories {
		e.servers[i].Close()
		f.Close()
	}
}

func (e *estate) path(name string) string { return filepath.Join(e.dir, name) }

func (e *estate) factoryURL(i int) string { return e.servers[i].URL + e.factories[i].Path() }

func (e *estate) configuration() []byte {
	graph := shape{size: e.scale * usualDatasets, sourcesOf: tangled}
	engines := fmt.Sprintf("engines: {east: {type: datafactory, auth: none, url: %q}, central: {type: datafactory, auth: none, url: %q}, ", e.factoryURL(0), e.factoryURL(1))
	text := fmt.Appendf([]byte(strings.Replace(string(graph.configuration(e.hook.URL)), "engines: {", engines, 1)), `
groups:
  sales: {regions: [eastus, centralus]}
  finance: {regions: [{name: east, engine: east}, {name: central, engine: central}]}
  drilled: {regions: [north, south]}
auth: {keys: [{name: bench, role: operator, hash: %q}]}
alerts: {chat: {type: webhook, url: %q}}
buses:
  sales: {mode: active-passive, queues: [invoices], relays: {app: {queue: orders, url: %[2]q}}, namespaces: [{name: east, connectionStringEnv: EAST}, {name: west, connectionStringEnv: WEST}]}
checks:
  ssis: {type: heartbeat}
`, auth.HashKey(benchKey), e.hook.URL)
	for i := range e.scale * usualChecks {
		text = fmt.Appendf(text, "  c%d: {type: http, url: %q}\n", i, e.hook.URL)
	}
	return text
}

// writeFolder writes a chain of pipelines, each of which copies what the one before it wrote.
func (e *estate) writeFolder() (err error) {
	write := func(kind, name, format string, args ...any) {
		folder := e.path(filepath.Join("adf", kind))
		err = errors.Join(err, os.MkdirAll(folder, 0o700),
			os.WriteFile(filepath.Join(folder, name+".json"), fmt.Appendf(nil, `{"name":%q,"properties":%s}`, name, fmt.Sprintf(format, args...)), 0o600))
	}
	write("linkedService", "Warehouse", `{"type":"AzureSqlDatabase","typeProperties":{"server":"warehouse.example.com"}}`)
	for i := range e.scale*usualPipelines + 1 {
		write("dataset", fmt.Sprint("T", i), `{"type":"AzureSqlTable","linkedServiceName":{"referenceName":"Warehouse","type":"LinkedServiceReference"},"typeProperties":{"table":"t%d"}}`, i)
		if i > 0 {
			write("pipeline", fmt.Sprint("P", i), `{"activities":[{"name":"Copy","type":"Copy","inputs":[{"referenceName":"T%d","type":"DatasetReference"}],
				"outputs":[{"referenceName":"T%d","type":"DatasetReference"}],"typeProperties":{}}]}`, i-1, i)
		}
	}
	return errors.Join(err, os.Mkdir(e.path("empty"), 0o700), e.factories[2].Load(os.DirFS(e.path("adf"))))
}

func (e *estate) holdLocks() error {
	var group errgroup.Group
	group.SetLimit(32)
	for i := range e.scale * usualLocks {
		group.Go(func() error {
			return e.post("/gate", fmt.Sprintf(`{"group":"sales","region":"eastus","lock":"held-%d","owner":"held-%[1]d","ttlSeconds":3600}`, i), `"decision":"run"`)
		})
	}
	return group.Wait()
}
