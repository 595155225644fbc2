package api_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

// sink is a connection that keeps only the status.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

// BenchmarkHandler leaves out the network and the disk, for profiling.
func BenchmarkHandler(b *testing.B) {
	handler := api.New(apitest.Start(b, storetest.Embedded(b), apitest.Sales).App, auth.Loopback{}, "")
	call := func(method, path, body string) func() {
		r, w, reader := httptest.NewRequestWithContext(b.Context(), method, api.Prefix+path, strings.NewReader(body)), &sink{header: http.Header{}}, new(strings.Reader)
		r.Host, r.Body = "127.0.0.1:7071", io.NopCloser(reader)
		return func() {
			reader.Reset(body)
			if handler.ServeHTTP(w, r); w.status != http.StatusOK {
				b.Fatalf("%s: status %d", path, w.status)
			}
		}
	}
	for name, calls := range map[string][]func(){
		"witness": {call(get, "/witness/sales", "")},
		"cycle": {
			call(post, "/locks/acquire", `{"lock":"bench-17","owner":"run-1234","ttlSeconds":3600}`),
			call(post, "/locks/release", `{"lock":"bench-17","owner":"run-1234"}`),
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				for _, call := range calls {
					call()
				}
			}
		})
	}
}
