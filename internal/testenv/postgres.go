//go:build unix

package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Postgres starts a PostgreSQL server for one test and returns its URL.
func Postgres(tb testing.TB) string {
	tb.Helper()
	bin, err := postgresFolder()
	Need(tb, err)
	dir, err := os.MkdirTemp("", "signalbox-postgres-") //nolint:usetesting // another user must be able to reach it
	Need(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	var asUser []string
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		Need(tb, os.Chown(dir, nobody, nobody))
		asUser = []string{"setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups"}
	}
	tool := func(name string, args ...string) *exec.Cmd {
		line := slices.Concat(asUser, []string{filepath.Join(bin, name)}, args)
		cmd := command(line[0], line[1:]...)
		cmd.Dir = dir
		return cmd
	}

	if output, err := tool("initdb", "-D", dir, "-U", "test", "-A", "trust", "--no-sync").CombinedOutput(); err != nil {
		tb.Fatalf("initdb: %v\n%s", err, output)
	}
	address, err := FreeAddress()
	Need(tb, err)
	server, err := Start(tool("postgres", "-D", dir, "-h", "127.0.0.1", "-p", Port(address), "-k", dir), "postgres://test@"+address+"/postgres?sslmode=disable",
		func() error { return tool("pg_isready", "-h", "127.0.0.1", "-p", Port(address), "-U", "test").Run() })
	Need(tb, err)
	tb.Cleanup(func() {
		server.Terminate() // killing it would leave its shared memory behind
		<-server.Exited()
	})
	return server.URL
}

func postgresFolder() (string, error) {
	// Debian keeps the server's programs off PATH.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", fmt.Errorf("a PostgreSQL server is %w", ErrAbsent)
	}
	return filepath.Dir(initdb), nil
}
