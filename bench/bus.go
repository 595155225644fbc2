package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"
	"uuid"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"golang.org/x/sync/errgroup"

	"github.com/signalbox-hq/signalbox/bus"
	"github.com/signalbox-hq/signalbox/internal/testenv"
	"github.com/signalbox-hq/signalbox/internal/testenv/broker"
)

const (
	sendsARound = 2000
	// bareFloor is the least share of the bare SDK's rate, and hungLimit the most that a hanging namespace may slow a send.
	bareFloor, hungLimit = 0.9, 1.2
)

var messageBody = make([]byte, 1024)

// namespaces is a bus on two fresh brokers.
type namespaces struct {
	*bus.Bus
	east, west *broker.Broker
}

func (b *bench) withBus(mode bus.Mode, use func(namespaces) error) (err error) {
	var n namespaces
	for _, started := range []**broker.Broker{&n.east, &n.west} {
		if *started, err = broker.Start(b.dir, broker.Usual, time.Minute); err != nil {
			return err
		}
		defer (*started).Kill()
	}
	n.Bus, err = bus.New([]bus.Namespace{{Name: "east", ConnectionString: n.east.ConnectionString()}, {Name: "west", ConnectionString: n.west.ConnectionString()}},
		bus.Options{Mode: mode, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer n.Close()
	return use(n)
}

func (n namespaces) send() error {
	_, err := n.Send(context.Background(), "orders", &azservicebus.Message{Body: messageBody})
	return err
}

// perSecond makes count calls from so many senders.
func perSecond(senders, count int, send func() error) (float64, error) {
	var group errgroup.Group
	began := time.Now()
	for range senders {
		group.Go(func() (err error) {
			for i := 0; i < count/senders && err == nil; i++ {
				err = send()
			}
			return err
		})
	}
	err := group.Wait()
	return float64(count) / time.Since(began).Seconds(), err
}

func (b *bench) bus() error {
	fmt.Printf("\n| Messages sent a second (median of %d) | The bare SDK | Active-passive | Share | Floor |\n|---|---|---|---|---|\n", 4*b.rounds)
	missed := errors.Join(b.withBus(bus.ActivePassive, b.besideSDK(1)), b.withBus(bus.ActivePassive, b.besideSDK(16)))
	fmt.Printf("\n| The first namespace hangs | A healthy send | Sends that wait for the timeout | Later sends | Ratio | Limit |\n|---|---|---|---|---|---|\n")
	for _, mode := range []bus.Mode{bus.ActiveActive, bus.ActivePassive, bus.Paired} {
		missed = errors.Join(missed, b.withBus(mode, func(healthy namespaces) error {
			return b.withBus(mode, func(hung namespaces) error { return whileHanging(mode, healthy, hung) })
		}))
	}
	return errors.Join(missed, b.relaying())
}

func (b *bench) besideSDK(senders int) func(namespaces) error {
	return func(n namespaces) error {
		client, err := azservicebus.NewClientFromConnectionString(n.east.ConnectionString(), nil)
		if err != nil {
			return err
		}
		sender, err := client.NewSender("orders", nil)
		sends := []func() error{func() error {
			return sender.SendMessage(context.Background(), &azservicebus.Message{Body: messageBody, MessageID: new(uuid.New().String())}, nil)
		}, n.send}
		var rates [2][]float64
		for round := 0; round < 8*b.rounds && err == nil; round++ {
			var rate float64
			rate, err = perSecond(senders, sendsARound, sends[round%2])
			rates[round%2] = append(rates[round%2], rate)
		}
		if err := errors.Join(err, client.Close(context.Background())); err != nil {
			return err
		}
		share := median(rates[1]) / median(rates[0])
		fmt.Printf("| %d at a time | %.0f | %.0f | %.2f | %.1f |\n", senders, median(rates[0]), median(rates[1]), share, bareFloor)
		if share < bareFloor {
			return errors.New("active-passive sending is below its floor")
		}
		return nil
	}
}

// whileHanging sends on two buses by turns, for long enough to meet the trials of the namespace that is down.
func whileHanging(mode bus.Mode, control, subject namespaces) error {
	var times [2][]time.Duration
	slow, err := 0, errors.Join(control.send(), subject.send(), subject.east.Hang())
	for end := time.Now().Add(3 * bus.DefaultTimeout); err == nil && time.Now().Before(end); {
		for i, n := range []namespaces{control, subject} {
			began := time.Now()
			err = errors.Join(err, n.send())
			if times[i] = append(times[i], time.Since(began)); time.Since(began) > bus.DefaultTimeout/2 {
				slow++
			}
		}
	}
	if err != nil {
		return err
	}
	healthy, hung := median(times[0]), median(times[1])
	ratio := float64(hung) / float64(healthy)
	fmt.Printf("| %s | %.2f ms | %d | %.2f ms | %.2f | %.1f |\n", mode, healthy.Seconds()*1000, slow, hung.Seconds()*1000, ratio, hungLimit)
	if slow != 1 || ratio > hungLimit {
		err = fmt.Errorf("%s: a hanging namespace costs more than its limit", mode)
	}
	return err
}

func (b *bench) relaying() error {
	azurite, err := b.keep(testenv.StartAzurite())
	if err != nil {
		return err
	}
	fmt.Printf("\n| Through `serve` | Relayed a second |\n|---|---|\n")
	for _, mode := range []bus.Mode{bus.ActivePassive, bus.ActiveActive} {
		err = errors.Join(err,
			b.withBus(mode, func(n namespaces) error { return b.relay(fmt.Sprint(mode, ", embedded"), mode, n, 10_000, nil) }),
			b.withBus(mode, func(n namespaces) error {
				return b.relay(fmt.Sprint(mode, ", Azurite"), mode, n, 2000, testenv.TablesEnv(azurite, "relay"))
			}))
	}
	return err
}

func (b *bench) relay(title string, mode bus.Mode, n namespaces, count int64, env []string) error {
	var handled atomic.Int64
	done := make(chan struct{})
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if handled.Add(1) == count {
			close(done)
		}
	}))
	defer hook.Close()
	if _, err := perSecond(16, int(count), n.send); err != nil {
		return err
	}
	began := time.Now()
	_, err := b.serveText(fmt.Sprintf(`buses: {sales: {mode: %s, queues: [orders, invoices], relays: {app: {queue: orders, url: %q}},
  namespaces: [{name: east, connectionStringEnv: EAST}, {name: west, connectionStringEnv: WEST}]}}`, mode, hook.URL),
		append(env, "EAST="+n.east.ConnectionString(), "WEST="+n.west.ConnectionString()))
	if err != nil {
		return err
	}
	defer b.servers[len(b.servers)-1].Stop()
	<-done
	fmt.Printf("| %s | %.0f |\n", title, float64(count)/time.Since(began).Seconds())
	return nil
}
