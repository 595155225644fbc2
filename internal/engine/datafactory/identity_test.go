package datafactory_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/standin"
)

// echo is a credential whose token is the scope that it was asked for.
type echo struct{}

func (echo) GetToken(_ context.Context, opts policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: strings.Join(opts.Scopes, " "), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

// inProcess answers every request itself, so that nothing is dialled.
type inProcess http.HandlerFunc

func (serve inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	serve(reply, r)
	return reply.Result(), nil
}

func TestATokenIsForTheCloudThatItIsSentTo(t *testing.T) {
	for _, c := range []struct {
		kind        standin.Kind
		host, scope string
	}{
		{standin.DataFactory, "management.azure.com", "https://management.azure.com/.default"},
		{standin.DataFactory, "management.usgovcloudapi.net", "https://management.usgovcloudapi.net/.default"},
		{standin.Synapse, "sales.dev.azuresynapse.net", "https://dev.azuresynapse.net/.default"},
		{standin.Synapse, "sales.dev.azuresynapse.azure.cn", "https://dev.azuresynapse.azure.cn/.default"},
	} {
		for token, problem := range map[string]string{c.scope: "", "another": "give it a role"} {
			azure := standin.New(standin.Options{Kind: c.kind, Name: "sales", Token: token})
			b := newBench(t, c.kind).with(engine.Spec{Type: engine.Type(c.kind), URL: "https://" + c.host + azure.Path()},
				engine.Options{Credential: echo{}, Transport: inProcess(azure.ServeHTTP)})
			if err := b.client.Health(t.Context()); problem == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, problem)
			}
			azure.Close()
		}
	}
}

func TestATokenDoesNotFollowARedirect(t *testing.T) {
	var hosts []string
	b := newBench(t, standin.Synapse).with(engine.Spec{Type: engine.Synapse, URL: "https://first.invalid"}, engine.Options{
		Credential: echo{},
		Transport: inProcess(func(w http.ResponseWriter, r *http.Request) {
			hosts = append(hosts, r.URL.Host)
			http.Redirect(w, r, "https://second.invalid", http.StatusTemporaryRedirect)
		}),
	})
	require.ErrorContains(t, b.client.Health(t.Context()), "307")
	assert.Equal(t, []string{"first.invalid"}, hosts)
}
