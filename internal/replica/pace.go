package replica

import (
	"context"
	"time"

	"github.com/signalbox-hq/signalbox/internal/store"
)

const longestStreak = 600 * time.Millisecond

// pace keeps an instance that writes without a break from always getting there
// before the others, which have its deltas to read first.
type pace struct {
	// The streak of writes began at since. The last one took from began to ended.
	since, began, ended time.Time
}

func (p *pace) before(ctx context.Context, db *store.DB) {
	took := p.ended.Sub(p.began)
	gap := store.LongestOnConflict + min(3*took, time.Second) // for one of them to wake, catch up and write
	switch now := db.Clock(); {
	case db.IsExclusive():
	case now.Sub(p.ended) >= gap:
		p.since = now
	case now.Sub(p.since) >= longestStreak:
		_ = db.Sleep(ctx, gap) // the write that follows sees that ctx has ended
		p.since = db.Clock()
	}
}

func (p *pace) wrote(began, ended time.Time) { p.began, p.ended = began, ended }
