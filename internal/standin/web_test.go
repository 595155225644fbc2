package standin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-hq/signalbox/internal/standin"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// web runs one Web activity, a GET unless more settings say otherwise.
func (b *bench) web(url string, more ...any) standin.ActivityRun {
	b.t.Helper()
	return b.last(b.run(definition("p", activity("Web", "WebActivity", with(object{"method": "GET", "url": url}, more...)))).ID)
}

func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.Header().Set("X-Method", r.Method)
	fmt.Fprintf(w, `{"body":%q,"authorization":%q,"tag":%q}`, body, r.Header.Get("Authorization"), r.Header.Get("X-Tag"))
}

func withIdentity(t *testing.T) *bench {
	return newBench(t, standin.Options{Name: "east", Identity: func(audience string) (string, error) { return "for-" + audience, nil }})
}

var msi = object{"type": "MSI", "resource": "@pipeline().DataFactory"}

func TestWebSendsBodyHeadersAndIdentity(t *testing.T) {
	b, url := withIdentity(t), serve(t, mirror)
	for _, body := range []any{`{"token":@{add(9007199254740991,1)}}`, object{"token": "@9007199254740992"}} {
		output := b.web(url, "method", "POST", "body", body, "headers", object{"X-Tag": "@pipeline().Pipeline"}, "authentication", msi).Output
		assert.Subset(t, output, object{"body": `{"token":9007199254740992}`, "authorization": "Bearer for-east", "tag": "p"})
		assert.Subset(t, output.(object)["ADFWebActivityResponseHeaders"], object{"X-Method": "POST"})
	}
}

func TestWebRefusesToSend(t *testing.T) {
	b, url := newFactory(t), serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	for want, settings := range map[string][]any{
		"POST needs a body":      {"method", "POST"},
		"GET cannot have a body": {"body", "{}"},
		"not a method":           {"method", "HEAD"},
		"1 to 10 minutes":        {"httpRequestTimeout", "00:00:30"},
		"no managed identity":    {"authentication", msi},
		"needs a resource":       {"authentication", object{"type": "MSI"}},
	} {
		assert.Contains(t, b.web(url, settings...).Message, want)
	}
}

func TestWebAcceptsOnlyAJSONObjectWithSuccess(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{409, `{"code":"busy"}`, `{"code":"busy"}`},
		{200, `[]`, "not a JSON object"},
		{200, `null`, "not a JSON object"},
		{200, `fine`, "not a JSON object"},
		{204, ``, "not a JSON object"},
		{200, `{"a":"` + strings.Repeat("x", 4<<20) + `"}`, "larger than 4 MB"},
	} {
		failed := newFactory(t).web(serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		assert.Equal(t, "2108", failed.ErrorCode)
		assert.Contains(t, failed.Message, c.want)
	}
}

func TestWebFailsOnALateOrLostReply(t *testing.T) {
	b := newFactory(t)
	slow := serve(t, func(w http.ResponseWriter, r *http.Request) {
		b.advance(2 * time.Minute)
		mirror(w, r)
	})
	assert.Equal(t, "2108", b.web(slow).ErrorCode)
	assert.Equal(t, standin.Succeeded, b.web(slow, "httpRequestTimeout", "00:03:00").Status)
	assert.Equal(t, "2108", b.web(serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })).ErrorCode)
}

func TestWebFollowsLocationWithoutHeadersOrIdentity(t *testing.T) {
	b := withIdentity(t)
	pointing := func(location string) string {
		return serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", strings.ReplaceAll(location, "self", "http://"+r.Host))
			w.WriteHeader(http.StatusAccepted)
			fmt.Fprint(w, `{"waiting":true}`)
		})
	}
	url := pointing(pointing(serve(t, mirror)))
	followed := b.web(url, "method", "POST", "body", "{}", "headers", object{"X-Tag": "t"}, "authentication", msi)
	assert.Subset(t, followed.Output, object{"body": "", "authorization": "", "tag": ""})
	assert.Equal(t, 30*time.Second, followed.End.Sub(followed.Start))

	assert.Subset(t, b.web(url, "turnOffAsync", true).Output, object{"waiting": true})
	assert.Contains(t, b.web(pointing("/relative")).Message, "not an absolute URL")

	endless := activity("Web", "WebActivity", object{"method": "GET", "url": pointing("self")})
	assert.Equal(t, "ActionTimedOut", b.run(definition("p", with(endless, "policy", object{"timeout": "00:10:00"}))).ErrorCode)
}
