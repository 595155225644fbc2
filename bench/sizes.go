package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/testenv"
)

// timedCall is something that a user does, over HTTP or by the CLI.
type timedCall struct {
	title string
	do    func(s subject, n int) error
}

// subject is a server with some number of admitted runs, each holding a lock.
type subject struct {
	url    string
	binary testenv.Binary
}

var timedCalls = []timedCall{
	{"`GET /witness/{group}`", func(s subject, _ int) error { return s.get("/witness/sales?region=eastus") }},
	{"`POST /gate` with a lock", func(s subject, n int) error { return s.admit(fmt.Sprint("timed-", n)) }},
	{"`POST /locks/renew`", func(s subject, n int) error {
		return s.post("/locks/renew", fmt.Sprintf(`{"lock":"timed-%d","owner":"timed-%[1]d"}`, n), `"renewed":true`)
	}},
	{"`POST /gate/done`", func(s subject, n int) error {
		return s.post("/gate/done", fmt.Sprintf(`{"group":"sales","owner":"timed-%d"}`, n), `"done":true`)
	}},
	{"`GET /locks`, a page", func(s subject, _ int) error { return s.get("/locks") }},
	{"`GET /witness/{group}/runs`, a page", func(s subject, _ int) error { return s.get("/witness/sales/runs") }},
	{"`GET /audit`, a page", func(s subject, _ int) error { return s.get("/audit") }},
	{"`signalbox lock run NAME -- true`", func(s subject, _ int) error { return s.cli("lock", "run", "cli", "--", "true") }},
	{"`signalbox status`", func(s subject, _ int) error { return s.cli("status") }},
	{"`signalbox audit --owner`, whole log", func(s subject, _ int) error { return s.cli("audit", "--owner", "held-0") }},
	{"Forced failover", func(s subject, n int) error {
		to := []string{"centralus", "eastus"}[n%2]
		return s.post("/witness/sales/failover", fmt.Sprintf(`{"to":%q,"expectEpoch":%d,"reason":"bench","force":true}`, to, n+1), to)
	}},
}

func (b *bench) sizes() error {
	azurite, err := b.keep(testenv.StartAzurite())
	if err != nil {
		return err
	}
	columns := []struct {
		env  []string
		held int
	}{{nil, 100}, {nil, 10_000}, {testenv.TablesEnv(azurite, "small"), 100}, {testenv.TablesEnv(azurite, "large"), 1000}}
	rows := make([]string, len(timedCalls))
	for _, column := range columns {
		url, err := b.serve(column.env)
		s := subject{url: url, binary: b.binary}
		if err != nil {
			return err
		}
		if err := s.fill(column.held); err != nil {
			return err
		}
		for i, call := range timedCalls {
			took, err := b.time(s, call)
			if err != nil {
				return fmt.Errorf("%s: %w", call.title, err)
			}
			rows[i] += fmt.Sprintf(" %.1f |", took.Seconds()*1000)
		}
		b.servers[len(b.servers)-1].Stop()
	}
	fmt.Printf("\n| Milliseconds (median of %d), by runs admitted | Embedded, 100 | Embedded, 10,000 | Azurite, 100 | Azurite, 1,000 |\n|---|---|---|---|---|\n", b.rounds)
	for i, call := range timedCalls {
		fmt.Printf("| %s |%s\n", call.title, rows[i])
	}
	return nil
}

func (b *bench) time(s subject, call timedCall) (time.Duration, error) {
	times := make([]time.Duration, b.rounds)
	for n := range times {
		start := time.Now()
		if err := call.do(s, n); err != nil {
			return 0, err
		}
		times[n] = time.Since(start)
	}
	return median(times), nil
}

func (s subject) fill(runs int) error {
	var group errgroup.Group
	group.SetLimit(32)
	for i := range runs {
		group.Go(func() error { return s.admit(fmt.Sprint("held-", i)) })
	}
	return group.Wait()
}

func (s subject) admit(name string) error {
	return s.post("/gate", fmt.Sprintf(`{"group":"sales","region":"eastus","lock":%q,"owner":%[1]q,"ttlSeconds":3600}`, name), `"decision":"run"`)
}

func (s subject) get(path string) error { return expect(http.MethodGet, s.url+path, "", "{") }

func (s subject) post(path, body, want string) error {
	return expect(http.MethodPost, s.url+path, body, want)
}

func (s subject) cli(args ...string) error {
	output, err := s.binary.Command([]string{"SIGNALBOX_SERVER=" + s.url}, args...).CombinedOutput()
	if err != nil {
		return errors.Join(err, errors.New(strings.TrimSpace(string(output))))
	}
	return nil
}
