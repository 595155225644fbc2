// Package simulation_test runs several instances of the product on a simulated
// clock, store, network and engines, under faults, and checks every promise. docs/simulation.md is its manual.
package simulation_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const usualSeeds = 600

var (
	firstSeed    = flag.Uint64("seed", 1, "the first seed")
	seeds        = flag.Uint64("seeds", usualSeeds, "how many seeds to run")
	mostFailures = flag.Int("failures", 10, "how many failed seeds to stop at")
	replay       = flag.Uint64("replay", 0, "the seed whose story to tell")
)

// On one thread, and with no collector at work, goroutines that wake together run in the same order each time.
func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	os.Exit(m.Run())
}

func simulate(t *testing.T, seed uint64, trace io.Writer) (w *world) {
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
	counts, failures := map[string]int{}, 0
	for seed := *firstSeed; seed < *firstSeed+*seeds && failures < *mostFailures; seed++ {
		w := simulate(t, seed, nil)
		if w.broken != nil {
			failures++
			t.Errorf("seed %d: %v\nTo see how: go test ./simulation -run Replay -v -replay %[1]d", seed, w.broken)
		}
		for name, n := range w.counts {
			counts[name] += n
		}
	}
	t.Log(counts)
	if !t.Failed() && *seeds >= usualSeeds {
		for name := range strings.SplitSeq("W1;W2;W3;W4;W5;L1;L2;L3;L4;L5;L6;L7;O1;O2, O3;O4;O5;O6;O7;O8;O9;O10;B1;B2;B3;"+
			"crashes;pauses;throttles;refusals;lost requests;lost replies;late calls;lost answers;repeated requests;lost regions;deployments", ";") {
			assert.Contains(t, counts, name, "no seed came to it")
		}
	}
}

// Go picks at random among a select's cases and among timers of the same moment, and nothing can seed that.
// Few seeds come to such a choice, and those have only a few stories.
const tries = 50

func TestReplay(t *testing.T) {
	if *replay == 0 {
		t.Skip("it tells the story of the seed that -replay names")
	}
	var story bytes.Buffer
	var broken error
	for try := 0; try < tries && broken == nil; try++ {
		story.Reset()
		broken = simulate(t, *replay, &story).broken
	}
	fmt.Fprint(t.Output(), &story)
	require.NoError(t, broken)
}

func TestASeedMakesTheSameCallsAtTheSameTimes(t *testing.T) {
	count, same := *seeds/4, 0
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		if first := simulate(t, seed, nil).digest; first == simulate(t, seed, nil).digest {
			same++
		}
	}
	t.Logf("%d of %d", same, count)
	assert.GreaterOrEqual(t, float64(same), 0.8*float64(count))
}
