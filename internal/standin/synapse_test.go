package standin_test

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/testenv"
)

func TestMicrosoftsSynapseClientDrivesTheWorkspace(t *testing.T) {
	b := newBench(t, standin.Options{Kind: standin.Synapse, Token: "secret"})
	b.put(definition("slow", work("Copy")))
	b.Script("slow", "Copy", standin.Hang)
	id := b.start("slow", nil)
	b.reach(id, "Copy")

	server := httptest.NewTLSServer(b.Factory)
	t.Cleanup(server.Close)
	certificate := filepath.Join(t.TempDir(), "server.pem")
	require.NoError(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	client := testenv.SynapseClient(t, filepath.Join("testdata", "synapse.cjs"), server.URL, "secret", id)
	client.Env, client.Stderr = append(client.Env, "NODE_EXTRA_CA_CERTS="+certificate), t.Output()
	seen, err := client.Output()
	require.NoError(t, err)

	assert.JSONEq(t, `{
		"created": "nightly", "parameters": {"day": "Monday"}, "found": 1,
		"activities": ["Copy InProgress"], "trigger": "Started", "left": ["slow"]
	}`, string(seen))
	assert.Equal(t, standin.Cancelled, b.wait(id).Status)
}

func TestSynapseReportsAFailedChangeInsideA200(t *testing.T) {
	b := newSynapse(t)
	accepted := b.call(http.MethodPut, "/pipelines/p", definition("p", work("A"), work("A")))
	require.Equal(t, http.StatusAccepted, accepted.status)
	assert.Equal(t, http.StatusAccepted, b.follow(accepted.header.Get("Location")).status)
	result := b.follow(accepted.header.Get("Location"))
	assert.Equal(t, http.StatusOK, result.status)
	assert.Equal(t, "Failed", result.body["status"])
	assert.Equal(t, "BadRequest", result.code())
}

func TestSynapseDiffersInItsRunPaths(t *testing.T) {
	b := newSynapse(t)
	b.put(definition("p"))
	created := b.post("/pipelines/p/createRun", nil)
	require.Equal(t, http.StatusAccepted, created.status)
	query := "/pipelineruns/" + created.body["runId"].(string) + "/queryActivityruns"
	for prefix, want := range map[string]int{"/pipelines/p": 200, "/pipelines/other": 404, "": 404} {
		assert.Equal(t, want, b.post(prefix+query, window()).status, prefix)
	}
}
