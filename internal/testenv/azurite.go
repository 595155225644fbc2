package testenv

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

// StartAzurite starts the Table Storage emulator that "make test" installs.
func StartAzurite() (*Server, error) {
	program := filepath.Join(Root(), ".tools", "node_modules", "azurite", "dist", "src", "table", "main.js")
	if _, err := os.Stat(program); err != nil {
		return nil, fmt.Errorf("the Azurite emulator is %w; 'make test' installs it", ErrAbsent)
	}
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	cmd := command("node", program, "--tableHost", "127.0.0.1", "--tablePort", Port(address),
		"--inMemoryPersistence", "--disableTelemetry", "--silent")
	return Start(cmd, "http://"+address, Answers("http://"+address, http.StatusBadRequest))
}

var (
	sharedAzurite = sync.OnceValues(StartAzurite)
	tableCount    atomic.Int64
)

// Azurite returns the URL of an emulator that all the package's tests share,
// and the name of a table that none has used.
func Azurite(tb testing.TB) (url, table string) {
	tb.Helper()
	server, err := sharedAzurite()
	Need(tb, err)
	return server.URL, fmt.Sprintf("test%d", tableCount.Add(1))
}

func command(program string, args ...string) *exec.Cmd {
	return exec.Command(program, args...) //nolint:gosec,noctx // Server.Stop ends it
}
