package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/testenv"
	"github.com/signalbox-hq/signalbox/internal/testenv/funchost"
)

const (
	startLimit  = 150 * time.Millisecond
	memoryLimit = 64e6
)

// usualConfig is a group of two factories that are probed, with a chain of datasets and an alert channel.
func usualConfig(east, central string, datasets int) string {
	var text strings.Builder
	fmt.Fprintf(&text, `auth: {keys: [{name: bench, role: operator, hash: %q}]}
engines:
  east: {type: datafactory, url: %q, auth: none}
  central: {type: datafactory, url: %q, auth: none}
checks: {east: {type: engine, engine: east}, central: {type: engine, engine: central}}
groups:
  sales: {regions: [{name: eastus, engine: east, checks: [east]}, {name: centralus, engine: central, checks: [central]}]}
alerts: {chat: {type: webhook, urlEnv: CHAT}}
datasets:
  d0: {}
`, auth.HashKey(benchKey), east, central)
	for i := 1; i < datasets; i++ {
		fmt.Fprintf(&text, "  d%d: {sources: [d%d], job: {group: sales, name: Load%[1]d}}\n", i, i-1)
	}
	return text.String()
}

// deploy packages a configuration and unpacks it as Azure would.
func (b *bench) deploy(text string) (_ *funchost.App, root string, err error) {
	dir, err := os.MkdirTemp(b.dir, "app-")
	if err != nil {
		return nil, "", err
	}
	config, archive, root := filepath.Join(dir, "signalbox.yaml"), filepath.Join(dir, "app.zip"), filepath.Join(dir, "root")
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return nil, "", err
	}
	if err := (subject{binary: b.binary}).cli("package", "--config", config, "--out", archive); err != nil {
		return nil, "", err
	}
	app, err := funchost.Deploy(archive, root)
	return app, root, err
}

func (b *bench) start() (missed error) {
	azurite, err := b.keep(testenv.StartAzurite())
	if err != nil {
		return err
	}
	nowhere := httptest.NewServer(http.NotFoundHandler())
	defer nowhere.Close()
	factory := nowhere.URL + "/subscriptions/s/resourceGroups/g/providers/Microsoft.DataFactory/factories/"
	fmt.Printf("\n| Datasets | To the first witness answer (median of %d) | Worst | Resident |\n|---|---|---|---|\n", b.rounds)
	for _, datasets := range []int{1, 100, 1000, 10_000} {
		_, root, err := b.deploy(usualConfig(factory+"east", factory+"central", datasets))
		if err != nil {
			return err
		}
		times, memory := make([]time.Duration, b.rounds), make([]uint64, b.rounds)
		for i := range times {
			if times[i], memory[i], err = coldStart(root, testenv.TablesEnv(azurite, "start")); err != nil {
				return err
			}
		}
		fmt.Printf("| %d | %s | %s | %d MB |\n", datasets, brief(median(times)), brief(slices.Max(times)), slices.Max(memory)/1e6)
		if datasets <= 1000 && (median(times) > startLimit || slices.Max(memory) > memoryLimit) {
			missed = errors.Join(missed, fmt.Errorf("a start with %d datasets is over its limit of time or memory", datasets))
		}
	}
	return missed
}

func coldStart(root string, env []string) (took time.Duration, resident uint64, err error) {
	address, err := testenv.FreeAddress()
	if err != nil {
		return 0, 0, err
	}
	cmd := testenv.Binary(filepath.Join(root, "signalbox")).Command(append(env, "FUNCTIONS_CUSTOMHANDLER_PORT="+testenv.Port(address)), "functions")
	cmd.Dir = root
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, 0, err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	for ; time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
		if _, err = sendAs(benchKey, http.MethodGet, "http://"+address+"/api/v1/witness/sales", "", `"primary":"eastus"`); err == nil {
			break
		}
	}
	took = time.Since(began)
	memory, failed := (&process.Process{Pid: int32(cmd.Process.Pid)}).MemoryInfo() //nolint:gosec // a process id fits
	if err := errors.Join(err, failed); err != nil {
		return 0, 0, err
	}
	return took, memory.RSS, nil
}
