package simulation_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/store"
)

// table behaves as Table Storage does, and tells its time in whole seconds.
type table struct {
	*world
	partitions map[string][]store.Row
	writes     int
	// alerts and takeovers are the events that have landed.
	alerts, takeovers []event.Event
}

func (t *table) find(partition, row string) (int, bool) {
	return slices.BinarySearchFunc(t.partitions[partition], row, func(r store.Row, row string) int { return strings.Compare(r.Key.Row, row) })
}

func (t *table) get(key store.Key) store.Row {
	if i, found := t.find(key.Partition, key.Row); found {
		return t.partitions[key.Partition][i]
	}
	return store.Row{Key: key}
}

func (t *table) list(r store.Range) []store.Row {
	from, found := t.find(r.Partition, r.After)
	if found {
		from++
	}
	to, _ := t.find(r.Partition, r.Before)
	return slices.Clone(t.partitions[r.Partition][from:max(from, min(to, from+r.Limit))])
}

func (t *table) commit(partition string, writes []store.Write) error {
	for _, w := range writes {
		has := t.get(store.Key{Partition: partition, Row: w.Row}).Version
		if w.Inserts() != (has == store.Absent) || !w.Inserts() && w.Expect != store.Present && w.Expect != has {
			t.note("  conflict on %s", w.Row)
			return store.ErrConflict
		}
	}
	for _, w := range writes {
		t.writes++
		row := store.Row{Key: store.Key{Partition: partition, Row: w.Row}, Value: w.Value, Version: store.Version(strconv.Itoa(t.writes))}
		switch i, found := t.find(partition, w.Row); {
		case w.Delete:
			t.partitions[partition] = slices.Delete(t.partitions[partition], i, i+1)
		case found:
			t.partitions[partition][i] = row
		default:
			t.partitions[partition] = slices.Insert(t.partitions[partition], i, row)
		}
		t.observe(row)
	}
	return nil
}

// observe gives the checks the exact moment of what no caller can time.
func (t *table) observe(row store.Row) {
	switch kind := row.Key.Kind(); {
	case row.Value == nil:
	case kind == "group":
		t.group.stored(dataOf[epoch](row))
	case kind == "alert":
		t.alerts = append(t.alerts, dataOf[event.Event](row))
	case kind == "event" && strings.Contains(string(row.Value[:min(len(row.Value), 64)]), string(event.OrchestrationConfigured)):
		t.takeovers = append(t.takeovers, dataOf[event.Event](row))
	}
	if t.trace != nil && row.Key.Kind() == "event" && row.Value != nil {
		e := dataOf[event.Event](row)
		t.note("  %s: %s", e.Kind, e.Message)
	}
}

func dataOf[T any](row store.Row) T {
	var envelope struct {
		Data T `json:"data"`
	}
	must(json.Unmarshal(row.Value, &envelope))
	return envelope.Data
}

// tableClient is an instance's [store.Store].
type tableClient struct{ *instance }

func (c tableClient) Get(ctx context.Context, key store.Key) (store.Row, store.Now, error) {
	must(key.Check())
	return c.call(ctx, "get", key.Row, func() store.Row { return c.table.get(key) })
}

func (c tableClient) List(ctx context.Context, r store.Range) ([]store.Row, store.Now, error) {
	must(r.Check())
	return c.call(ctx, "list", r.Partition+r.After, func() []store.Row { return c.table.list(r) })
}

func (c tableClient) Commit(ctx context.Context, partition string, writes []store.Write) error {
	must(store.CheckBatch(partition, writes))
	writes = slices.Clone(writes)
	refusal, _, err := c.call(ctx, "commit", writes[0].Row, func() error { return c.table.commit(partition, writes) })
	return errors.Join(refusal, err)
}

func (c tableClient) call[T any](ctx context.Context, verb, object string, effect func() T) (none T, _ store.Now, _ error) {
	c.Lock()
	defer c.Unlock()
	var result T
	var now store.Now
	err := c.send(ctx, errand{verb: verb, object: object, mayLag: latest, effect: func() { result, now = effect(), store.NowWithin(time.Now(), time.Second) }})
	switch {
	case errors.Is(err, errCrashed):
		return none, now, err
	case err != nil:
		return none, store.Now{}, fmt.Errorf("%w: %w", store.ErrTransient, err)
	}
	return result, now, nil
}
