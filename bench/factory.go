package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/testenv"
)

// factoryLatency is added to each of the stand-in's answers, since that is where the time goes.
const factoryLatency = 50 * time.Millisecond

// followed is a server whose locks are held by the runs of a stand-in factory.
type followed struct {
	subject
	azure *standin.Factory
	runs  []string
}

var followedCalls = []struct {
	title string
	do    func(f followed, n int) error
}{
	{"`POST /gate`, the lock is free", func(f followed, n int) error { return f.ask(fmt.Sprint("free-", n), f.begin(), "run") }},
	{"`POST /gate`, its holder lives", func(f followed, n int) error { return f.ask(fmt.Sprint("held-", n), "overlap", "skip") }},
	{"`POST /gate`, its holder has just ended", func(f followed, n int) error {
		f.azure.SetStatus(f.runs[n], standin.Cancelled)
		return f.ask(fmt.Sprint("held-", n), f.begin(), "run")
	}},
	{"200 calls at once for one held lock", func(f followed, n int) error {
		var callers errgroup.Group
		for i := range burstSize {
			callers.Go(func() error { return f.ask(fmt.Sprint("held-", n), fmt.Sprint("overlap-", i), "skip") })
		}
		return callers.Wait()
	}},
	{"`POST /runs/running`", func(f followed, _ int) error {
		return f.post("/runs/running", `{"engine":"adf","pipeline":"Load"}`, `"running":true`)
	}},
	{"`signalbox run start`", func(f followed, _ int) error { return f.cli("run", "start", "Empty", "--engine", "adf") }},
	{"`signalbox run show`", func(f followed, n int) error { return f.cli("run", "show", f.runs[n]) }},
}

func (b *bench) factory() error {
	azurite, err := b.keep(testenv.StartAzurite())
	if err != nil {
		return err
	}
	rows := make([]string, len(followedCalls))
	for _, column := range []struct {
		env  []string
		live int
	}{{nil, 20}, {nil, 1000}, {testenv.TablesEnv(azurite, "followed"), 1000}} {
		if err := b.timeFollowed(column.env, column.live, rows); err != nil {
			return err
		}
	}
	fmt.Printf("\n| Milliseconds and calls to the factory (median of %d), by runs going | Embedded, 20 | Embedded, 1,000 | Azurite, 1,000 |\n|---|---|---|---|\n", b.rounds)
	for i, call := range followedCalls {
		fmt.Printf("| %s |%s\n", call.title, rows[i])
	}
	return nil
}

func serveSlowly(azure *standin.Factory) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(factoryLatency)
		azure.ServeHTTP(w, r)
	}))
}

func (b *bench) timeFollowed(env []string, live int, rows []string) error {
	azure := standin.New(standin.Options{})
	defer azure.Close()
	server := serveSlowly(azure)
	defer server.Close()
	f, err := b.follow(azure, server.URL+azure.Path(), env, live)
	if err != nil {
		return err
	}
	defer b.servers[len(b.servers)-1].Stop()
	for i, call := range followedCalls {
		var calls []float64
		took, err := b.time(func(n int) error {
			before := len(azure.Calls())
			defer func() { calls = append(calls, float64(len(azure.Calls())-before)) }()
			return call.do(f, n)
		})
		if err != nil {
			return fmt.Errorf("%s: %w", call.title, err)
		}
		rows[i] += fmt.Sprintf(" %.0f (%.0f) |", took.Seconds()*1000, median(calls))
	}
	return nil
}

func (b *bench) follow(azure *standin.Factory, url string, env []string, live int) (f followed, err error) {
	text := fmt.Sprintf("engines: {adf: {type: datafactory, url: %q, auth: none}}\ngroups: {sales: {regions: [{name: eastus, engine: adf}]}}", url)
	if err := azure.PutPipeline([]byte(`{"name":"Empty","properties":{"activities":[{"name":"Work","type":"Copy"}]}}`)); err != nil {
		return f, err
	}
	f = followed{azure: azure, runs: make([]string, live)}
	if f.subject, err = b.serveText(text, env); err != nil {
		return f, err
	}
	var fill errgroup.Group
	fill.SetLimit(32)
	for i := range f.runs {
		f.runs[i] = f.begin()
		fill.Go(func() error { return f.ask(fmt.Sprint("held-", i), f.runs[i], "run") })
	}
	return f, fill.Wait()
}

func (f followed) begin() string { return f.azure.AddRun(standin.Run{Pipeline: "Load"}) }

func (f followed) ask(lock, runID, want string) error {
	return f.post("/gate", fmt.Sprintf(`{"group":"sales","region":"eastus","lock":%q,"owner":%q}`, lock, runID), `"decision":"`+want+`"`)
}
