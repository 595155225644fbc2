package datafactory_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/datafactory"
	"github.com/signalbox-hq/signalbox/internal/engine/enginetest"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

// bench is one instance's client of a stand-in. Its waits move the clock.
type bench struct {
	*testing.T
	*storetest.Fixture
	azure    enginetest.Factory
	instance storetest.Instance
	client   engine.Factory
}

func newBench(t *testing.T, kind standin.Kind) bench {
	t.Helper()
	f := storetest.Embedded(t)
	b := bench{T: t, Fixture: f, azure: enginetest.Serve(t, standin.Options{Kind: kind, Name: "sales", Now: f.Clock.Now})}
	return b.at(b.azure.URL)
}

func onBoth(t *testing.T, test func(bench)) {
	t.Helper()
	for _, kind := range []standin.Kind{standin.DataFactory, standin.Synapse} {
		t.Run(string(kind), func(t *testing.T) { test(newBench(t, kind)) })
	}
}

// at returns another instance, which reaches the factory at url.
func (b bench) at(url string) bench {
	return b.with(engine.Spec{Type: engine.Type(b.azure.Options.Kind), URL: url, Auth: engine.NoAuth}, engine.Options{})
}

func (b bench) with(spec engine.Spec, opts engine.Options) bench {
	b.instance = b.Instance()
	b.instance.Sleep = func(ctx context.Context, d time.Duration) error {
		b.Clock.Advance(d)
		return ctx.Err()
	}
	opts.DB = b.instance.DB
	b.client = engine.NewSet(engine.Config{"sales": spec}, func(p engine.Profile) engine.Engine { return datafactory.New(p, opts) })[0].Factory
	return b
}

func (b bench) another() bench { return b.at(b.azure.URL) }

// expect checks a run's state, asking both about it alone and among many, which are different paths.
func (b bench) expect(want engine.State, runID string) engine.Status {
	b.Helper()
	crowd := []string{runID, "a", "b", "c", "d", "e", "f", "g", "h", "i"}
	assert.Equal(b, want, b.client.Status(b.Context(), crowd)[runID].State, "among many")
	status := b.client.Status(b.Context(), crowd[:1])[runID]
	assert.Equal(b, want, status.State, status.Detail)
	return status
}

func (b bench) child(parent string) string {
	return b.azure.AddRun(standin.Run{Pipeline: "Child", ParentID: parent})
}
