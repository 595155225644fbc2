package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
	"uuid"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

// The reasons with which a receiver dead-letters. The description is the handler's error.
const (
	ReasonPoison   = "Poison"
	ReasonAttempts = "AttemptsExhausted"
)

// A replayed message has a new ID, or the broker's duplicate detection would drop it. These properties
// hold its first, and the one subscription that it is meant for.
const (
	replayID  = "signalbox-replay-id"
	replayFor = "signalbox-replay-for"
)

// asSent returns a copy of a message with the ID that its sender gave it, and whether it is meant for a source.
func asSent(m *azservicebus.ReceivedMessage, from Source) (_ *azservicebus.ReceivedMessage, meant bool) {
	sent := *m
	if raw := m.RawAMQPMessage.Properties; sent.MessageID == "" && raw != nil && raw.MessageID != nil {
		sent.MessageID = fmt.Sprint(raw.MessageID) // the SDK passes on only text
	}
	id, replayed := m.ApplicationProperties[replayID].(string)
	if !replayed {
		return &sent, true
	}
	subscription, _ := m.ApplicationProperties[replayFor].(string)
	sent.MessageID, sent.ApplicationProperties = id, without(m.ApplicationProperties, replayID, replayFor)
	return &sent, subscription == "" || strings.EqualFold(subscription, from.subscription)
}

func (l link) deadLetter(ctx context.Context, m *azservicebus.ReceivedMessage, reason string, cause error) error {
	const longestDescription = 1000
	description := fmt.Sprintf("%.*s", longestDescription, strings.ToValidUTF8(cause.Error(), "?"))
	return l.settle(ctx, func(ctx context.Context) error {
		return l.DeadLetterMessage(ctx, m, &azservicebus.DeadLetterOptions{Reason: &reason, ErrorDescription: &description})
	})
}

// DeadLetters lists, without removing them, up to most of a source's dead letters in one namespace, after a sequence number.
func (b *Bus) DeadLetters(ctx context.Context, namespace string, from Source, after int64, most int) (letters []*azservicebus.ReceivedMessage, err error) {
	err = b.browse(ctx, namespace, from, azservicebus.SubQueueDeadLetter, after, most, func(m *azservicebus.ReceivedMessage) {
		sent, _ := asSent(m, from)
		letters = append(letters, sent)
	})
	return letters, err
}

// Replay sends dead letters that [Bus.DeadLetters] has listed again, with a new lifetime, and returns how
// many. One from a subscription goes to its topic, where only this package's receivers know to ignore it.
func (b *Bus) Replay(ctx context.Context, namespace string, from Source, letters []*azservicebus.ReceivedMessage) (replayed int, err error) {
	const batch, patience = 32, 2 * time.Second
	n, err := b.namespace(namespace)
	if err != nil {
		return 0, err
	}
	l, err := n.open(from, azservicebus.SubQueueDeadLetter)
	if err != nil {
		return 0, err
	}
	defer l.close() // which frees the others
	wanted := map[int64]bool{}
	for _, m := range letters {
		wanted[*m.SequenceNumber] = true
	}
	for len(wanted) > 0 {
		messages, err := l.take(ctx, batch, patience)
		if len(messages) == 0 {
			return replayed, errors.Join(err, ctx.Err())
		}
		for _, m := range messages {
			if !wanted[*m.SequenceNumber] {
				continue
			}
			if err := n.send(ctx, forReplay(m, from)); err != nil {
				return replayed, err
			}
			if err := l.complete(ctx, m); err != nil {
				return replayed, err
			}
			delete(wanted, *m.SequenceNumber)
			replayed++
		}
	}
	return replayed, nil
}

// forReplay copies the message as AMQP has it, since its sender may have used any kind of body.
func forReplay(m *azservicebus.ReceivedMessage, from Source) parcel {
	sent, _ := asSent(m, from)
	again := &azservicebus.AMQPAnnotatedMessage{
		Body: m.RawAMQPMessage.Body, Properties: new(azservicebus.AMQPAnnotatedMessageProperties),
		ApplicationProperties: map[string]any{replayID: sent.MessageID, replayFor: from.subscription},
	}
	maps.Copy(again.ApplicationProperties, without(sent.ApplicationProperties, "DeadLetterReason", "DeadLetterErrorDescription"))
	if m.RawAMQPMessage.Properties != nil {
		*again.Properties = *m.RawAMQPMessage.Properties
	}
	again.Properties.MessageID, again.Properties.AbsoluteExpiryTime, again.Properties.CreationTime = uuid.New().String(), nil, nil
	if m.TimeToLive != nil {
		again.Header = &azservicebus.AMQPAnnotatedMessageHeader{TTL: *m.TimeToLive}
	}
	return parcel{from.entity, func(ctx context.Context, s Sender) error {
		return s.SendAMQPAnnotatedMessage(ctx, again, nil)
	}}
}
