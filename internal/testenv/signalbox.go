package testenv

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/store/tables"
)

// Binary is the path of a built signalbox.
type Binary string

// Build compiles signalbox into dir.
func Build(dir string, flags ...string) (Binary, error) {
	path := filepath.Join(dir, "signalbox")
	cmd := command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"./cmd/signalbox"})...)
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return Binary(path), nil
}

// Command returns a run of the binary that sees none of the user's own
// Signalbox settings, which might name a real server or storage account.
func (b Binary) Command(env []string, args ...string) *exec.Cmd {
	cmd := command(string(b), args...)
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SIGNALBOX_") }), env...)
	return cmd
}

// Serve starts "signalbox serve" on a free port.
func (b Binary) Serve(env []string, args ...string) (*Server, error) {
	address, err := FreeAddress()
	if err != nil {
		return nil, err
	}
	return StartSignalbox(b.Command(env, append([]string{"serve", "--listen", address}, args...)...), address)
}

// StartSignalbox starts either host and waits until it answers at address.
func StartSignalbox(cmd *exec.Cmd, address string) (*Server, error) {
	url := "http://" + address
	return Start(cmd, url, Answers(url+"/api/v1/healthz", http.StatusOK))
}

// TablesEnv returns the settings that point signalbox at a table in Azurite.
func TablesEnv(azuriteURL, table string) []string {
	return []string{"SIGNALBOX_TABLES_CONNECTION_STRING=" + tables.EmulatorConnectionString(azuriteURL), "SIGNALBOX_TABLES_NAME=" + table}
}
