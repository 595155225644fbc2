package webhook_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/enginetest"
)

func TestWakingAnEngine(t *testing.T) {
	b, seen := enginetest.NewBench(t), make(chan string, 1)
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		seen <- fmt.Sprintf("%s %s [%s] [%s]", r.Method, r.URL, r.Header.Get("Authorization"), body)
		if r.URL.Path == "/broken" {
			http.Error(w, "no capacity", http.StatusConflict)
		}
	})
	wake := func(hook *engine.Hook) (bool, error) {
		return b.Open(engine.Spec{Type: engine.SQLAgent, ConnectionStringEnv: "SQL", StartHook: hook}).Wake(t.Context())
	}
	for want, hook := range map[string]*engine.Hook{
		"POST /start?api-version=1 [Bearer api://vm/.default] []": {URL: url + "/start?api-version=1", Audience: "api://vm"},
		`PUT / [Bearer ` + enginetest.Secret + `] [{"id":1}]`:     {URL: url, Method: "put", Body: `{"id": 1}`, TokenEnv: "SECRET"},
	} {
		hooked, err := wake(hook)
		require.NoError(t, err)
		assert.True(t, hooked)
		assert.Equal(t, want, <-seen)
	}

	hooked, err := wake(&engine.Hook{URL: url + "/broken"})
	require.EqualError(t, err, "the start hook of engine 'jobs' answered 409 Conflict: no capacity")
	assert.True(t, hooked)

	hooked, err = wake(nil)
	require.NoError(t, err)
	assert.False(t, hooked)
}
