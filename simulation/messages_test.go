package simulation_test

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"

	"github.com/signalbox-hq/signalbox/bus"
	"github.com/signalbox-hq/signalbox/internal/claims"
)

const orders = "orders"

// messages plays senders and handlers, and checks the promises of the bus.
type messages struct {
	*world
	// queues is keyed by region/entity, and fates by the id of a message.
	queues map[string]*queue
	fates  map[string]*fate
}

type fate struct {
	acknowledged, buried bool
	handled, failed      int
	// recorded is when its handling was first known to be on record.
	recorded time.Duration
}

func (s *messages) open() {
	for _, region := range regionNames {
		for _, entity := range []string{orders, bus.DefaultBacklog} {
			s.queues[region+"/"+entity] = &queue{messages: s, arrived: make(chan struct{})}
		}
	}
}

func (s *messages) fateOf(m *azservicebus.ReceivedMessage) *fate {
	original, _ := m.ApplicationProperties["signalbox-backlog-id"].(string)
	return s.fates[cmp.Or(original, m.MessageID)]
}

// busUser is an instance's use of the bus, with the relay's deduplicator.
type busUser struct {
	*bus.Bus
	receivers []*bus.Receiver
}

func (s *messages) connect(p *instance) busUser {
	var namespaces []bus.Namespace
	for _, region := range regionNames {
		namespaces = append(namespaces, bus.Namespace{Name: region, Connect: func() bus.Client { return link{instance: p, region: region} }})
	}
	b, err := bus.New(namespaces, bus.Options{Mode: s.Bus, Log: slog.New(slog.DiscardHandler)})
	must(err)
	seen := claims.Claims{DB: p.app.DB}
	h := handler{Deduplicator: seen, instance: p, claimed: map[string]time.Duration{}}
	user := busUser{Bus: b, receivers: []*bus.Receiver{b.NewReceiver(bus.Queue(orders), h, h.handle, nil)}}
	if s.Bus == bus.Paired {
		user.receivers = append(user.receivers, b.NewSyphon(seen))
	}
	return user
}

func (u busUser) each(do func(*bus.Receiver) error) {
	var wg sync.WaitGroup
	for _, r := range u.receivers {
		wg.Go(func() { _ = do(r) }) // what an outage leaves is for the next time
	}
	wg.Wait()
}

func (u busUser) run(ctx context.Context) { u.each(func(r *bus.Receiver) error { return r.Run(ctx) }) }

func (u busUser) drain(ctx context.Context) error {
	u.each(func(r *bus.Receiver) error { return r.Drain(ctx) })
	return nil
}

// handler also watches the deduplicator, to know what was on record when a message was claimed.
type handler struct {
	bus.Deduplicator
	*instance
	claimed map[string]time.Duration
}

func idIn(key string) string { return key[strings.LastIndex(key, "|")+1:] }

func (h handler) Claim(ctx context.Context, key, owner string, lease time.Duration) (bus.Claim, error) {
	h.Lock()
	h.claimed[idIn(key)] = h.now()
	h.Unlock()
	return h.Deduplicator.Claim(ctx, key, owner, lease)
}

func (h handler) Record(ctx context.Context, key string) error {
	err := h.Deduplicator.Record(ctx, key)
	h.Lock()
	defer h.Unlock()
	if f := h.messages.fates[idIn(key)]; err == nil {
		f.recorded = cmp.Or(f.recorded, h.now())
	}
	return err
}

func (h handler) handle(ctx context.Context, m *azservicebus.ReceivedMessage) error {
	h.Lock()
	defer h.Unlock()
	f, d := h.messages.fateOf(m), h.roll(h.name, m.MessageID)
	h.require(f.recorded == 0 || f.recorded >= h.claimed[m.MessageID], "B2", "%s is handled after it was recorded", m.MessageID)
	err := h.wait(ctx, d, d.pick(time.Second, time.Second, 45*time.Second))
	if h.mishap(d); err != nil || h.life.Err() != nil {
		return errCrashed
	}
	if f.failed < 2 && d.chance(0.2) {
		f.failed++
		return errors.New("the handler failed")
	}
	h.note("%s has handled %s", h.name, m.MessageID)
	f.handled++
	h.require(f.handled == 1 || h.Faults != faults{} || h.Deployments != nil || h.Serve, "B2", "%s was handled twice, and nothing went wrong", m.MessageID)
	return nil
}

func (s *messages) send(a *actor) {
	a.pause(0, s.Storm)
	f := new(fate)
	s.fates[a.name] = f
	receipt, err := a.insist("send", func(ctx context.Context, p *instance) (bus.Receipt, error) {
		return p.bus.Send(ctx, orders, &azservicebus.Message{MessageID: &a.name})
	})
	// With two copies it must survive the loss of either.
	if f.acknowledged = err == nil; len(receipt.Copies) == 2 && a.chance(0.3) {
		q := s.queues[a.pick(regionNames...)+"/"+orders]
		q.copies = slices.DeleteFunc(q.copies, func(m *stored) bool { return m.MessageID == a.name })
	}
}

func (s *messages) unsettled(*instance) (promise, why string) {
	for _, name := range slices.Sorted(maps.Keys(s.queues)) {
		if q := s.queues[name]; len(q.copies) > 0 {
			return "B1", q.copies[0].MessageID + " is still in " + name
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.fates)) {
		f := s.fates[id]
		s.require(!f.acknowledged || f.handled > 0 || f.buried && s.Faults != faults{}, "B1", "%s was lost", id)
	}
	return "", ""
}
