package rest

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
)

// Reply is what came of one request.
type Reply struct {
	// Sent is false if the request certainly never left.
	Sent bool
	// Status is zero if there was no answer.
	Status int
	Body   []byte
	// RetryAfter is zero unless the service asked for a pause.
	RetryAfter time.Duration
	// Location is where to follow a long-running call.
	Location string
	// TLS is nil for plain HTTP.
	TLS *tls.ConnectionState

	service *Service
	token   string
	// staleToken means that a token was refused, and that another can be had.
	staleToken bool
}

// loginError is the error of a request that could not be given a token.
type loginError struct{ error }

func (e loginError) Unwrap() error { return e.error }

// Exchange sends one request at once, and takes any status for an answer.
// If only the body was lost, the reply has its status beside the error.
func (c *Client) Exchange(ctx context.Context, method, path string, body any) (reply Reply, err error) {
	reply.service = &c.service
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := c.request(traced, method, path, body)
	if err != nil {
		return reply, err
	}
	login, reused := c.service.Login, false
	if login != nil {
		if reply.token, reused, err = login.token(ctx); err != nil {
			return reply, loginError{err}
		}
		request.Header.Set(login.header, login.prefix+reply.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		reply.Sent = connected.Load()
		return reply, reply.silence(err)
	}
	defer response.Body.Close()
	reply.Sent, reply.Status, reply.RetryAfter = true, response.StatusCode, c.retryAfter(response.Header.Get("Retry-After"))
	reply.Location = response.Header.Get("Location")
	reply.TLS = response.TLS
	reply.staleToken = reused && login.refused(reply.token, reply.Status)
	if reply.Body, err = io.ReadAll(io.LimitReader(response.Body, c.service.MaxReply)); err != nil {
		return reply, reply.silence(err)
	}
	return reply, nil
}

func (c *Client) request(ctx context.Context, method, path string, body any) (*http.Request, error) {
	var text []byte
	if body != nil {
		var err error
		if text, err = json.Marshal(body, json.Deterministic(true)); err != nil {
			return nil, fault.Invalidf("the request to %s cannot be written as JSON", c.service.Title)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.address(path), bytes.NewReader(text))
	if err != nil {
		return nil, engine.Unavailable("the address of %s is not a URL", c.service.Title)
	}
	request.Header.Set("User-Agent", "signalbox")
	request.Header.Set("Accept", "application/json, */*;q=0.1")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return request, nil
}

func (c *Client) address(path string) string {
	if path == "" {
		return c.service.URL
	}
	path, query, _ := strings.Cut(path, "?")
	query = strings.Trim(c.service.Query+"&"+query, "&")
	return strings.TrimSuffix(strings.TrimRight(c.service.URL, "/")+path+"?"+query, "?")
}

func (c *Client) retryAfter(header string) time.Duration {
	if header == "" {
		return 0
	}
	delay := defaultRetryAfter
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		delay = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(header); err == nil {
		delay = at.Sub(c.db.Time())
	}
	return min(max(delay, time.Millisecond), longestRetryAfter)
}

// Silence words the error of a call that got no answer.
func (c *Client) Silence(err error) error { return Reply{service: &c.service}.silence(err) }

func (r Reply) silence(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return engine.Unavailable("%s did not answer in time", r.service.Title)
	}
	return engine.Unavailable("%s could not be reached: %s", r.service.Title, r.quote(err.Error()))
}

// Summary returns the status and the start of the body, for a message.
func (r Reply) Summary() string {
	status := strings.TrimSpace(strconv.Itoa(r.Status) + " " + http.StatusText(r.Status))
	return strings.TrimSuffix(status+": "+r.quote(string(r.Body)), ": ")
}

// quote fits the service's words into a message. Error pages often repeat the request.
func (r Reply) quote(text string) string {
	return engine.Brief(Hide(text, append(slices.Clip(r.service.Secrets), r.token)...))
}

// Hide takes secrets out of a text.
func Hide(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}

// secretsIn returns a query, and each of its values that is long enough to be a key.
func secretsIn(query string) []string {
	const shortestKey = 8
	secrets := []string{query}
	for pair := range strings.SplitSeq(query, "&") {
		if _, value, _ := strings.Cut(pair, "="); len(value) >= shortestKey {
			plain, _ := url.QueryUnescape(value)
			secrets = append(secrets, value, plain)
		}
	}
	return secrets
}
