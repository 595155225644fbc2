package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/spf13/cobra"

	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// httpClient outwaits the server's own budget and a cold start, and follows no
// redirect, so that credentials go only where the user sent them.
var httpClient = &http.Client{
	Timeout:       45 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// errNoAnswer marks a failure after which the same request is worth sending again.
var errNoAnswer = errors.New("no answer")

var errNoToken = errors.New("get an Entra ID token")

func (c *cli) addClientFlags(cmd *cobra.Command) {
	cmd.PersistentFlags().StringVar(&c.server, "server", "", "the server's `URL`, or several with commas between them (default $SIGNALBOX_SERVER, or http://"+defaultListen+");\n"+
		"credentials come from $SIGNALBOX_KEY, or from Entra ID for the audience $SIGNALBOX_AUDIENCE")
	cmd.PersistentFlags().BoolVar(&c.allowHTTP, "allow-http", false, "send credentials to another machine without TLS")
}

func (c *cli) get(ctx context.Context, path string, query url.Values, reply any) error {
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return c.call(ctx, http.MethodGet, path, nil, true, reply)
}

func (c *cli) post(ctx context.Context, path string, request, reply any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return fmt.Errorf("an argument is not UTF-8: %w", err)
	}
	return c.call(ctx, http.MethodPost, path, body, isRepeatable(request), reply)
}

func (c *cli) call(ctx context.Context, method, path string, body []byte, repeatable bool, reply any) error {
	servers, err := c.servers()
	if err != nil {
		return err
	}
	secret, err := c.secretFor(ctx, servers)
	if err != nil {
		return err
	}
	return c.tryEach(ctx, servers, repeatable, func(ctx context.Context, server string) error {
		request, err := http.NewRequestWithContext(ctx, method, server+api.Prefix+path, bytes.NewReader(body))
		if err != nil {
			return err
		}
		if secret != "" {
			request.Header.Set("Authorization", "Bearer "+secret)
		}
		return exchange(server, request, reply)
	})
}

func exchange(server string, request *http.Request, reply any) error {
	response, err := httpClient.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: %w; SSL_CERT_FILE can name a certificate to trust", server, untrusted)
	}
	if err != nil {
		return fmt.Errorf("%w from %s (is it running? --server names another): %w", errNoAnswer, server, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return refusalOf(server, response)
	}
	if err := json.UnmarshalRead(response.Body, reply); err != nil {
		return fmt.Errorf("%w from %s that could be read: %w", errNoAnswer, server, err)
	}
	return nil
}

// refusal is a server's no to a request that it did not act on.
type refusal struct {
	status  int
	message string
}

func (r refusal) Error() string { return r.message }

func refusalOf(server string, response *http.Response) error {
	var reply api.ErrorReply
	if json.UnmarshalRead(response.Body, &reply) != nil || reply.Error.Message == "" {
		reply.Error.Message = server + " answered " + response.Status
	}
	message := printable(reply.Error.Message)
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized && response.Request.Header.Get("Authorization") == "":
		message += "; set SIGNALBOX_KEY or SIGNALBOX_AUDIENCE"
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %s", errNoAnswer, message)
	}
	return refusal{status: response.StatusCode, message: message}
}

// secretFor checks every server, so that a bad second address does not first show in an outage.
func (c *cli) secretFor(ctx context.Context, servers []string) (secret string, err error) {
	secret, audience := strings.TrimSpace(c.Getenv("SIGNALBOX_KEY")), c.Getenv("SIGNALBOX_AUDIENCE")
	if secret == "" && audience == "" {
		return "", nil
	}
	for _, server := range servers {
		if u, err := url.Parse(server); err == nil && u.Scheme == "http" && !names.IsLoopback(u.Hostname()) && !c.allowHTTP {
			return "", fmt.Errorf("refusing to send credentials to %s without TLS; use https, or --allow-http", u.Host)
		}
	}
	if secret == "" {
		if secret, err = c.entraToken(ctx, audience); err != nil {
			return "", fmt.Errorf("%w: %w", errNoToken, err)
		}
	}
	return secret, nil
}

// entraToken keeps its token, because the Azure CLI takes a second to hand one over.
func (c *cli) entraToken(ctx context.Context, audience string) (_ string, err error) {
	if time.Until(c.token.ExpiresOn) < time.Minute {
		var credential azcore.TokenCredential
		if credential, err = c.Credential(); err == nil {
			c.token, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{audience + "/.default"}})
		}
	}
	return c.token.Token, err
}

// together makes reads side by side. Each has a copy of c, with the token and the order of servers that earlier calls have found.
func (c *cli) together(reads ...func(*cli) error) error {
	var all errgroup.Group
	for _, read := range reads {
		all.Go(func() error { return read(new(*c)) })
	}
	return all.Wait()
}

// ask posts a request and prints the answer. Verdict says whether it is a yes,
// and words it for people. A no becomes the command's exit status.
func ask[Reply any](ctx context.Context, c *cli, path string, request any, verdict func(Reply) (yes bool, text string)) error {
	var reply Reply
	if err := c.post(ctx, path, request, &reply); err != nil {
		return err
	}
	yes, text := verdict(reply)
	if err := c.show(reply, func() { c.say("%s", text) }); err != nil || yes {
		return err
	}
	return exitError{status: exitRefused}
}

// list follows a list's pages until it has most items, or all of them if most is 0.
// Parts returns a page's items and its next.
func list[Page, Item any](ctx context.Context, c *cli, path string, query url.Values, most int, parts func(Page) ([]Item, *string)) (items []Item, next *string, err error) {
	const largestPage = 1000
	for {
		limit := largestPage
		if most > 0 {
			limit = min(limit, most-len(items))
		}
		query.Set("limit", number(limit))
		var page Page
		if err := c.get(ctx, path, query, &page); err != nil {
			return nil, nil, err
		}
		more, next := parts(page)
		if items = append(items, more...); next == nil || most > 0 && len(items) >= most {
			return items, next, nil
		}
		query.Set("after", *next)
	}
}

// queryOf makes a query of the names and values whose value is not empty.
func queryOf(pairs ...string) url.Values {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return query
}
