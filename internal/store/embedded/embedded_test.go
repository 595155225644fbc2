package embedded_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/internal/store/embedded"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

func TestConformance(t *testing.T) { storetest.Conformance(t, storetest.Embedded) }

func open(t *testing.T, fs vfs.FS) *embedded.Store {
	t.Helper()
	s, err := embedded.Open("store", embedded.Options{FS: fs, Log: storetest.Quiet})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func listAll(t *testing.T, s store.Store) []store.Row {
	t.Helper()
	rows, _, err := s.List(t.Context(), store.Range{Partition: "p", After: "a", Before: "z", Limit: store.MaxListed})
	assert.NoError(t, err)
	return rows
}

// Killing the process leaves the kernel's buffers alone. This loses some or all
// of them, in mid-write, with logs that are new, full and reused.
func TestAnsweredCommitsSurvivePowerCuts(t *testing.T) {
	disk, answered := vfs.NewCrashableMem(), []string(nil)
	for life, rowBytes := range []int{10, 200 << 10, 10, 30 << 10, 10} {
		s := open(t, disk)
		var stored []string
		for _, row := range listAll(t, s) {
			stored = append(stored, row.Key.Row)
		}
		require.Subset(t, stored, answered)

		const writes, cutAfter = 100, 80
		answers := make(chan string, writes)
		var wg sync.WaitGroup
		for writer := range 4 {
			wg.Go(func() {
				for i := writer; i < writes; i += 4 {
					row := fmt.Sprintf("row.%d.%d", life, i)
					assert.NoError(t, s.Commit(t.Context(), "p", []store.Write{{Row: row, Value: make([]byte, rowBytes)}}))
					answers <- row
				}
			})
		}
		for range cutAfter {
			answered = append(answered, <-answers)
		}
		disk = disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: life % 2 * 50, RNG: rand.New(rand.NewPCG(1, 0))})
		wg.Wait()
	}
}

func TestNothingIsReadBeforeItIsSynced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var holding atomic.Bool
		resume := make(chan struct{})
		s := open(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".log") && holding.Load() {
				<-resume
			}
			return nil
		})))
		require.NoError(t, s.Commit(t.Context(), "p", []store.Write{{Row: "row", Value: []byte("synced")}}))
		holding.Store(true)
		var wg sync.WaitGroup
		defer wg.Wait()
		defer close(resume)
		wg.Go(func() {
			assert.NoError(t, s.Commit(t.Context(), "p", []store.Write{{Row: "row", Expect: store.Present, Value: []byte("unsynced")}}))
		})
		synctest.Wait()

		row, _, err := s.Get(t.Context(), store.Key{Partition: "p", Row: "row"})
		require.NoError(t, err)
		assert.Equal(t, "synced", string(row.Value))

		var listed atomic.Bool
		wg.Go(func() { listed.Store(len(listAll(t, s)) > 0) })
		synctest.Wait()
		assert.False(t, listed.Load(), "a list waits for the sync")
	})
}
