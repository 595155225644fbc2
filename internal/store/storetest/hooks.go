package storetest

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/signalbox-hq/signalbox/internal/store"
)

// Hooks lets a test step in at an exact write, to stage a race or a crash.
type Hooks struct {
	store.Store

	mu     sync.Mutex
	kind   string
	around func(commit func() error) error
}

// Around replaces the next commit that writes a record of the given kind.
func (h *Hooks) Around(kind string, around func(commit func() error) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.kind, h.around = kind, around
}

// Before runs step just before the next commit that writes a record of the given kind.
func (h *Hooks) Before(kind string, step func()) {
	h.Around(kind, func(commit func() error) error {
		step()
		return commit()
	})
}

// Commit implements [store.Store].
func (h *Hooks) Commit(ctx context.Context, partition string, writes []store.Write) error {
	commit := func() error { return h.Store.Commit(ctx, partition, writes) }
	if around := h.take(writes); around != nil {
		return around(commit)
	}
	return commit()
}

func (h *Hooks) take(writes []store.Write) (around func(func() error) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.ContainsFunc(writes, func(w store.Write) bool { return strings.HasPrefix(w.Row, h.kind+".") }) {
		around, h.around = h.around, nil
	}
	return around
}
