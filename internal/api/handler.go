package api

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/trace"
)

// requestBudget is the longest that a caller waits for an answer.
const requestBudget = 10 * time.Second

// call is one request whose caller has been let in.
type call struct {
	by      event.Actor
	role    config.Role
	request *http.Request
}

// param returns a part of the path.
func (c call) param(name string) string {
	value := chi.URLParam(c.request, name)
	// chi routes on the escaped path if, and only if, there is a RawPath.
	if unescaped, err := url.PathUnescape(value); err == nil && c.request.URL.RawPath != "" {
		return unescaped
	}
	return value
}

type responder interface {
	respond(context.Context, call) (reply any, err error)
}

// announcer is a reply that sets its own headers and status.
type announcer interface {
	announce(http.Header) (status int)
}

// typed is an endpoint that takes its body, or for GET its query, as In.
type typed[In, Out any] func(context.Context, call, In) (Out, error)

func endpoint[In, Out any](f func(context.Context, call, In) (Out, error)) responder {
	return typed[In, Out](f)
}

func (f typed[In, Out]) respond(ctx context.Context, c call) (any, error) {
	var in In
	if err := decodeRequest(c.request, &in); err != nil {
		return nil, err
	}
	if about, ok := any(&in).(aboutRun); ok {
		trace.About(ctx, names.Shorten(about.run(), names.MaxName))
	}
	return f(ctx, c, in)
}

func (s *server) handler(route route) http.HandlerFunc {
	account := s.accountantOf(route)
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, began := trace.Begin(w, r), time.Now()
		var reply any
		caller, err := s.letIn(r, route.role)
		if err == nil {
			reply, err = route.serve(ctx, caller, r)
		}
		status := StatusOf(err)
		if err != nil {
			reply = nil
			s.writeError(w, r, err)
		} else {
			if special, ok := reply.(announcer); ok {
				status = special.announce(w.Header())
			}
			s.write(w, r, status, reply)
		}
		account(ctx, caller, began, status, reply, err)
	}
}

func (r route) serve(ctx context.Context, caller auth.Caller, request *http.Request) (any, error) {
	// A caller that hangs up must not stop the gate between its two writes.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestBudget)
	defer cancel()
	return r.endpoint.respond(ctx, call{by: caller.Actor, role: caller.Role, request: request})
}

func (s *server) letIn(r *http.Request, needed config.Role) (auth.Caller, error) {
	if _, trustsLocal := s.auth.(auth.Loopback); needed == anyone && !trustsLocal {
		return auth.Caller{}, nil
	}
	caller, err := s.auth.Authenticate(r)
	if err != nil {
		return caller, err
	}
	return caller, authorize(caller, needed)
}

func authorize(caller auth.Caller, needed config.Role) error {
	if caller.Role.Includes(needed) {
		return nil
	}
	return fault.New(fault.Forbidden, "forbidden", "this call needs the role %s, which %s does not have", needed, names.Quote(caller.Name))
}

// ErrorReply is the body of every reply that is not 200 or 202.
type ErrorReply struct {
	Error struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

var statuses = map[fault.Class]int{
	fault.Invalid:         http.StatusBadRequest,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.Unavailable:     http.StatusServiceUnavailable,
}

// StatusOf returns the status that answers an error, or none.
func StatusOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	return statuses[fault.ClassOf(err)]
}

func (s *server) writeError(w http.ResponseWriter, r *http.Request, err error) {
	known := fault.Public(err)
	switch known.Class { //nolint:exhaustive // the others need no header
	case fault.Unavailable:
		w.Header().Set("Retry-After", "2")
	case fault.Unauthenticated:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	var reply ErrorReply
	reply.Error.Code, reply.Error.Message = known.Code, known.Message
	s.write(w, r, statuses[known.Class], &reply)
}

// Shared by every reply, and never changed.
var (
	jsonType = []string{"application/json"}
	noStore  = []string{"no-store"}
	noSniff  = []string{"nosniff"}
	// An error may quote a path, which need not be UTF-8.
	replyOptions = jsontext.AllowInvalidUTF8(true)
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *server) write(w http.ResponseWriter, r *http.Request, status int, reply any) {
	body, _ := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	if err := json.MarshalWrite(body, reply, replyOptions); err != nil {
		s.Log.ErrorContext(r.Context(), "a reply could not be written", "request", w.Header().Get(trace.Header), "error", err)
		s.writeError(w, r, err)
		return
	}
	header := w.Header()
	header["Content-Type"] = jsonType
	if r.Method == http.MethodGet { // nothing caches or embeds the reply to a POST
		header["Cache-Control"], header["X-Content-Type-Options"] = noStore, noSniff
	}
	w.WriteHeader(status)
	body.WriteByte('\n')
	_, _ = body.WriteTo(w) // a caller that has gone asks again
}
