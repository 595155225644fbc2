package engine_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/datafactory"
	"github.com/signalbox-hq/signalbox/internal/engine/enginetest"
	"github.com/signalbox-hq/signalbox/internal/standin"
)

// subject is one type of engine with its stand-in, as the conformance suite drives it.
type subject struct {
	*enginetest.Bench
	kind engine.Type
	// open returns another instance's client.
	open   func() engine.Engine
	launch engine.Launch
	// stranger is a well-formed id of no run.
	stranger string
	runs     func() int
	// spoil makes the next start go wrong, and vanish takes the stand-in off the network.
	spoil  func(enginetest.Fault)
	vanish func()
	// awaitEnd is set for a stand-in that takes a while to cancel.
	awaitEnd func()
	// The rest move the run on. They are nil for an engine that cannot be asked.
	succeed, invent func()
	fail            func()
}

var subjects = map[string]func(*enginetest.Bench) subject{
	"datafactory": func(b *enginetest.Bench) subject { return factory(b, standin.DataFactory) },
	"synapse":     func(b *enginetest.Bench) subject { return factory(b, standin.Synapse) },
	"airflow 2":   func(b *enginetest.Bench) subject { return airflow(b, 2) },
	"airflow 3":   func(b *enginetest.Bench) subject { return airflow(b, 3) },
	"webhook":     webhook,
	"spark":       spark,
	"databricks":  databricks,
	"sqlagent":    sqlAgent,
}

func onEach(t *testing.T, test func(subject)) {
	t.Helper()
	for name, build := range subjects {
		t.Run(name, func(t *testing.T) { test(build(enginetest.NewBench(t))) })
	}
}

// jobError is in the error of each job that fails. The stand-in factory has no other.
const jobError = "scripted"

var monday = engine.Launch{Key: "monday", Job: "load"}

func served(b *enginetest.Bench, service *enginetest.Service, spec engine.Spec, startPath string) subject {
	return subject{
		Bench: b, kind: spec.Type, launch: monday, vanish: service.Close,
		open:  func() engine.Engine { return b.Open(spec).Client },
		runs:  func() int { return len(service.Runs()) },
		spoil: func(fault enginetest.Fault) { service.Inject(startPath, fault) },
	}
}

func webhook(b *enginetest.Bench) subject {
	receiver := enginetest.ServeReceiver(b)
	return served(b, receiver.Service, receiver.Spec, "/run")
}

func airflow(b *enginetest.Bench, version int) subject {
	a := enginetest.ServeAirflow(b, version)
	s := served(b, a.Service, a.Spec, "/dagRuns")
	s.stranger = "load/manual__1"
	s.succeed = func() { a.Set("success", "", "") }
	s.invent = func() { a.Set("pondering", "", "") }
	s.fail = func() { a.Set("failed", "", jobError) }
	return s
}

func spark(b *enginetest.Bench) subject {
	pool := enginetest.ServeSpark(b)
	s := served(b, pool.Service, pool.Spec, "/batches")
	s.launch.Job, s.stranger = "abfss://jobs@lake.invalid/load.py", "small/99"
	s.succeed = func() { pool.Set("success", "Succeeded", "") }
	s.invent = func() { pool.Set("pondering", "Pondered", "") }
	s.fail = func() { pool.Set("dead", "Failed", jobError) }
	return s
}

func databricks(b *enginetest.Bench) subject {
	workspace := enginetest.ServeDatabricks(b)
	s := served(b, workspace.Service, workspace.Spec, "/run-now")
	s.stranger = "99"
	s.succeed = func() { workspace.Set("TERMINATED", "SUCCESS", "") }
	s.invent = func() { workspace.Set("PONDERING", "SUCCESS", "") }
	s.fail = func() { workspace.Set("INTERNAL_ERROR", "FAILED", jobError) }
	return s
}

func sqlAgent(b *enginetest.Bench) subject {
	agent := enginetest.NewAgent(b.Clock.Now)
	return subject{
		Bench: b, kind: engine.SQLAgent, launch: monday, stranger: "00000000-0000-0000-0000-000000000001/1/0/0",
		open: func() engine.Engine { return agent.Open(b.Options()) },
		runs: agent.Starts, vanish: agent.Close,
		spoil:   func(fault enginetest.Fault) { agent.DropNextStart(fault.AfterEffect) },
		succeed: func() { agent.Finish(1, "") },
		invent:  func() { agent.Finish(9, "") },
		fail:    func() { agent.Finish(0, jobError) },
	}
}

func factory(b *enginetest.Bench, kind standin.Kind) subject {
	azure := enginetest.Serve(b, standin.Options{Kind: kind, Name: "sales", Now: b.Clock.Now})
	azure.Publish("load", datafactory.KeyParameter)
	azure.Script("load", "Work", standin.Hang)
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		azure.ServeHTTP(w, r)
	}))
	b.Cleanup(door.Close)
	spec := engine.Spec{Type: engine.Type(kind), URL: door.URL + azure.Path(), Auth: engine.NoAuth}
	only := func() string { return azure.Runs("load")[0].ID }
	awaitEnd := func() {
		_, err := azure.Wait(b.Context(), only())
		require.NoError(b, err)
	}
	finish := func(outcome standin.Outcome) {
		require.NoError(b, azure.WaitActivity(b.Context(), only(), "Work"))
		require.NoError(b, azure.Finish(only(), "Work", outcome))
		awaitEnd()
	}
	return subject{
		Bench: b, kind: spec.Type, launch: monday, stranger: "00000000-0000-0000-0000-000000000001", vanish: door.Close, awaitEnd: awaitEnd,
		open: func() engine.Engine { return b.Open(spec).Client },
		runs: func() int { return len(azure.Runs("load")) },
		spoil: func(fault enginetest.Fault) {
			wait, _ := time.ParseDuration(fault.RetryAfter + "s")
			azure.Inject(standin.Fault{Path: "createRun", Times: 1, Status: fault.Status, RetryAfter: wait, AfterEffect: fault.AfterEffect})
		},
		succeed: func() { finish(standin.Succeed) },
		invent:  func() { azure.SetStatus(only(), "Pondering") },
		fail:    func() { finish(standin.Fail) },
	}
}
