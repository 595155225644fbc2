package main

import (
	"bytes"
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/health"
	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/testenv"
)

// askEvery is how often a figure's end is looked for, and so how exact it is.
const askEvery = 20 * time.Millisecond

// measure is one experiment, which gives a figure for each of its rows.
type measure struct {
	rows []limit
	run  func(env []string) ([]time.Duration, error)
}

// limit is a row's title, and the most that it may be, if anything.
type limit struct {
	title string
	most  time.Duration
}

func (b *bench) failover() (missed error) {
	azurite, err := b.keep(testenv.StartAzurite())
	if err != nil {
		return err
	}
	fmt.Print("\n| Checks and failover | Embedded | Azurite | Limit |\n|---|---|---|---|\n")
	for i, m := range []measure{
		{[]limit{{"From the deciding probe's start to the promotion", time.Second}, {"From a refused connection to the promotion, 5 s probes", 16 * time.Second}}, b.promote},
		{[]limit{{"1,000 checks: the 900 that answer are stored", 0}, {"The 100 that hang for their 5 s are too", 10 * time.Second}, {"`GET /checks`, a page", 0}, {"`signalbox health`, all 1,000", 0}}, b.probeMany},
		{[]limit{{"Planned failover: 200 triggers stopped, and 200 started", 0}, {"`GET /recovery/{group}`", 0}}, b.moveTriggers},
		{[]limit{{"Forced failover: 200 `rerunSafe` runs started again", 0}, {"`signalbox recovery`", 0}}, b.rerunMany},
	} {
		var columns [2][]time.Duration
		for j, env := range [][]string{nil, testenv.TablesEnv(azurite, fmt.Sprint("failover", i))} {
			if columns[j], err = m.run(env); err != nil {
				return fmt.Errorf("%s: %w", m.rows[0].title, err)
			}
			b.servers[len(b.servers)-1].Stop()
		}
		for j, row := range m.rows {
			fmt.Printf("| %s | %s | %s | %s |\n", row.title, brief(columns[0][j]), brief(columns[1][j]), strings.TrimPrefix(row.most.String(), "0s"))
			if row.most > 0 && max(columns[0][j], columns[1][j]) > row.most {
				missed = errors.Join(missed, fmt.Errorf("%s: over its limit", row.title))
			}
		}
	}
	return missed
}

// await asks until a reply is as wanted, and returns it.
func await[Reply any](s subject, path string, wanted func(Reply) bool) (reply Reply, err error) {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(askEvery) {
		body, err := send(http.MethodGet, s.url+path, "", "{")
		if err := cmp.Or(err, json.Unmarshal(body, &reply)); err != nil || wanted(reply) {
			return reply, err
		}
	}
	return reply, fmt.Errorf("%s never gave the awaited reply", path)
}

// promote reports the worst of the rounds, each of which is a group. Their primaries close just after a probe, which is the worst moment.
func (b *bench) promote(env []string) ([]time.Duration, error) {
	standby := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer standby.Close()
	primary := httptest.NewServer(standby.Config.Handler)
	defer primary.Close()
	checks, groups := "checks:\n", "groups:\n"
	for i := range b.rounds {
		checks += fmt.Sprintf("  a%d: {type: http, url: %q, every: 5s}\n  b%[1]d: {type: http, url: %[3]q, every: 5s}\n", i, primary.URL, standby.URL)
		groups += fmt.Sprintf("  g%d: {regions: [{name: a, checks: [a%[1]d]}, {name: b, checks: [b%[1]d]}], failover: {mode: automatic}}\n", i)
	}
	s, err := b.serveText(checks+groups, env)
	if err != nil {
		return nil, err
	}
	if _, err := await(s, "/checks", func(r api.ChecksReply) bool {
		return !slices.ContainsFunc(r.Checks, func(c api.Check) bool { return len(c.RecentMS) < 2 })
	}); err != nil {
		return nil, err
	}
	primary.Close()
	closed := time.Now()
	_, err = await(s, "/witness", func(r api.GroupsReply) bool {
		return !slices.ContainsFunc(r.Groups, func(g api.Group) bool { return *g.Primary == "a" })
	})
	moved := time.Now()
	if err != nil {
		return nil, err
	}
	down, err := await(s, "/checks?name=a0", func(r api.ChecksReply) bool { return r.Checks[0].State == health.Down })
	if err != nil {
		return nil, err
	}
	return []time.Duration{moved.Sub(*down.Checks[0].Since), moved.Sub(closed)}, nil
}

// probeMany times the second round, which unlike the first shares the cores with no start-up.
func (b *bench) probeMany(env []string) (figures []time.Duration, err error) {
	targets := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/0" {
			<-r.Context().Done()
		}
	}))
	defer targets.Close()
	text := bytes.NewBufferString("checks:\n")
	for i := range 1000 {
		fmt.Fprintf(text, "  c%d: {type: http, url: \"%s/%d\"}\n", i, targets.URL, i%10)
	}
	s, err := b.serveText(text.String(), env)
	if err != nil {
		return nil, err
	}
	for _, wanted := range []int{900, 1000} {
		var began time.Time
		if _, err := await(s, "/checks?limit=1000", func(r api.ChecksReply) bool {
			counted := slices.DeleteFunc(r.Checks, func(c api.Check) bool { return len(c.RecentMS) < 2 })
			if len(counted) < wanted {
				time.Sleep(5 * askEvery) // a listing of them all is work too
				return false
			}
			began = *counted[0].CheckedAt
			return true
		}); err != nil {
			return nil, err
		}
		figures = append(figures, time.Since(began))
	}
	page, err1 := b.time(func(int) error { return s.get("/checks") })
	all, err2 := b.time(func(int) error { return s.cli("health") })
	return append(figures, page, all), errors.Join(err1, err2)
}
