package api_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/bus"
	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/claims"
	"github.com/signalbox-hq/signalbox/internal/engine/enginetest"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/internal/store/embedded"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

// estate is a server that uses every kind of record. Its bus has no credentials, so its events stay unsent.
type estate struct {
	apitest.Server
	*storetest.Fixture
	east enginetest.Factory
}

func newEstate(t *testing.T, f *storetest.Fixture) estate {
	t.Helper()
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(hook.Close)
	e := estate{Fixture: f, east: enginetest.Serve(t, standin.Options{Kind: standin.DataFactory, Name: "east", Now: f.Clock.Now})}
	e.east.Publish("Load")
	e.Server = apitest.Start(t, f, fmt.Sprintf(`
engines: {east: %s, hook: {type: webhook, url: %q}}
groups: {sales: {regions: [{name: eastus, engine: east}, centralus]}}
checks: {ssis: {type: heartbeat}}
alerts: {hook: {type: webhook, url: %[2]q}}
datasets: {raw: {}, clean: {sources: [raw], job: {engine: hook}}}
buses: {sales: {mode: active-active, topics: [events], publish: {to: events, about: [failovers]}, namespaces: [{name: a, connectionStringEnv: A}, {name: b, connectionStringEnv: B}]}}
retention: {audit: 2d, history: 3d}`, e.east.Spec(), hook.URL))
	return e
}

func (e estate) post(path, format string, args ...any) {
	e.Helper()
	apitest.Must[struct{}](e.Client, path, fmt.Sprintf(format, args...))
}

func (e estate) pass(d time.Duration) {
	e.Helper()
	e.Clock.Advance(d)
	for _, timer := range e.App.Timers() {
		require.NoError(e, timer.Run(e.Context()), timer.Name)
	}
	e.App.Datasets.Wait()
}

// work is one day's: a run is cut short by a failover, and another takes up its window.
func (e estate) work(day int) {
	e.Helper()
	e.post("/orchestration/mode", `{"mode":"automatic"}`)
	run := e.east.Begin("Load")
	first := apitest.Must[api.GateReply](e.Client, "/gate", fmt.Sprintf(`{"group":"sales","factory":"east","pipeline":"Load","lock":"load","owner":%q,"work":"day-%d"}`, run, day))
	e.post("/checkpoints/save", `{"lock":"load","owner":%q,"token":%d,"step":"extract","value":"é"}`, run, *first.Token)
	require.NoError(e, claims.Claims{DB: e.App.DB}.Record(e.Context(), fmt.Sprint("message-", day)))
	e.post("/runs/start", `{"engine":"east","pipeline":"Load","id":"day-%d"}`, day)
	for i, region := range []string{"centralus", "eastus"} {
		e.post("/checks/heartbeat", `{"check":"ssis"}`)
		e.post("/datasets/changed", `{"dataset":"raw","id":"%d-%d"}`, day, i)
		e.pass(time.Minute)
		e.post("/witness/sales/failover", `{"to":%q,"expectEpoch":%d,"reason":"test","force":true}`, region, 2*day+1+i)
		e.pass(time.Minute)
	}
	e.post("/gate", `{"group":"sales","region":"eastus","lock":"load","owner":"second-%d","work":"day-%[1]d","ttlSeconds":600}`, day)
	e.post("/locks/acquire", `{"lock":"load","owner":"waiter-%d","ttlSeconds":60,"ifBusy":"wait"}`, day)
}

func (e estate) rowsByKind() map[string]int {
	counts := map[string]int{}
	for p := range 8 {
		for after, more := "a", true; more; {
			rows, _, err := e.Store.List(e.Context(), store.Range{Partition: fmt.Sprint("p", p), After: after, Before: "zz", Limit: store.MaxListed})
			require.NoError(e, err)
			for _, row := range rows {
				counts[row.Key.Kind()]++
				after = row.Key.Row
			}
			more = len(rows) > 0
		}
	}
	return counts
}

func TestStoredRowsLevelOff(t *testing.T) {
	t.Parallel()
	e := newEstate(t, storetest.Embedded(t))
	var settled map[string]int
	for day := range 70 {
		e.work(day)
		token := apitest.Must[api.LocksReply](e.Client, "/locks?name=load", "").Locks[0].Holders[0].Token
		e.post("/checkpoints/save", `{"lock":"load","owner":"second-%d","token":%d,"complete":true}`, day, token)
		for _, run := range e.east.Runs("Load") {
			e.east.SetStatus(run.ID, standin.Succeeded)
		}
		e.pass(time.Hour)
		if e.pass(23 * time.Hour); day == 50 { // the longest that anything is kept is 45 days
			settled = e.rowsByKind()
		}
	}
	for kind, count := range e.rowsByKind() {
		if kind != "datasetdelta" { // the last 1,000 are kept
			assert.LessOrEqual(t, count, settled[kind], kind)
		}
	}
}

// readings are the calls that show all that an estate has stored.
var readings = []string{
	"/witness", "/witness/sales/history", "/witness/sales/runs", "/locks", "/checkpoints?lock=load&work=day-0", "/audit?limit=1000", "/datasets", "/datasets/runs?dataset=clean",
	"/checks", "/checks/history?check=ssis", "/recovery/sales", "/drills/sales", "/alerts",
}

// snapshot is what a version answered from the store that it had written.
type snapshot struct {
	At      time.Time                 `json:"at"`
	Rows    map[string]int            `json:"rows"`
	Replies map[string]jsontext.Value `json:"replies"`
}

func onDisk(t *testing.T, dir string) (f *storetest.Fixture, closeStore func() error) {
	t.Helper()
	clock := new(storetest.Clock)
	s, err := embedded.Open(dir, embedded.Options{Clock: clock.Now, Log: storetest.Quiet, GrowingLogs: true})
	require.NoError(t, err)
	return &storetest.Fixture{Store: s, Clock: clock}, s.Close
}

func writeFixture(t *testing.T, path string) {
	t.Helper()
	require.NoFileExists(t, path, "a fixture is never rewritten")
	dir := t.TempDir()
	f, closeStore := onDisk(t, filepath.Join(dir, "store"))
	e := newEstate(t, f)
	e.work(0)
	taken := snapshot{At: f.Clock.Now(), Rows: e.rowsByKind(), Replies: map[string]jsontext.Value{}}
	for _, path := range readings {
		taken.Replies[path] = apitest.Must[jsontext.Value](e.Client, path, "")
	}
	text, err := json.Marshal(taken, json.Deterministic(true), jsontext.WithIndent(" "))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(t, cmp.Or(err, closeStore(), os.WriteFile(filepath.Join(dir, "snapshot.json"), text, 0o600), archive.AddFS(os.DirFS(dir)), archive.Close()))
	require.NoError(t, os.WriteFile(path, packed.Bytes(), 0o600))
}

// requireWithin lets a later version say more than an earlier one did, but nothing different.
func requireWithin(t *testing.T, was, is jsontext.Value, at string) {
	t.Helper()
	var wasObject, isObject map[string]jsontext.Value
	var wasList, isList []jsontext.Value
	switch {
	case was.Kind() == '{' && json.Unmarshal(was, &wasObject) == nil && json.Unmarshal(is, &isObject) == nil:
		for name, value := range wasObject {
			requireWithin(t, value, isObject[name], at+"."+name)
		}
	case was.Kind() == '[' && json.Unmarshal(was, &wasList) == nil && json.Unmarshal(is, &isList) == nil:
		require.Len(t, isList, len(wasList), at)
		for i := range wasList {
			requireWithin(t, wasList[i], isList[i], fmt.Sprint(at, ".", i))
		}
	default:
		require.Equal(t, string(was), string(is), at)
	}
}

// NEW_FIXTURE=NAME adds one, which is done whenever a stored format changes.
func TestStoresOfEarlierVersionsOpenWhole(t *testing.T) {
	if name := os.Getenv("NEW_FIXTURE"); name != "" {
		writeFixture(t, filepath.Join("testdata", "store-"+name+".zip"))
	}
	fixtures, _ := filepath.Glob("testdata/store-*.zip")
	require.NotEmpty(t, fixtures)
	for _, path := range fixtures {
		archive, err := zip.OpenReader(path)
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, cmp.Or(os.CopyFS(dir, archive), archive.Close()))
		var taken snapshot
		text, err := os.ReadFile(filepath.Join(dir, "snapshot.json"))
		require.NoError(t, cmp.Or(err, json.Unmarshal(text, &taken)))

		f, closeStore := onDisk(t, filepath.Join(dir, "store"))
		t.Cleanup(func() { assert.NoError(t, closeStore()) })
		f.Clock.Advance(taken.At.Sub(f.Clock.Now()))
		e := newEstate(t, f)
		assert.Equal(t, taken.Rows, e.rowsByKind())
		for call, was := range taken.Replies {
			requireWithin(t, was, apitest.Must[jsontext.Value](e.Client, call, ""), call)
		}

		claim, err := claims.Claims{DB: e.App.DB}.Claim(t.Context(), "message-0", "another", time.Minute)
		require.NoError(t, err)
		assert.Equal(t, bus.Handled, claim)

		e.pass(time.Hour)
		next := apitest.Must[api.GateReply](e.Client, "/gate", `{"group":"sales","region":"eastus","lock":"load","owner":"next","work":"day-0","ttlSeconds":60}`)
		assert.Contains(t, fmt.Sprint(*next.Checkpoint), "extract", "the work goes on where it stopped")
		e.pass(50 * 24 * time.Hour) // which reads every record that has a due time
	}
}
