package embedded

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// memTableBytes is also about the size that a write-ahead log reaches.
const memTableBytes = 4 << 20

// presizedLogs fills each new write-ahead log with zeros, as PostgreSQL does.
// Syncing a file that grows also syncs the file system's journal, which takes
// up to twice as long. Pebble avoids that by reusing old logs, but has none for
// the first several megabytes after a start. It reads zeros as the end of a log.
type presizedLogs struct{ vfs.FS }

func (fs presizedLogs) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.FS.Create(name, category)
	if err != nil || !strings.HasSuffix(name, ".log") {
		return file, err
	}
	if _, err = file.WriteAt(make([]byte, memTableBytes), 0); err == nil {
		err = file.Sync()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (fs presizedLogs) Unwrap() vfs.FS { return fs.FS }
