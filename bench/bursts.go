package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/testenv"
)

const (
	burstSize  = 200
	burstLimit = 5 * time.Second
)

// burst is a kind of gate call that many pipelines make at the same instant.
type burst struct {
	title string
	// fields returns the rest of pipeline i's request.
	fields func(round, i int) string
	want   string
}

var bursts = []burst{
	{"No lock", func(int, int) string { return `"pipeline":"load"` }, `"decision":"run"`},
	{"A lock each", func(round, i int) string { return fmt.Sprintf(`"lock":"table-%d-%d"`, round, i) }, `"decision":"run"`},
	{"One lock, the rest skip", func(round, _ int) string { return fmt.Sprintf(`"lock":"skip-%d"`, round) }, `"decision"`},
	{"One lock, the rest queue", func(round, _ int) string { return fmt.Sprintf(`"lock":"wait-%d","ifBusy":"wait"`, round) }, `"decision"`},
}

func (b *bench) bursts() (missed error) {
	azurite, err := b.keep(testenv.StartAzurite())
	if err != nil {
		return err
	}
	fmt.Printf("\n| %d pipelines at once, two servers on Azurite | Last answer (median of %d) | Worst |\n|---|---|---|\n", burstSize, b.rounds)
	for i, kind := range bursts {
		env := testenv.TablesEnv(azurite, fmt.Sprintf("burst%d", i))
		first, err1 := b.serve(env)
		second, err2 := b.serve(env)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		times := make([]time.Duration, b.rounds)
		for round := range times {
			if times[round], err = kind.run(round, first, second); err != nil {
				return err
			}
		}
		fmt.Printf("| %s | %.2f s | %.2f s |\n", kind.title, median(times).Seconds(), slices.Max(times).Seconds())
		if slices.Max(times) > burstLimit {
			missed = errors.Join(missed, fmt.Errorf("%s: slower than %s", kind.title, burstLimit))
		}
		for _, server := range b.servers[1:] {
			server.Stop()
		}
	}
	return missed
}

func (kind burst) run(round int, servers ...string) (time.Duration, error) {
	var pipelines errgroup.Group
	start := time.Now()
	for i := range burstSize {
		body := fmt.Sprintf(`{"group":"sales","region":"eastus","owner":"run-%d-%d","ttlSeconds":3600,%s}`, round, i, kind.fields(round, i))
		pipelines.Go(func() error { return expect(http.MethodPost, servers[i%len(servers)]+"/gate", body, kind.want) })
	}
	err := pipelines.Wait()
	return time.Since(start), err
}
