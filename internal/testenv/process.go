// Package testenv starts the real programs that tests and benchmarks run against.
// Everything that it starts listens on loopback only.
package testenv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/signalbox-hq/signalbox/internal/supervise"
)

// ErrAbsent means that a program is not installed.
var ErrAbsent = errors.New("not installed")

// Need fails a test on err. If a program is merely absent it skips instead, except in CI.
func Need(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, ErrAbsent) && os.Getenv("CI") == "" {
		tb.Skip(err)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

// Root returns the folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// FreeAddress returns a loopback address that nothing was listening on.
func FreeAddress() (string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Port returns the port of an address.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Output collects what a program prints. It is safe for concurrent use.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Server is a running program, which ends with this process at the latest.
type Server struct {
	URL    string
	Output Output
	*supervise.Command
}

// Start runs cmd and returns once ready reports no error.
func Start(cmd *exec.Cmd, url string, ready func() error) (_ *Server, err error) {
	if errors.Is(cmd.Err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s is %w", cmd.Args[0], ErrAbsent)
	}
	s := &Server{URL: url}
	cmd.Stdout, cmd.Stderr = &s.Output, &s.Output
	if s.Command, err = supervise.Start(cmd); err != nil {
		return nil, err
	}
	// Another program gives no signal that it is up, so this one has to ask.
	for deadline := time.After(90 * time.Second); ; {
		if err = ready(); err == nil {
			return s, nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-s.Exited():
		case <-deadline:
		}
		s.Stop()
		return nil, fmt.Errorf("%s did not start: %w\n%s", cmd.Args[0], err, &s.Output)
	}
}

// Stop kills the program, as kill -9 does, and waits until it is gone.
func (s *Server) Stop() {
	select {
	case <-s.Exited():
	default:
		s.Kill()
		<-s.Exited()
	}
}

// Answers returns a check that a GET of url has the given status.
func Answers(url string, status int) func() error {
	return func() error {
		reply, err := http.Get(url) //nolint:gosec,noctx // a server on loopback
		if err != nil {
			return err
		}
		if reply.StatusCode != status {
			err = errors.New(reply.Status)
		}
		return errors.Join(err, reply.Body.Close())
	}
}

// Refusing returns a URL whose connections are refused for as long as the test
// lasts. A port that was merely closed could go to another test's server.
func Refusing(tb testing.TB) string {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	Need(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	// The near end of a connection holds its port, and listens to nobody.
	held, err := new(net.Dialer).DialContext(tb.Context(), "tcp", listener.Addr().String())
	Need(tb, err)
	tb.Cleanup(func() { _ = held.Close() })
	return "http://" + held.LocalAddr().String()
}
