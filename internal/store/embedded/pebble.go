package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Options are the surroundings of a [Store]. The zero value means the real ones.
type Options struct {
	Clock func() time.Time
	FS    vfs.FS
	Log   *slog.Logger
	// GrowingLogs spares a file system in memory the work that makes syncs on a disk quicker.
	GrowingLogs bool
}

func openPebble(dir string, opts Options) (*pebble.DB, error) {
	fs := cmp.Or(opts.FS, vfs.Default)
	if !opts.GrowingLogs {
		fs = presizedLogs{fs}
	}
	options := &pebble.Options{
		FS:           fs,
		MemTableSize: memTableBytes,
		Logger:       pebbleLog{cmp.Or(opts.Log, slog.Default())},
		// Memtables are charged to the cache, and would leave nothing of the default.
		CacheSize: 32 << 20,
		// Nearly all that is written is audit rows, which gain little from compaction.
		L0CompactionThreshold: 12,
		L0StopWritesThreshold: 48,
		// Pinned, so that a new Pebble never rewrites users' files unasked.
		FormatMajorVersion: pebble.FormatTableFormatV6,
	}
	// The first read of a new name finds nothing; a filter says so without reading data.
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)

	db, err := pebble.Open(dir, options)
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fmt.Errorf("another Signalbox is using the data folder %s; to run several, give them Table Storage", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the data folder %s: %w", dir, err)
	}
	return db, nil
}

type pebbleLog struct{ log *slog.Logger }

func (l pebbleLog) Infof(format string, args ...any) {
	l.log.Debug("embedded store", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLog) Errorf(format string, args ...any) {
	l.log.Error("embedded store", "detail", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble calls it when it can no longer keep what it has answered.
func (l pebbleLog) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	os.Exit(1)
}
