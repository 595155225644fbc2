// Package trace ties log lines to the request, and the run, that they are about.
package trace

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"strconv"
	"sync/atomic"
)

// Header carries a request's id in its reply.
const Header = "X-Request-Id"

type key struct{}

type ids struct {
	request string
	run     atomic.Pointer[string]
}

var (
	instance = rand.Text()[:8] + "-"
	count    atomic.Int64
)

// Begin gives a request an id, and returns the context that holds it.
func Begin(w http.ResponseWriter, r *http.Request) context.Context {
	t := &ids{request: instance + strconv.FormatInt(count.Add(1), 10)}
	w.Header()[Header] = []string{t.request}
	return context.WithValue(r.Context(), key{}, t)
}

// About says which run the request in ctx is about.
func About(ctx context.Context, run string) {
	if t, ok := ctx.Value(key{}).(*ids); ok {
		t.run.Store(&run)
	}
}

// Handler adds the ids in its context to each line.
type Handler struct{ slog.Handler }

// Handle implements [slog.Handler].
func (h Handler) Handle(ctx context.Context, r slog.Record) error {
	if t, ok := ctx.Value(key{}).(*ids); ok {
		if r.AddAttrs(slog.String("request", t.request)); t.run.Load() != nil {
			r.AddAttrs(slog.String("run", *t.run.Load()))
		}
	}
	return h.Handler.Handle(ctx, r)
}

// WithAttrs implements [slog.Handler].
func (h Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return Handler{h.Handler.WithAttrs(attrs)}
}
