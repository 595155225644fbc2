package api_test

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

// meter counts, by partition, the entities that are read and written. Table Storage's targets are in those.
type meter struct {
	store.Store
	mu       sync.Mutex
	entities map[string]int
}

func (m *meter) add(partition string, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entities[partition] += n
}

func (m *meter) Get(ctx context.Context, key store.Key) (store.Row, store.Now, error) {
	m.add(key.Partition, 1)
	return m.Store.Get(ctx, key)
}

func (m *meter) List(ctx context.Context, r store.Range) ([]store.Row, store.Now, error) {
	rows, now, err := m.Store.List(ctx, r)
	m.add(r.Partition, max(len(rows), 1))
	return rows, now, err
}

func (m *meter) Commit(ctx context.Context, partition string, writes []store.Write) error {
	m.add(partition, len(writes))
	return m.Store.Commit(ctx, partition, writes)
}

// entitiesOf counts until all that the work has stored is pruned.
func entitiesOf(t *testing.T, times int, work func(estate, int)) map[string]int {
	f := storetest.Embedded(t)
	m := &meter{Store: f.Store, entities: map[string]int{}}
	f.Store = m
	e := newEstate(t, f)
	e.post("/orchestration/mode", `{"mode":"automatic"}`)
	e.pass(time.Minute)
	for i := range times {
		work(e, i)
	}
	for _, d := range []time.Duration{time.Minute, time.Hour, 50 * 24 * time.Hour} {
		e.pass(d)
	}
	return m.entities
}

// docs/performance.md works out from these where one account runs out.
func TestEntitiesThatEachKindOfWorkCosts(t *testing.T) {
	t.Parallel()
	const times = 96
	idle := entitiesOf(t, 0, nil)
	for _, c := range []struct {
		name         string
		all, busiest float64
		work         func(estate, int)
	}{
		{"a lock cycle", 18, 3, func(e estate, i int) {
			e.post("/locks/acquire", `{"lock":"l%d","owner":"o","ttlSeconds":60}`, i)
			e.post("/locks/release", `{"lock":"l%d","owner":"o"}`, i)
		}},
		{"a factory's gated run", 56, 30, func(e estate, i int) {
			run := e.east.Begin("Load")
			e.post("/gate", `{"group":"sales","factory":"east","lock":"l%d","owner":%q}`, i, run)
			e.east.SetStatus(run, standin.Succeeded)
		}},
		{"a change and its refresh", 38, 38, func(e estate, i int) {
			e.post("/datasets/changed", `{"dataset":"raw","id":"%d"}`, i)
			e.App.Datasets.Wait()
		}},
	} {
		var all float64
		each := map[string]float64{}
		for partition, n := range entitiesOf(t, times, c.work) {
			each[partition] = float64(n-idle[partition]) / times
			all += each[partition]
		}
		assert.InDelta(t, c.all, all, 1, c.name)
		assert.InDelta(t, c.busiest, slices.Max(slices.Collect(maps.Values(each))), 2, c.name)
	}
}
