package api_test

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

func TestTheCloudEventsHandshakeNeedsNoCredentials(t *testing.T) {
	c := apitest.Start(t, storetest.Embedded(t), keys("pipeline")).With("WebHook-Request-Origin", "sender.invalid")
	reply := c.Do(http.MethodOptions, "/events/eventgrid", "")
	assert.Equal(t, http.StatusOK, reply.Status)
	assert.Equal(t, "sender.invalid", reply.Header.Get("WebHook-Allowed-Origin"))
}

func TestAnEventMayBeCompressedButNotWithoutEnd(t *testing.T) {
	c := apitest.Start(t, storetest.Embedded(t), "datasets: {raw: {}}").With("Content-Encoding", "gzip")
	compressed := func(text string) string {
		var body strings.Builder
		w := gzip.NewWriter(&body)
		_, err := io.WriteString(w, text)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		return body.String()
	}
	const event = `{"eventType":"COMPLETE","run":{"runId":"1"},"outputs":[{"namespace":"a","name":"raw"},{"namespace":"a","name":"other"}]}`
	reply := apitest.Must[api.EventsReply](c, "/lineage", compressed(event))
	assert.Equal(t, 1, reply.Changed)
	assert.Len(t, reply.Unmatched, 1)
	assert.Contains(t, errorOf(t, c.Do(post, "/lineage", compressed(event+strings.Repeat(" ", 5<<20)))), "413")
	assert.Contains(t, errorOf(t, c.Do(post, "/lineage", event)), "not gzip")
}

func TestAVersionOfAnyLengthAndAMessageOfAWholeLogAreTaken(t *testing.T) {
	c := apitest.Start(t, storetest.Embedded(t), "datasets: {raw: {}}").Client
	changed := func(last string) bool {
		return apitest.Must[api.ChangedReply](c, "/datasets/changed", `{"dataset":"raw","version":"`+strings.Repeat("v", 500)+last+`"}`).Changed
	}
	assert.Equal(t, []bool{true, false, true}, []bool{changed("a"), changed("a"), changed("b")})
	reply := apitest.Must[api.CompleteReply](c, "/runs/complete", `{"runId":"a","status":"failed","message":"`+strings.Repeat("x", 1<<20)+`"}`)
	assert.Contains(t, reply.Reason, "never was")
}
