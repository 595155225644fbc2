//go:build unix

// Package e2e_test runs the built program, as users do.
package e2e_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
	"github.com/signalbox-hq/signalbox/internal/testenv"
)

const example = "../examples/signalbox.yaml"

var binary testenv.Binary

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "signalbox-e2e-")
	if err == nil {
		binary, err = testenv.Build(dir, fmt.Sprint("-race=", raceDetector()))
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	m.Run()
}

func raceDetector() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// server is a running "signalbox serve".
type server struct {
	apitest.Client
	process *testenv.Server
}

func watch(t *testing.T, process *testenv.Server, err error) server {
	t.Helper()
	testenv.Need(t, err)
	t.Cleanup(func() {
		process.Stop()
		assert.NotContains(t, process.Output.String(), "DATA RACE")
		if t.Failed() {
			t.Log(process.Output.String())
		}
	})
	return server{Client: apitest.Client{TB: t, URL: process.URL}, process: process}
}

// site is one store, on which servers can be started.
type site struct {
	*testing.T
	data, config string
	env          []string
	// proxy is nil for the embedded store, which also allows only one server at a time.
	proxy *storetest.Proxy
}

func embeddedSite(t *testing.T) site {
	t.Helper()
	return site{T: t, data: t.TempDir()}
}

func azuriteSite(t *testing.T) site {
	t.Helper()
	azurite, table := testenv.Azurite(t)
	proxy := storetest.NewProxy(t, azurite, time.Now)
	return site{T: t, data: t.TempDir(), env: testenv.TablesEnv(proxy.URL, table), proxy: proxy}
}

func onEachSite(t *testing.T, test func(site)) {
	t.Helper()
	t.Run("embedded", func(t *testing.T) { test(embeddedSite(t)) })
	t.Run("azurite", func(t *testing.T) { test(azuriteSite(t)) })
}

// configured returns the site with another configuration than the example.
func (s site) configured(text string, env ...string) site {
	s.config, s.env = filepath.Join(s.TempDir(), "signalbox.yaml"), slices.Concat(s.env, env)
	require.NoError(s, os.WriteFile(s.config, []byte(text), 0o600))
	return s
}

func (s site) serve() server {
	s.Helper()
	process, err := binary.Serve(s.env, "--config", cmp.Or(s.config, example), "--data", s.data)
	return watch(s.T, process, err)
}

// cluster returns two servers, or for the embedded store one server twice.
func (s site) cluster() [2]server {
	first := s.serve()
	if s.proxy == nil {
		return [2]server{first, first}
	}
	return [2]server{first, s.serve()}
}
