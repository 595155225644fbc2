package main

import (
	"errors"
	"fmt"
	"slices"
)

// comparison is one figure, and the least ratio to the better peer that is acceptable.
type comparison struct {
	title   string
	floor   float64
	measure func(system) (float64, error)
}

func (b *bench) peers() (err error) {
	var systems []system
	for _, start := range []func() (system, error){b.signalbox, b.etcd, b.consul} {
		s, err := start()
		if err != nil {
			return err
		}
		systems = append(systems, s)
	}
	fmt.Printf("\n| Per second (median of %d × %s) | Signalbox | etcd | Consul | Ratio to the better peer | Floor |\n|---|---|---|---|---|---|\n", b.rounds, b.duration)
	for _, c := range []comparison{
		{"Lock cycles, 1 client", 1.3, b.cycles(1)},
		{"Lock cycles, 64 clients", 2, b.cycles(64)},
		{"Consistent reads, 64 connections", 1.5, b.reads},
	} {
		err = errors.Join(err, b.compare(c, systems))
	}
	return err
}

// compare lets the systems take turns, so that a slow spell of the machine falls on all.
func (b *bench) compare(c comparison, systems []system) error {
	samples := make([][]float64, len(systems))
	for range b.rounds {
		for i, s := range systems {
			sample, err := c.measure(s)
			if err != nil {
				return err
			}
			samples[i] = append(samples[i], sample)
		}
	}
	fmt.Printf("| %s |", c.title)
	for _, s := range samples {
		if median(s) == 0 {
			fmt.Print(" |")
			continue
		}
		fmt.Printf(" %.0f (%.0f–%.0f) |", median(s), slices.Min(s), slices.Max(s))
	}
	ratio := median(samples[0]) / max(median(samples[1]), median(samples[2]))
	fmt.Printf(" %.2f | %.1f |\n", ratio, c.floor)
	if ratio < c.floor {
		return fmt.Errorf("%s: %.2f is below the floor of %.1f", c.title, ratio, c.floor)
	}
	return nil
}

func (b *bench) cycles(count int) func(system) (float64, error) {
	return func(s system) (_ float64, err error) {
		clients := make([]cycle, count)
		for i := range clients {
			if clients[i], err = s.newClient(fmt.Sprintf("bench-%d", i)); err != nil {
				return 0, err
			}
		}
		return rate(clients, b.duration)
	}
}

func (b *bench) reads(s system) (float64, error) {
	if s.readURL == "" {
		return 0, nil
	}
	return readRate(s.readURL, b.duration)
}
