package bus

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// Source is a queue, or a subscription of a topic.
type Source struct{ entity, subscription string }

// Queue names a queue.
func Queue(name string) Source { return Source{entity: name} }

// Subscription names a subscription of a topic.
func Subscription(topic, name string) Source { return Source{topic, name} }

// String returns its path in a namespace.
func (s Source) String() string {
	if s.subscription == "" {
		return s.entity
	}
	return s.entity + "/subscriptions/" + s.subscription
}

// Holders names the namespaces in which a source's messages can be.
func (b *Bus) Holders(from Source) (names []string) {
	for _, n := range b.holders(from) {
		names = append(names, n.Name)
	}
	return names
}

func (b *Bus) holders(from Source) []*namespace {
	switch {
	case b.opts.Mode != Paired:
		return b.namespaces
	case strings.EqualFold(from.String(), b.opts.Backlog):
		return b.namespaces[1:]
	default:
		return b.namespaces[:1]
	}
}

// link reads one source in one namespace. It has a connection of its own, so
// that a sender which gives up on another loses it no lock.
type link struct {
	Reader
	*connection
	namespace string
}

const mainQueue azservicebus.SubQueue = 0

func (n *namespace) open(from Source, sub azservicebus.SubQueue) (l link, err error) {
	if l.connection, err = n.dial(); err != nil {
		return l, err
	}
	l.namespace = n.Name
	l.Reader, err = l.client.NewReader(from, sub)
	return l, err
}

// peek yields up to most messages after a sequence number. It locks none, and counts as no delivery.
func (l link) peek(ctx context.Context, after int64, most int) iter.Seq2[*azservicebus.ReceivedMessage, error] {
	// Most callers want only the first few.
	const firstPage, largestPage = 8, 250
	return func(yield func(*azservicebus.ReceivedMessage, error) bool) {
		for size := firstPage; most > 0; size = min(4*size, largestPage) {
			var page []*azservicebus.ReceivedMessage
			count, opts := min(size, most), &azservicebus.PeekMessagesOptions{FromSequenceNumber: new(after + 1)}
			if err := within(ctx, l.timeout, func(ctx context.Context) (err error) {
				page, err = l.PeekMessages(ctx, count, opts)
				return err
			}); err != nil {
				yield(nil, err)
				return
			}
			for _, m := range page {
				if after, most = *m.SequenceNumber, most-1; !yield(m, nil) {
					return
				}
			}
			if len(page) == 0 {
				return
			}
		}
	}
}

// take locks up to most messages. It returns none if there has been none for as long as patience, unless that is zero.
func (l link) take(ctx context.Context, most int, patience time.Duration) ([]*azservicebus.ReceivedMessage, error) {
	waiting, cancel := ctx, func() {}
	if patience > 0 {
		waiting, cancel = context.WithTimeout(ctx, patience)
	}
	defer cancel()
	messages, err := l.ReceiveMessages(waiting, most, &azservicebus.ReceiveMessagesOptions{TimeAfterFirstMessage: time.Millisecond})
	if waiting.Err() != nil {
		return messages, nil
	}
	return messages, classify(err)
}

// settle goes on when its caller is stopping, or a message that was handled would come again.
func (l link) settle(ctx context.Context, call func(context.Context) error) error {
	return within(context.WithoutCancel(ctx), l.timeout, call)
}

func (l link) complete(ctx context.Context, m *azservicebus.ReceivedMessage) error {
	return l.settle(ctx, func(ctx context.Context) error { return l.CompleteMessage(ctx, m, nil) })
}

func (l link) abandon(ctx context.Context, m *azservicebus.ReceivedMessage) error {
	return l.settle(ctx, func(ctx context.Context) error { return l.AbandonMessage(ctx, m, nil) })
}
