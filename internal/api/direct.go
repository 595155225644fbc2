package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Handler answers the API's calls over HTTP, and within this process under the same rules and roles.
type Handler struct {
	http.Handler
	server   *server
	patterns *chi.Mux
	routes   map[string]route
}

func newHandler(s *server, router http.Handler) *Handler {
	h := &Handler{Handler: router, server: s, patterns: chi.NewRouter(), routes: map[string]route{}}
	for _, r := range s.routes() {
		h.patterns.Method(r.method, r.path, http.NotFoundHandler())
		h.routes[r.method+r.path] = r
	}
	return h
}

// Call takes fields as text, as every call does. Path has no [Prefix], and the reply is one of this package's types.
func (h *Handler) Call(ctx context.Context, caller auth.Caller, method, path string, fields url.Values) (reply any, err error) {
	found := chi.NewRouteContext()
	r, known := h.routes[method+h.patterns.Find(found, method, path)]
	if !known {
		return nil, fault.New(fault.NotFound, "unknown_call", "there is no call %s", names.Quote(path))
	}
	if began := time.Now(); method == http.MethodPost { // a page's reads would drown the callers' own
		defer func() { h.server.accountantOf(r)(ctx, caller, began, StatusOf(err), reply, err) }()
	}
	if err := authorize(caller, r.role); err != nil {
		return nil, err
	}
	request := &http.Request{Method: method, URL: &url.URL{RawPath: path, RawQuery: fields.Encode()}}
	if method == http.MethodPost {
		body, err := jsonOf(fields)
		if err != nil {
			return nil, err
		}
		request.URL.RawQuery, request.Body = "", io.NopCloser(bytes.NewReader(body))
	}
	return r.serve(ctx, caller, request.WithContext(context.WithValue(ctx, chi.RouteCtxKey, found)))
}
