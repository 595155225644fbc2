package cli_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-hq/signalbox/internal/cli"
)

func TestAWatchShowsEachNewTable(t *testing.T) {
	s, _ := newShell(t, "datasets: {raw: {}}")
	ctx, interrupt := context.WithCancel(t.Context())
	output := &watched{watch: func(table string) {
		if strings.Contains(table, "monday") {
			interrupt()
		} else {
			s.run("dataset changed raw --version monday")
		}
	}}
	assert.Zero(t, cli.Main(ctx, cli.Env{Args: []string{"dataset", "--watch"}, Stdout: output, Stderr: output, Getenv: func(name string) string { return s.env[name] }}))
	assert.Regexp(t, `(?s)raw +NORMAL +#0.*raw +NORMAL +monday`, output.String())
}
