// Package tables is a [store.Store] on Azure Table Storage or Cosmos DB for Table.
package tables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/data/aztables"

	"github.com/signalbox-hq/signalbox/internal/store"
)

// Store keeps rows in one table. Any number of instances may share it.
type Store struct {
	name   string
	table  *aztables.Client
	marker *aztables.Client
	// seen is set once the table is known to have existed; marked, once that has been recorded.
	seen, marked atomic.Bool
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, key store.Key) (row store.Row, now store.Now, err error) {
	if err := key.Check(); err != nil {
		return row, now, err
	}
	var got aztables.GetEntityResponse
	from, err := s.call(ctx, func(ctx context.Context) (err error) {
		got, err = s.table.GetEntity(ctx, key.Partition, key.Row, nil)
		return err
	})
	switch {
	case errors.Is(err, errNoRow):
		row = store.Row{Key: key}
	case err != nil:
		return row, now, err
	default:
		if row, err = parseEntity(got.Value, got.ETag); err != nil {
			return row, now, err
		}
	}
	now, err = from.now()
	return row, now, err
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, r store.Range) (rows []store.Row, now store.Now, err error) {
	if err := r.Check(); err != nil {
		return nil, now, err
	}
	pager := s.table.NewListEntitiesPager(&aztables.ListEntitiesOptions{
		// Checked keys hold no quotes.
		Filter: new(fmt.Sprintf("PartitionKey eq '%s' and RowKey gt '%s' and RowKey lt '%s'", r.Partition, r.After, r.Before)),
		Top:    new(int32(r.Limit)), //nolint:gosec // checked above
	})
	// A page may be empty and still not be the last. Cosmos DB does not sort, so
	// there the first rows are known only once the whole range has been read.
	for sorted := true; pager.More() && (len(rows) < r.Limit || !sorted); {
		var page aztables.ListEntitiesResponse
		from, err := s.call(ctx, func(ctx context.Context) (err error) {
			page, err = pager.NextPage(ctx)
			return err
		})
		if err != nil {
			return nil, now, err
		}
		if rows, err = appendEntities(rows, page.Entities); err != nil {
			return nil, now, err
		}
		if now, err = from.now(); err != nil {
			return nil, now, err
		}
		sorted = !isCosmos(from.host)
	}
	slices.SortFunc(rows, func(a, b store.Row) int { return cmp.Compare(a.Key.Row, b.Key.Row) })
	return rows[:min(len(rows), r.Limit)], now, nil
}

// Commit implements [store.Store].
func (s *Store) Commit(ctx context.Context, partition string, writes []store.Write) error {
	if err := store.CheckBatch(partition, writes); err != nil {
		return err
	}
	actions := make([]aztables.TransactionAction, len(writes))
	for i, w := range writes {
		entity, err := formatEntity(partition, w)
		if err != nil {
			return err
		}
		actions[i] = aztables.TransactionAction{ActionType: aztables.TransactionTypeAdd, Entity: entity}
		if !w.Inserts() {
			actions[i].ActionType, actions[i].IfMatch = aztables.TransactionTypeUpdateReplace, new(azcore.ETag(w.Expect))
		}
		if w.Delete {
			actions[i].ActionType = aztables.TransactionTypeDelete
		}
	}
	_, err := s.call(ctx, func(ctx context.Context) error {
		_, err := s.table.SubmitTransaction(ctx, actions, nil)
		return err
	})
	if errors.Is(err, errNoRow) {
		return store.ErrConflict
	}
	return err
}

// origin is who answered, and when by their clock. The SDK's results leave both out.
type origin struct{ host, date string }

// call makes one request, and a second if the table had to be created first.
func (s *Store) call(ctx context.Context, request func(context.Context) error) (from origin, err error) {
	var reply *http.Response
	capturing := policy.WithCaptureResponse(ctx, &reply)
	firstContact := !s.seen.Load()
	err = classify(request(capturing))
	if errors.Is(err, errNoTable) && firstContact {
		var isNew bool
		if isNew, err = s.create(ctx); err == nil {
			err = classify(request(capturing))
		}
		if isNew && errors.Is(err, errNoTable) { // another instance is still creating it
			return from, store.ErrTransient
		}
	}
	switch {
	case errors.Is(err, errNoTable):
		return from, s.missingTable()
	case err == nil, errors.Is(err, errNoRow):
		s.seen.Store(true)
		s.mark(ctx)
		from = origin{host: reply.Request.URL.Hostname(), date: reply.Header.Get("Date")}
	}
	return from, err
}

func (o origin) now() (store.Now, error) {
	date, err := http.ParseTime(o.date)
	if err != nil {
		return store.Now{}, errors.New("table storage: the reply has no Date header, so leases cannot be timed")
	}
	return store.NowWithin(date, time.Second), nil
}
