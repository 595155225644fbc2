// Package simulation_test runs several instances of the product on a simulated
// clock, store, network and engines, under faults, and checks every promise. docs/simulation.md is its manual.
package simulation_test

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seeds     = flag.Uint64("seeds", 400, "how many seeds to run")
	tracing   = flag.Bool("story", false, "print all that happens")
)

// On one thread, and with no collector at work, goroutines that wake together run in the same order each time.
func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	os.Exit(m.Run())
}

func simulate(t *testing.T, seed uint64) (w *world) {
	var trace io.Writer
	if *tracing {
		trace = t.Output()
	}
	if seed%8 == 0 {
		runtime.GC()
	}
	cryptotest.SetGlobalRandom(t, seed)
	synctest.Test(t, func(*testing.T) {
		w = newWorld(seed, trace)
		w.tell()
	})
	return w
}

func TestThePromisesHold(t *testing.T) {
	const mostReported = 20
	counts, failures := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failures < mostReported; seed++ {
		w := simulate(t, seed)
		if w.broken != nil {
			failures++
			t.Errorf("seed %d: %v", seed, w.broken)
		}
		for name, n := range w.counts {
			counts[name] += n
		}
	}
	if t.Failed() {
		t.Log("to replay one: go test ./simulation -run Promises -story -seeds 1 -seed N")
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(t.Output(), "%s: %d; ", name, counts[name])
	}
}

func TestASeedReplays(t *testing.T) {
	differ := 0
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if simulate(t, seed).digest != simulate(t, seed).digest {
			differ++
			t.Log(seed)
		}
	}
	assert.Zero(t, differ)
	require.Zero(t, differ)
}
