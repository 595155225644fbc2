//go:build unix

package e2e_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheReadmesLinesPrintWhatItSays(t *testing.T) {
	readme, err := os.ReadFile("../README.md")
	require.NoError(t, err)
	_, walk, _ := strings.Cut(string(readme), "## Try it")
	walk, _, _ = strings.Cut(walk, "`go install")
	var commands, expected []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)\n```").FindAllStringSubmatch(walk, -1) {
		commands = append(commands, strings.Split(block[1], "\n")...)
	}
	for _, quote := range regexp.MustCompile("(?m)^> `(.*?)(?: …)?`$").FindAllStringSubmatch(walk, -1) {
		expected = append(expected, quote[1])
	}
	require.Len(t, expected, 6)

	onEachSite(t, func(s site) {
		servers, script := s.cluster(), ""
		for i, command := range commands {
			script += strings.ReplaceAll(command, "http://127.0.0.1:7071", servers[i%2].URL) + "\n"
		}
		output, err := exec.CommandContext(s.Context(), "sh", "-ec", script).CombinedOutput()
		require.NoError(s, err, "%s", output)

		replies := strings.Split(strings.TrimSpace(string(output)), "\n")
		require.Len(s, replies, len(expected))
		for i, reply := range replies {
			assert.Equal(s, expected[i], reply[:min(len(reply), len(expected[i]))])
		}
	})
}
