package bus

import (
	"context"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// Client is as much of the SDK as a bus uses, so that a test can stand in for a namespace. See [Namespace.Connect].
type Client interface {
	NewSender(entity string) (Sender, error)
	NewReader(from Source, sub azservicebus.SubQueue) (Reader, error)
	Close(context.Context) error
}

// Sender is a part of [azservicebus.Sender].
type Sender interface {
	SendMessage(context.Context, *azservicebus.Message, *azservicebus.SendMessageOptions) error
	SendAMQPAnnotatedMessage(context.Context, *azservicebus.AMQPAnnotatedMessage, *azservicebus.SendAMQPAnnotatedMessageOptions) error
	NewMessageBatch(context.Context, *azservicebus.MessageBatchOptions) (*azservicebus.MessageBatch, error)
}

// Reader is a part of [azservicebus.Receiver].
type Reader interface {
	PeekMessages(context.Context, int, *azservicebus.PeekMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
	ReceiveMessages(context.Context, int, *azservicebus.ReceiveMessagesOptions) ([]*azservicebus.ReceivedMessage, error)
	RenewMessageLock(context.Context, *azservicebus.ReceivedMessage, *azservicebus.RenewMessageLockOptions) error
	CompleteMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.CompleteMessageOptions) error
	AbandonMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.AbandonMessageOptions) error
	DeadLetterMessage(context.Context, *azservicebus.ReceivedMessage, *azservicebus.DeadLetterOptions) error
}

type sdkClient struct{ *azservicebus.Client }

func (c sdkClient) NewSender(entity string) (Sender, error) { return c.Client.NewSender(entity, nil) }

func (c sdkClient) NewReader(from Source, sub azservicebus.SubQueue) (Reader, error) {
	opts := &azservicebus.ReceiverOptions{SubQueue: sub}
	if from.subscription == "" {
		return c.NewReceiverForQueue(from.entity, opts)
	}
	return c.NewReceiverForSubscription(from.entity, from.subscription, opts)
}
