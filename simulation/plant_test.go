package simulation_test

import (
	"encoding/json/v2"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var plant = flag.Bool("plant", false, "build the product with each bug, and see that a seed catches it")

var brokenPromise = regexp.MustCompile(`seed (\d+): (.*?) is broken`)

// Without -plant, it shows only that each bug still fits the code.
func TestEachPlantedBugIsCaught(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("..", b.file))
			require.NoError(t, err)
			source, err := os.ReadFile(path)
			require.NoError(t, err)
			require.Equal(t, 1, strings.Count(string(source), b.right), "%s must have this once: %s", b.file, b.right)
			if !*plant {
				return
			}
			simulation := buildWith(t, path, strings.Replace(string(source), b.right, b.wrong, 1))
			output, _ := exec.CommandContext(t.Context(), simulation, "-test.run=Promises", "-seeds=30000", "-failures=1").CombinedOutput()
			found := brokenPromise.FindStringSubmatch(string(output))
			require.NotNil(t, found, "no promise was seen to break: %s", output)

			story, _ := exec.CommandContext(t.Context(), simulation, "-test.run=Replay", "-replay="+found[1]).CombinedOutput()
			require.Contains(t, string(story), found[2]+" is broken", "seed %s does not replay", found[1])
			t.Logf("seed %s breaks %s", found[1], found[2])
		})
	}
}

// buildWith returns this package's tests, built with other text in place of one file's.
func buildWith(t *testing.T, path, text string) (program string) {
	dir := t.TempDir()
	planted, overlay, program := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "simulation.exe")
	settings, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{path: planted}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(planted, []byte(text), 0o600))
	require.NoError(t, os.WriteFile(overlay, settings, 0o600))
	output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-w", "-overlay", overlay, "-o", program).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}
