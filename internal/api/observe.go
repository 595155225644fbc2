package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/fault"
)

// aboutRun is a request that names a run, which goes into its log lines.
type aboutRun interface{ run() string }

func (r AcquireRequest) run() string  { return r.Owner }
func (r DoneRequest) run() string     { return r.Owner }
func (p Proof) run() string           { return p.Owner }
func (r CompleteRequest) run() string { return r.RunID }
func (r CancelRequest) run() string   { return r.RunID }

// accountant times and logs one route's answers.
type accountant func(ctx context.Context, caller auth.Caller, began time.Time, status int, reply any, err error)

func (s *server) accountantOf(r route) accountant {
	record := s.timer(r)
	return func(ctx context.Context, caller auth.Caller, began time.Time, status int, reply any, err error) {
		took := time.Since(began)
		record(status, took)
		s.log(ctx, r, caller, status, took, reply, err)
	}
}

// level keeps the calls that come in their thousands out of the usual log. Those on locks are in the audit log.
func (r route) level() slog.Level {
	if r.method != http.MethodPost || r.role != config.Operator && (strings.HasPrefix(r.path, "/locks/") || r.path == "/checks/heartbeat") {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

// log names the route and not the path, which can hold a ticket.
func (s *server) log(ctx context.Context, r route, caller auth.Caller, status int, took time.Duration, reply any, err error) {
	level := r.level()
	switch {
	case status >= http.StatusInternalServerError:
		level = slog.LevelError
	case err != nil:
		level = slog.LevelWarn
	}
	if !s.Log.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("call", r.method+" "+r.path), slog.Int("status", status), slog.Float64("ms", float64(took.Microseconds())/1000), slog.String("by", cmp.Or(caller.Name, "nobody")),
	}
	if answer, ok := reply.(GateReply); ok {
		attrs = append(attrs, slog.String("decision", string(answer.Decision)), slog.String("code", string(answer.Code)))
	}
	if err != nil {
		attrs = append(attrs, slog.String("code", fault.Public(err).Code), slog.Any("error", err))
	}
	s.Log.LogAttrs(ctx, level, "answered", attrs...)
}
