//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/testenv"
)

func (s site) functions(key string) server {
	s.Helper()
	root := s.TempDir()
	text := apitest.Sales + fmt.Sprintf("auth: {keys: [{name: test, role: operator, hash: %q}]}", auth.HashKey(key))
	require.NoError(s, os.WriteFile(filepath.Join(root, "signalbox.yaml"), []byte(text), 0o600))
	address, err := testenv.FreeAddress()
	require.NoError(s, err)
	cmd := binary.Command(append([]string{"FUNCTIONS_CUSTOMHANDLER_PORT=" + testenv.Port(address), "WEBSITE_HOSTNAME=app.invalid"}, s.env...), "functions")
	cmd.Dir = root
	process, err := testenv.StartSignalbox(cmd, address)
	return watch(s.T, process, err)
}

// On Flex Consumption a timer never shares a process with HTTP.
func TestATimerInOneHandlerFinishesADrainBegunInAnother(t *testing.T) {
	s, key := azuriteSite(t), auth.NewKey()
	web, timer := s.functions(key), s.functions(key)
	assert.Equal(t, http.StatusUnauthorized, web.Do(http.MethodGet, "/witness/sales", "").Status, "loopback earns no trust here")

	c := web.As(key)
	c.Do(http.MethodPost, "/gate", `{"group":"sales","region":"eastus","lock":"a","owner":"run","ttlSeconds":600}`)
	waiting := c.Do(http.MethodPost, "/locks/acquire", `{"lock":"a","owner":"next","ttlSeconds":600,"ifBusy":"wait","block":true}`)
	assert.Contains(t, waiting.Header.Get("Location"), "https://app.invalid/api/v1/waits/")
	c.Do(http.MethodPost, "/witness/sales/failover", `{"to":"centralus","expectEpoch":1,"reason":"planned"}`)
	c.Do(http.MethodPost, "/locks/release", `{"lock":"a","owner":"run"}`)
	require.Equal(t, "draining", apitest.Must[api.WitnessReply](c, "/witness/sales", "").State)

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, timer.URL+"/tick", strings.NewReader(`{"Data":{},"Metadata":{}}`))
	require.NoError(t, err)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	assert.Equal(t, http.StatusOK, reply.StatusCode)
	assert.Equal(t, "centralus", apitest.Must[api.WitnessReply](c, "/witness/sales", "").Primary)
	assert.NotContains(t, web.process.Output.String(), key)
}

func TestServeFinishesADrainByItself(t *testing.T) {
	c := embeddedSite(t).serve()
	c.Do(http.MethodPost, "/gate", `{"group":"sales","region":"eastus","owner":"never reports back","ttlSeconds":2}`)
	output, err := binary.Command(nil, "witness", "failover", "sales", "--to", "centralus", "--reason", "test", "--timeout", "1m", "--watch", "--server", c.URL).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "The primary of sales is centralus")
}

func TestADataFolderServesOneServerAtATime(t *testing.T) {
	s := embeddedSite(t)
	first := s.serve()
	output, err := binary.Command(nil, "serve", "--listen", "127.0.0.1:0", "--data", s.data).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(output), "another Signalbox is using the data folder")

	first.process.Terminate()
	<-first.process.Exited()
	assert.Zero(t, first.process.ExitCode())
	s.serve()
}
