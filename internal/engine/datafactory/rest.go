package datafactory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const (
	attemptTimeout = 30 * time.Second
	attempts       = 3
	firstPause     = 200 * time.Millisecond
	// maxReplyBytes has room for a page of runs with large parameters.
	maxReplyBytes = 64 << 20
)

// client makes REST calls to one factory.
type client struct {
	// title names the factory in a sentence.
	title         string
	base, version string
	pipeline      runtime.Pipeline
	pace          *pace
}

func newClient(profile engine.Profile, opts Options) *client {
	c := &client{title: "factory " + names.Quote(profile.AzureName), base: strings.TrimRight(profile.URL, "/"), version: "2018-06-01"}
	if profile.Type == engine.Synapse {
		c.title, c.version = "workspace "+names.Quote(profile.AzureName), "2020-12-01"
	}
	var policies runtime.PipelineOptions
	if profile.Auth != engine.NoAuth {
		policies.PerRetry = []policy.Policy{runtime.NewBearerTokenPolicy(opts.Credential, []string{scopeOf(profile)}, nil)}
	}
	c.pace = newPace(c.title, opts.DB)
	c.pipeline = runtime.NewPipeline("signalbox", "v1", policies, &policy.ClientOptions{
		// The SDK would send createRun again after a gateway timeout.
		Retry: policy.RetryOptions{MaxRetries: -1},
		Transport: &http.Client{
			Transport: opts.Transport, Timeout: attemptTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	})
	return c
}

// scopeOf takes the token's audience from the host, so that other Azure clouds work too.
func scopeOf(profile engine.Profile) string {
	u, _ := url.Parse(profile.URL)
	host := strings.ToLower(u.Hostname())
	_, domain, _ := strings.Cut(host, ".")
	switch {
	case profile.Type == engine.Synapse && strings.HasPrefix(domain, "dev.azuresynapse."):
		host = domain
	case profile.Type == engine.Synapse:
		host = "dev.azuresynapse.net"
	case !strings.HasPrefix(host, "management."):
		host = "management.azure.com"
	}
	return "https://" + host + "/.default"
}

// refusal is an answer that is not a success.
type refusal struct {
	title, code, message string
	status               int
}

func (r *refusal) Error() string { return r.Unwrap().Error() }

func (r *refusal) Unwrap() error {
	said := strings.TrimSpace(fmt.Sprintf("%d %s %s", r.status, cmp.Or(r.code, http.StatusText(r.status)), brief(r.message)))
	if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden {
		return engine.Unavailable("%s does not let Signalbox's identity in; give it a role there (%s)", r.title, said)
	}
	return engine.Unavailable("%s answered %s", r.title, said)
}

// isFinal reports whether the call certainly had no effect, and would have none again.
func (r *refusal) isFinal() bool {
	return r.status >= 300 && r.status < 500 && r.status != http.StatusRequestTimeout
}

// refusalOf returns the zero value if err is not a refusal.
func refusalOf(err error) *refusal {
	r, _ := errors.AsType[*refusal](err)
	return cmp.Or(r, &refusal{})
}

func isThrottled(err error) bool {
	_, throttled := errors.AsType[*engine.Throttled](err)
	return throttled
}

// read makes a call that is safe to repeat, and repeats it if that may help.
func (c *client) read(ctx context.Context, method, path string, body, reply any) (err error) {
	for attempt := range attempts {
		if attempt > 0 && c.pace.db.Sleep(ctx, firstPause<<(attempt-1)) != nil {
			break
		}
		if err := c.pace.wait(ctx); err != nil {
			return err
		}
		if err = c.send(ctx, method, path, body, reply); err == nil || refusalOf(err).isFinal() {
			break
		}
	}
	return err
}

// send makes one attempt at a call.
func (c *client) send(ctx context.Context, method, path string, body, reply any) error {
	request, err := c.request(ctx, method, path, body)
	if err != nil {
		return err
	}
	response, err := c.pipeline.Do(request)
	if err != nil {
		return c.silent(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		return c.pace.backOff(response.Header.Get("Retry-After"))
	case response.StatusCode >= http.StatusMultipleChoices:
		if after := response.Header.Get("Retry-After"); after != "" {
			_ = c.pace.backOff(after) // the refusal says more
		}
		return c.refusal(response.StatusCode, text)
	case err != nil:
		return c.silent(err)
	case reply == nil:
		return nil
	}
	// One run's odd message must not hide a whole page.
	if err := json.Unmarshal(text, reply, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return engine.Unavailable("%s sent a reply that could not be read: %s", c.title, brief(err.Error()))
	}
	return nil
}

func (c *client) request(ctx context.Context, method, path string, body any) (*policy.Request, error) {
	path, query, _ := strings.Cut(path, "?")
	request, err := runtime.NewRequest(ctx, method, c.base+path+"?"+strings.TrimSuffix("api-version="+c.version+"&"+query, "&"))
	if err != nil {
		return nil, c.silent(err)
	}
	runtime.SkipBodyDownload(request)
	if body == nil {
		return request, nil
	}
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return request, runtime.MarshalAsJSON(request, jsontext.Value(text))
}

func (c *client) refusal(status int, text []byte) error {
	type problem struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	}
	var reply struct {
		problem         // Synapse's form
		Error   problem `json:"error"`
	}
	_ = json.Unmarshal(text, &reply) // a gateway's page has only its status to tell
	said := cmp.Or(reply.Error, reply.problem)
	return &refusal{title: c.title, status: status, code: brief(said.Code), message: said.Message}
}

func (c *client) silent(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return engine.Unavailable("%s did not answer in time", c.title)
	}
	return engine.Unavailable("%s could not be reached: %s", c.title, brief(err.Error()))
}

// brief fits another system's text into one line of a message.
func brief(text string) string {
	const most = 300
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > most {
		return string(line[:most]) + "…"
	}
	return string(line)
}
