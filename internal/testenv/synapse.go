package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// SynapseClient returns a command that runs a Node script, which can require Microsoft's
// client @azure/synapse-artifacts. It inherits no environment, and so no proxy.
func SynapseClient(tb testing.TB, script string, args ...string) *exec.Cmd {
	tb.Helper()
	modules := filepath.Join(Root(), ".tools", "synapse", "node_modules")
	if _, err := os.Stat(modules); err != nil {
		Need(tb, fmt.Errorf("the Synapse client is %w; 'make test' installs it", ErrAbsent))
	}
	cmd := exec.CommandContext(tb.Context(), "node", append([]string{script}, args...)...) //nolint:gosec // the script is the test's own
	cmd.Env = []string{"NODE_PATH=" + modules}
	return cmd
}
