package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/bus"
	"github.com/signalbox-hq/signalbox/internal/app"
	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/engine/connect"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/internal/store/embedded"
	"github.com/signalbox-hq/signalbox/internal/store/tables"
	"github.com/signalbox-hq/signalbox/internal/testenv"
)

//go:embed calls.txt
var script string

const pageLimit = 100 * time.Millisecond

// sheet holds the times of one column by title.
type sheet struct {
	titles []string
	times  map[string][]time.Duration
}

func (s *sheet) time(title string, do func() error) error {
	if s.times[title] == nil {
		s.titles = append(s.titles, title)
	}
	start := time.Now()
	err := do()
	s.times[title] = append(s.times[title], time.Since(start))
	return err
}

// calls times every endpoint, page, command and timer.
func (b *bench) calls() (missed error) {
	var sheets []sheet
	for _, onAzurite := range []bool{false, true} {
		for _, scale := range []int{1, 10} {
			s := sheet{times: map[string][]time.Duration{}}
			if err := b.withBus(bus.ActivePassive, func(n namespaces) error { return b.timeEstate(&s, n, scale, onAzurite) }); err != nil {
				return err
			}
			sheets = append(sheets, s)
		}
	}
	fmt.Printf("\n| Milliseconds (median of %d) | Embedded | × 10 | Azurite | × 10 |\n|---|---|---|---|---|\n", b.rounds)
	for _, title := range sheets[0].titles {
		fmt.Printf("| `%s` |", title)
		for _, s := range sheets {
			ms := median(s.times[title]).Seconds() * 1000
			fmt.Printf(" %.*f |", map[bool]int{true: 1}[ms < 10], ms)
		}
		if fmt.Println(); strings.HasPrefix(title, "page ") && median(sheets[1].times[title]) > pageLimit {
			missed = errors.Join(missed, fmt.Errorf("%s is over its limit", title))
		}
	}
	return missed
}

func (b *bench) timeEstate(s *sheet, n namespaces, scale int, onAzurite bool) (err error) {
	defer b.stopServers()
	env := []string{"EAST=" + n.east.ConnectionString(), "WEST=" + n.west.ConnectionString()}
	if onAzurite {
		azurite, err := b.keep(testenv.StartAzurite())
		if err != nil {
			return err
		}
		env = append(env, testenv.TablesEnv(azurite, "calls")...)
	}
	e, err := b.newEstate(scale, env)
	defer e.close()
	if err != nil {
		return err
	}
	served, stopped, _ := strings.Cut(script, "# The server is stopped")
	if err := b.play(s, e, served); err != nil {
		return err
	}
	b.servers[len(b.servers)-1].Stop()
	return errors.Join(b.play(s, e, "#"+stopped), b.timeTimers(s, e))
}

var (
	placeholder = regexp.MustCompile(`\{\w+\}`)
	remembered  = regexp.MustCompile(`(?:"(token|runId|epoch|primary)": ?"?|/(waits)/)([\w-]+)`)
)

func (b *bench) play(s *sheet, e *estate, lines string) error {
	known := map[string]string{"factory": e.factoryURL(2)}
	for round := range b.rounds {
		known["n"] = strconv.Itoa(round)
		for line := range strings.Lines(lines) {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			title, _, _ := strings.Cut(line, " | ")
			line = placeholder.ReplaceAllStringFunc(strings.TrimPrefix(line, "- "), func(name string) string { return known[strings.Trim(name, "{}")] })
			var reply []byte
			do := func() (err error) {
				reply, err = e.do(line)
				return err
			}
			var err error
			if title[0] == '-' {
				err = do()
			} else {
				err = s.time(title, do)
			}
			if err != nil {
				return fmt.Errorf("%s: %w: %.500s", line, err, reply)
			}
			for _, found := range slices.Backward(remembered.FindAllSubmatch(reply[:min(len(reply), 1000)], -1)) {
				known[string(found[1])+string(found[2])] = string(found[3])
			}
			known["ticket"], known["standby"] = known["waits"], map[string]string{"east": "central", "central": "east"}[known["primary"]]
		}
	}
	return nil
}

// do returns what a line printed, or its reply after the Location.
func (e *estate) do(line string) ([]byte, error) {
	call, rest, _ := strings.Cut(line, " | ")
	method, path, _ := strings.Cut(call, " ")
	url := e.url + path
	switch method {
	case "signalbox":
		cmd := e.binary.Command(append(slices.Clip(e.env), "SIGNALBOX_SERVER="+e.url, "SIGNALBOX_KEY="+benchKey), strings.Fields(path+" "+rest)...)
		cmd.Dir = e.dir
		return cmd.CombinedOutput()
	case "page":
		method, url = http.MethodGet, strings.TrimSuffix(e.url, "v1")+"ui"+path
	case http.MethodGet:
		url, rest = url+rest, ""
	}
	request, err := http.NewRequestWithContext(context.Background(), method, url, strings.NewReader(rest))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+benchKey)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply := bytes.NewBufferString(response.Header.Get("Location") + " ")
	if _, err = io.Copy(reply, response.Body); response.StatusCode > http.StatusAccepted {
		err = errors.New(response.Status)
	}
	return reply.Bytes(), err
}

// timeTimers runs each in this process, since a host runs them all at once.
func (b *bench) timeTimers(s *sheet, e *estate) (err error) {
	getenv := func(name string) string {
		for _, setting := range e.env {
			if value, found := strings.CutPrefix(setting, name+"="); found {
				return value
			}
		}
		return ""
	}
	quiet := slog.New(slog.DiscardHandler)
	var backend store.Store
	if shared := getenv("SIGNALBOX_TABLES_CONNECTION_STRING"); shared != "" {
		backend, err = tables.Open(tables.Options{ConnectionString: shared, Table: getenv("SIGNALBOX_TABLES_NAME")})
	} else {
		var local *embedded.Store
		if local, err = embedded.Open(e.path("signalbox-data"), embedded.Options{Log: quiet}); err == nil {
			defer local.Close()
		}
		backend = local
	}
	cfg, unreadable := config.Load(e.path("signalbox.yaml"))
	if err = errors.Join(err, unreadable); err != nil {
		return err
	}
	instance := app.New(cfg, store.NewDB(backend), connect.Secrets{Getenv: getenv}, quiet)
	defer instance.Close()
	for range b.rounds {
		for _, timer := range instance.Timers() {
			err = errors.Join(err, s.time("timer "+timer.Name, func() error { return timer.Run(context.Background()) }))
		}
	}
	return err
}
