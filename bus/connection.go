package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// Namespace says how to reach one: by Host with Credential, or by ConnectionString.
// The bus makes its own clients, since it replaces one whose connection hangs.
type Namespace struct {
	// Name stands for it in receipts and errors.
	Name string
	// Host is such as sales-east.servicebus.windows.net.
	Host             string
	Credential       azcore.TokenCredential
	ConnectionString string
	// These are as in [azservicebus.ClientOptions].
	TLSConfig        *tls.Config
	NewWebSocketConn func(context.Context, azservicebus.NewWebSocketConnArgs) (net.Conn, error)
	// Connect, if set, takes the place of all but Name. It is for tests.
	Connect func() Client
}

// connection is a client with its senders.
type connection struct {
	client  Client
	timeout time.Duration
	senders sync.Map // of Sender, by entity
	// proven means that its last send worked. Otherwise the SDK may be connecting, under a lock.
	proven atomic.Bool
}

// dial contacts nothing: a client connects on its first use.
func (n *namespace) dial() (_ *connection, err error) {
	if n.Connect != nil {
		return &connection{client: n.Connect(), timeout: n.timeout}, nil
	}
	opts := &azservicebus.ClientOptions{
		TLSConfig: n.TLSConfig, NewWebSocketConn: n.NewWebSocketConn,
		// The SDK reopens a connection that was closed for being idle only when it retries.
		// It would take a delay of zero for its longest.
		RetryOptions: azservicebus.RetryOptions{MaxRetries: 1, RetryDelay: time.Millisecond},
	}
	var client *azservicebus.Client
	switch {
	case n.ConnectionString != "":
		if client, err = azservicebus.NewClientFromConnectionString(n.ConnectionString, opts); err != nil {
			err = errors.New("its connection string needs Endpoint, SharedAccessKeyName and SharedAccessKey") // the SDK's error can quote the key
		}
	case n.Credential != nil:
		client, err = azservicebus.NewClient(n.Host, n.Credential, opts)
	default:
		err = errors.New("it has neither a connection string nor a credential")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDenied, err)
	}
	return &connection{client: sdkClient{client}, timeout: n.timeout}, nil
}

func (c *connection) sender(entity string) (Sender, error) {
	known, found := c.senders.Load(entity)
	if !found {
		made, err := c.client.NewSender(entity)
		if err != nil {
			return nil, err
		}
		known, _ = c.senders.LoadOrStore(entity, made)
	}
	sender, _ := known.(Sender)
	return sender, nil
}

func (c *connection) send(ctx context.Context, p parcel) error {
	sender, err := c.sender(p.entity)
	if err == nil {
		err = p.send(ctx, sender)
	}
	c.proven.Store(err == nil)
	return err
}

// close does not wait, since the other end may be hanging.
func (c *connection) close() {
	begin(context.Background(), c.timeout, c.client.Close, func(error) {})
}
