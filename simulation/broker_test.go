package simulation_test

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"

	"github.com/signalbox-hq/signalbox/bus"
)

const (
	lockDuration  = 30 * time.Second
	maxDeliveries = 10
)

// queue is one entity of one namespace, with Service Bus's peek-lock rules.
type queue struct {
	*messages
	copies []*stored
	last   int64
	// arrived is closed and replaced when there is something new to take.
	arrived chan struct{}
}

type stored struct {
	azservicebus.ReceivedMessage
	lockedUntil time.Duration
}

func (q *queue) announce() {
	close(q.arrived)
	q.arrived = make(chan struct{})
}

func (q *queue) put(m *azservicebus.Message) {
	q.last++
	q.copies = append(q.copies, &stored{MessageID: *m.MessageID, ApplicationProperties: m.ApplicationProperties, SequenceNumber: new(q.last), RawAMQPMessage: new(azservicebus.AMQPAnnotatedMessage)})
	q.announce()
}

func (q *queue) take(most int) (taken []*azservicebus.ReceivedMessage) {
	for _, m := range slices.Clone(q.copies) {
		switch {
		case m.lockedUntil > q.now() || len(taken) == most:
		case m.DeliveryCount == maxDeliveries:
			q.bury(m)
		default:
			m.DeliveryCount, m.lockedUntil = m.DeliveryCount+1, q.now()+lockDuration
			taken = append(taken, new(m.ReceivedMessage))
		}
	}
	return taken
}

func (q *queue) remove(m *stored) {
	q.copies = slices.DeleteFunc(q.copies, func(other *stored) bool { return other == m })
}

func (q *queue) bury(m *stored) {
	q.remove(m)
	q.fateOf(&m.ReceivedMessage).buried = true
}

// link is an instance's [bus.Client] for one namespace, and a sender or reader of one entity.
type link struct {
	*instance
	region, entity string
	bus.Sender     // for the calls that only probes and replays make
}

func (l link) NewSender(entity string) (bus.Sender, error) {
	l.entity = entity
	return l, nil
}

func (l link) NewReader(from bus.Source, _ azservicebus.SubQueue) (bus.Reader, error) {
	l.entity = from.String()
	return l, nil
}

func (link) Close(context.Context) error { return nil }

func (l link) call(ctx context.Context, verb string, effect func(*queue)) error {
	l.Lock()
	defer l.Unlock()
	err := l.send(ctx, errand{verb: verb, object: l.region + "/" + l.entity, region: l.region, mayLag: latest, effect: func() { effect(l.queue()) }})
	if errors.Is(err, errThrottled) {
		return &amqp.Error{Condition: "com.microsoft:server-busy"}
	}
	return err
}

func (l link) queue() *queue { return l.messages.queues[l.region+"/"+l.entity] }

func (l link) SendMessage(ctx context.Context, m *azservicebus.Message, _ *azservicebus.SendMessageOptions) error {
	return l.call(ctx, "send "+*m.MessageID, func(q *queue) { q.put(m) })
}

func (l link) PeekMessages(ctx context.Context, most int, opts *azservicebus.PeekMessagesOptions) ([]*azservicebus.ReceivedMessage, error) {
	var page []*azservicebus.ReceivedMessage
	if err := l.call(ctx, "list", func(q *queue) {
		for _, m := range q.copies {
			if *m.SequenceNumber >= *opts.FromSequenceNumber && len(page) < most {
				page = append(page, new(m.ReceivedMessage))
			}
		}
	}); err != nil {
		return nil, err
	}
	return page, nil
}

func (l link) ReceiveMessages(ctx context.Context, most int, _ *azservicebus.ReceiveMessagesOptions) ([]*azservicebus.ReceivedMessage, error) {
	for {
		var taken []*azservicebus.ReceivedMessage
		var arrived chan struct{}
		if err := l.call(ctx, "get", func(q *queue) { taken, arrived = q.take(most), q.arrived }); err != nil {
			return nil, err
		}
		if len(taken) > 0 {
			return taken, nil
		}
		select {
		case <-arrived:
		case <-time.After(lockDuration):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// settle needs the lock of the delivery that it names.
func (l link) settle(ctx context.Context, verb string, m *azservicebus.ReceivedMessage, effect func(*queue, *stored)) error {
	var refusal error = &azservicebus.Error{Code: azservicebus.CodeLockLost}
	if err := l.call(ctx, verb+" "+m.MessageID, func(q *queue) {
		if i := slices.IndexFunc(q.copies, func(s *stored) bool {
			return *s.SequenceNumber == *m.SequenceNumber && s.DeliveryCount == m.DeliveryCount && s.lockedUntil > q.now()
		}); i >= 0 {
			refusal = nil
			effect(q, q.copies[i])
		}
	}); err != nil {
		return err
	}
	return refusal
}

func (l link) RenewMessageLock(ctx context.Context, m *azservicebus.ReceivedMessage, _ *azservicebus.RenewMessageLockOptions) error {
	return l.settle(ctx, "renew", m, func(q *queue, s *stored) { s.lockedUntil = q.now() + lockDuration })
}

func (l link) CompleteMessage(ctx context.Context, m *azservicebus.ReceivedMessage, _ *azservicebus.CompleteMessageOptions) error {
	return l.settle(ctx, "complete", m, func(q *queue, s *stored) {
		if q.remove(s); l.entity == orders {
			q.require(q.fateOf(m).handled > 0, "B3", "a copy of %s was completed before it was handled", m.MessageID)
		}
	})
}

func (l link) AbandonMessage(ctx context.Context, m *azservicebus.ReceivedMessage, _ *azservicebus.AbandonMessageOptions) error {
	return l.settle(ctx, "abandon", m, func(q *queue, s *stored) {
		s.lockedUntil = 0
		q.announce()
	})
}

func (l link) DeadLetterMessage(ctx context.Context, m *azservicebus.ReceivedMessage, _ *azservicebus.DeadLetterOptions) error {
	return l.settle(ctx, "dead-letter", m, (*queue).bury)
}
