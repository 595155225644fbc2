package cli_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/cli"
	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/engine/enginetest"
	"github.com/signalbox-hq/signalbox/internal/standin"
)

// eachInDocs calls check with the groups of each match in the README and the docs.
func eachInDocs(t *testing.T, pattern string, check func(page string, groups []string)) {
	t.Helper()
	pages, _ := filepath.Glob("../../docs/*.md")
	found := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", ""), -1) {
			check(page, match[1:])
			found++
		}
	}
	require.Positive(t, found)
}

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

const commandLine = "(?m)(?:^ *(?:\\w+=\\S+ )*|`|go run ./cmd/)signalbox ([a-z][^`\n|>]*)"

func checkCommandLine(t *testing.T, where, line string) {
	t.Helper()
	words := regexp.MustCompile(`'[^']*'|"[^"]*"|[^\s\[\]…]+`).FindAllString(line, -1)
	if end := slices.IndexFunc(words, func(word string) bool { return word == "--" || word == "#" }); end >= 0 {
		words = words[:end]
	}
	if words[0] == "completion" { // Cobra adds it when it runs
		return
	}
	cmd, rest, err := cli.Commands().Find(words)
	require.NoError(t, err, "%s: %s", where, line)
	for i, word := range rest {
		if name, isFlag := strings.CutPrefix(word, "--"); isFlag {
			name, _, _ = strings.Cut(name, "=")
			assert.True(t, cmd.Flag(name) != nil || name == "help", "%s: %s has no flag %s", where, cmd.CommandPath(), word)
		} else if i == 0 && cmd.HasSubCommands() {
			assert.NoError(t, cmd.ValidateArgs(rest[:1]), "%s: %s", where, line)
		}
	}
}

func TestTheDocsAndTheHelpNameCommandsAndFlagsThatExist(t *testing.T) {
	eachInDocs(t, commandLine, func(page string, groups []string) { checkCommandLine(t, page, groups[0]) })
	eachCommand(cli.Commands(), func(cmd *cobra.Command) {
		for _, match := range regexp.MustCompile(commandLine).FindAllStringSubmatch(cmd.Example, -1) {
			checkCommandLine(t, cmd.CommandPath(), match[1])
		}
	})
}

func TestTheDocsCallsAreAnswered(t *testing.T) {
	east := enginetest.Serve(t, standin.Options{Kind: standin.DataFactory, Name: "sales-east"})
	east.Publish("LoadSales")
	_, server := newShell(t, "{groups: {sales: {regions: [eastus, centralus]}}, datasets: {raw.orders: {}}, engines: {east: "+east.Spec()+"}}")
	eachInDocs(t, `(?m)^curl '?http://127.0.0.1:7071/api/v1([^\s']+)'?(?: +-d '([^']*)')?`, func(page string, groups []string) {
		method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[groups[1] == ""]
		assert.Equal(t, http.StatusOK, server.Do(method, groups[0], groups[1]).Status, "%s: %s", page, groups)
	})
}

// assumed is what the docs' excerpts name without defining it.
const assumed = `
engines:
  adf-east: {type: datafactory, url: "https://management.azure.com/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.DataFactory/factories/assumed-east"}
  adf-central: {type: datafactory, url: "https://management.azure.com/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.DataFactory/factories/assumed-central"}
  synapse-central: {type: synapse, url: "https://assumed.dev.azuresynapse.net"}
  spark: {type: spark, url: "https://assumed.dev.azuresynapse.net", pool: small}
checks: {east: {type: heartbeat}, central: {type: heartbeat}}
groups:
  sales: {regions: [{name: eastus, engine: adf-east}, {name: centralus, engine: adf-central}]}
`

// around holds, by its first key, where an excerpt belongs.
var around = map[string]string{
	"job":         "datasets:\n  clean:",
	"maintenance": "checks:\n  ssis:\n    type: heartbeat",
	"publish":     "buses:\n  sales:\n    mode: active-active\n    topics: [events]\n    namespaces: [{name: a, connectionStringEnv: A}, {name: b, connectionStringEnv: B}]",
}

func TestTheDocsConfigurationsAreValid(t *testing.T) {
	type sections map[string]map[string]yaml.Node
	eachInDocs(t, "(?s)```yaml\n(.*?)```", func(page string, groups []string) {
		text := regexp.MustCompile(`sha256:[^\s,}"]*`).ReplaceAllString(groups[0], auth.HashKey("a key"))
		if otherFile := regexp.MustCompile(`^(transport|globalParameter|scrape_configs):|addSources`); otherFile.MatchString(text) {
			return
		}
		if key := regexp.MustCompile(`^ *(\w+):`).FindStringSubmatch(text); key != nil && around[key[1]] != "" {
			text = around[key[1]] + "\n    " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    ")
		}
		if _, err := config.Parse(page, []byte(text)); err == nil {
			return
		}
		var whole, excerpt sections
		require.NoError(t, yaml.Unmarshal([]byte(assumed), &whole))
		require.NoError(t, yaml.Unmarshal([]byte(text), &excerpt), page)
		for name, section := range excerpt {
			if whole[name] == nil {
				whole[name] = section
			}
			maps.Copy(whole[name], section)
		}
		merged, err := yaml.Marshal(whole)
		require.NoError(t, err)
		_, err = config.Parse(page, merged)
		assert.NoError(t, err, text)
	})
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	eachInDocs(t, `\]\(([^):#]*)(?:#([^)]*))?\)`, func(page string, groups []string) {
		target := page
		if groups[0] != "" {
			target = filepath.Join(filepath.Dir(page), groups[0])
		}
		_, err := os.Stat(target)
		require.NoError(t, err, page)
		if groups[1] == "" {
			return
		}
		text, err := os.ReadFile(target)
		require.NoError(t, err, page)
		var anchors []string
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(string(text), -1) {
			anchors = append(anchors, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
		}
		assert.Contains(t, anchors, groups[1], "%s links to %s", page, groups[0])
	})
}

func TestTheBenchmarkTimesEveryCallAndCommand(t *testing.T) {
	text, err := os.ReadFile("../../bench/calls.txt")
	require.NoError(t, err)
	timed := func(pattern string) bool { return regexp.MustCompile(`(?m)^` + pattern + `( |$)`).Match(text) }
	description, err := apitest.Description()
	require.NoError(t, err)
	for path, item := range description.Paths.Map() {
		for method := range item.Operations() {
			assert.True(t, method == http.MethodHead || timed(method+" "+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, `[^/\s]+`)), "%s %s", method, path)
		}
	}
	eachCommand(cli.Commands(), func(cmd *cobra.Command) {
		runsOn := slices.Contains([]string{"demo", "serve", "functions", "watch"}, cmd.Name())
		assert.True(t, runsOn || timed(cmd.CommandPath()), cmd.CommandPath())
	})
}
