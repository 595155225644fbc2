package embedded_test

import (
	"fmt"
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

// Killing the process leaves the kernel's buffers alone. This loses them too.
func TestAnsweredCommitsSurviveAPowerCut(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := open(t, disk)
	var wg sync.WaitGroup
	for i := range 200 {
		wg.Go(func() { assert.NoError(t, s.Commit(t.Context(), "p", []store.Write{{Row: fmt.Sprint("row.", i)}})) })
	}
	wg.Wait()

	assert.Len(t, listAll(t, open(t, disk.CrashClone(vfs.CrashCloneCfg{}))), 200)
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
