package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/signalbox-hq/signalbox/internal/testenv"
)

// shape is a graph of datasets d1 to dN below a root d0.
type shape struct {
	title     string
	size      int
	sourcesOf func(i int) []int
	onAzurite bool
	// limit and memoryLimit, if set, are what a full refresh may take.
	limit       time.Duration
	memoryLimit uint64
}

// tangled gives each dataset three sources among the 2,000 before it.
func tangled(i int) (sources []int) {
	random := rand.New(rand.NewPCG(uint64(i), 1)) //nolint:gosec // the same graph every time
	for len(sources) < min(3, i) {
		if source := i - 1 - random.IntN(min(i, 2000)); !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	return sources
}

var shapes = []shape{
	{title: "Embedded, 10,000", size: 10_000, sourcesOf: tangled, limit: 30 * time.Second, memoryLimit: 300e6},
	{title: "Embedded, 100,000", size: 100_000, sourcesOf: tangled},
	{title: "Azurite, fan-out of 5,000", size: 5000, sourcesOf: func(int) []int { return []int{0} }, onAzurite: true},
	{title: "Azurite, chain of 5,000", size: 5000, sourcesOf: func(i int) []int { return []int{i - 1} }, onAzurite: true},
}

func (b *bench) graphs() (missed error) {
	azurite, err := b.keep(testenv.StartAzurite())
	if err != nil {
		return err
	}
	titles := []string{"Start the server", "Full refresh", "Memory, at most", "Slowest change meanwhile", "A cold server's first answer"}
	header, rows := "| Datasets |", titles
	for i, graph := range shapes {
		var env []string
		if graph.onAzurite {
			env = testenv.TablesEnv(azurite, fmt.Sprint("graph", i))
		}
		cells, err := b.timeGraph(graph, env)
		if header += " " + graph.title + " |"; len(cells) < len(rows) {
			return err
		}
		for row := range rows {
			rows[row] += " | " + cells[row]
		}
		missed = errors.Join(missed, err)
	}
	fmt.Printf("\n%s\n|---%s|\n| %s |\n", header, strings.Repeat("|---", len(shapes)), strings.Join(rows, " |\n| "))
	return missed
}

// timeGraph returns all its cells, and an error too, if it has only missed a limit.
func (b *bench) timeGraph(graph shape, env []string) (cells []string, missed error) {
	var runs atomic.Int64
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { runs.Add(1) }))
	defer hook.Close()
	config, data := filepath.Join(b.dir, "graph.yaml"), filepath.Join(b.dir, graph.title)
	if err := os.WriteFile(config, graph.configuration(hook.URL), 0o600); err != nil {
		return nil, err
	}
	serve := func() (subject, error) {
		url, err := b.keep(b.binary.Serve(env, "--config", config, "--data", data))
		return subject{url: url + "/api/v1", binary: b.binary}, err
	}
	before, start := len(b.servers), time.Now()
	first, err := serve()
	started, second := time.Since(start), first
	if graph.onAzurite && err == nil {
		second, err = serve()
	}
	if err != nil {
		return nil, err
	}
	refresh, err := refreshAll(first, second, b.servers[before], graph.size)
	if err == nil && int(runs.Load()) != graph.size {
		err = fmt.Errorf("%s: %d runs", graph.title, runs.Load())
	}
	if graph.limit > 0 && (refresh.took > graph.limit || refresh.memory > graph.memoryLimit) {
		missed = fmt.Errorf("%s: over its limit of time or memory", graph.title)
	}
	err = errors.Join(err, first.post("/orchestration/mode", `{"mode":"manual"}`, "manual"))
	for _, server := range b.servers[before:] {
		server.Stop()
	}
	if err != nil {
		return nil, err
	}

	cold, err := serve()
	defer b.servers[len(b.servers)-1].Stop()
	start = time.Now()
	if err := errors.Join(err, cold.get("/orchestration")); err != nil {
		return nil, err
	}
	cells = []string{brief(started), brief(refresh.took), fmt.Sprintf("%d MB", refresh.memory/1e6), brief(refresh.slowestChange), brief(time.Since(start))}
	return cells, missed
}

func (s shape) configuration(hookURL string) []byte {
	text := fmt.Appendf(nil, "engines: {hook: {type: webhook, url: %q}}\ndatasets:\n  d0: {}\n  aside: {}\n", hookURL)
	for i := 1; i <= s.size; i++ {
		text = fmt.Appendf(text, "  d%d: {job: {engine: hook}, sources: [", i)
		for _, source := range s.sourcesOf(i) {
			text = fmt.Appendf(text, "d%d, ", source)
		}
		text = append(text, "]}\n"...)
	}
	return text
}

type fullRefresh struct {
	took, slowestChange time.Duration
	memory              uint64
}

func refreshAll(first, second subject, server *testenv.Server, size int) (r fullRefresh, err error) {
	running, err := process.NewProcess(int32(server.PID())) //nolint:gosec // a process id
	start := time.Now()
	err = errors.Join(err, first.post("/orchestration/mode", `{"mode":"automatic"}`, fmt.Sprintf(`"outdated":%d`, size)))
	for reply := []byte(nil); err == nil && !bytes.Contains(reply, fmt.Appendf(nil, `"normal":%d,`, size+2)); {
		time.Sleep(100 * time.Millisecond)
		if memory, err := running.MemoryInfo(); err == nil {
			r.memory = max(r.memory, memory.RSS)
		}
		asked := time.Now()
		if err = second.post("/datasets/changed", `{"dataset":"aside"}`, `"changed":true`); err == nil {
			r.slowestChange = max(r.slowestChange, time.Since(asked))
			reply, err = sendAs(first.key, http.MethodGet, first.url+"/orchestration", "", "automatic")
		}
	}
	r.took = time.Since(start)
	return r, err
}

func brief(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}
