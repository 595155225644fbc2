// Bench measures Signalbox beside etcd and Consul, and on Azurite.
// docs/performance.md describes the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/signalbox-hq/signalbox/internal/testenv"
)

const configText = `
groups:
  sales: {regions: [{name: eastus}, {name: centralus}]}
locks:
  warehouse: {capacity: 4}
`

// bench is one run of the command.
type bench struct {
	dir, config string
	binary      testenv.Binary
	rounds      int
	duration    time.Duration
	servers     []*testenv.Server
}

func main() {
	var b bench
	flag.IntVar(&b.rounds, "rounds", 5, "measurements of each figure; the median is reported")
	flag.DurationVar(&b.duration, "duration", 4*time.Second, "length of each measurement")
	parent := flag.String("dir", testenv.Root(), "a folder on the disk to measure (not a RAM disk, which makes syncing free)")
	only := flag.String("only", "", "run one part: peers, bursts, calls, factory, hop, graphs, failover, bus, start or cost")
	flag.Parse()
	if err := b.run(*parent, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(parent, only string) (err error) {
	if b.dir, err = os.MkdirTemp(parent, ".bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	b.config = filepath.Join(b.dir, "signalbox.yaml")
	if err := os.WriteFile(b.config, []byte(configText), 0o600); err != nil {
		return err
	}
	if b.binary, err = testenv.Build(b.dir); err != nil {
		return err
	}
	parts := []struct {
		name string
		run  func() error
	}{
		{"peers", b.peers},
		{"bursts", b.bursts},
		{"calls", b.calls},
		{"factory", b.factory},
		{"hop", b.hop},
		{"graphs", b.graphs},
		{"failover", b.failover},
		{"bus", b.bus},
		{"start", b.start},
		{"cost", b.cost},
	}
	ran := false
	for _, part := range parts {
		if only == "" || only == part.name {
			ran, err = true, errors.Join(err, part.run())
			b.stopServers()
		}
	}
	if !ran {
		return fmt.Errorf("there is no part %q", only)
	}
	return err
}

// keep remembers a server that has been started, and returns its URL.
func (b *bench) keep(server *testenv.Server, err error) (string, error) {
	if err != nil {
		return "", err
	}
	b.servers = append(b.servers, server)
	return server.URL, nil
}

func (b *bench) stopServers() {
	for _, server := range b.servers {
		server.Stop()
	}
	b.servers = nil
}

// serve starts Signalbox with its defaults and returns the URL of its API.
func (b *bench) serve(env []string) (string, error) { return b.serveWith(b.config, env) }

func (b *bench) serveWith(config string, env []string) (string, error) {
	data, err := os.MkdirTemp(b.dir, "signalbox-")
	if err != nil {
		return "", err
	}
	url, err := b.keep(b.binary.Serve(env, "--config", config, "--data", data))
	return url + "/api/v1", err
}

func (b *bench) serveText(text string, env []string) (s subject, err error) {
	config := filepath.Join(b.dir, "part.yaml")
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return s, err
	}
	s.binary = b.binary
	s.url, err = b.serveWith(config, env)
	return s, err
}

func median[T float64 | time.Duration](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}
