package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

var (
	counters = store.Kind[int]{Name: "counter", Format: 1}
	notes    = store.Log[string]{Name: "note", Format: 1}
	counter  = counters.Key(store.HomeOf("counter"))
)

// increment is not idempotent, so a write that is decided twice shows.
func increment(ctx context.Context, db *store.DB) error {
	return db.Update(ctx, counter, func(tx *store.Tx) error {
		record, err := counters.Get(ctx, db, counter)
		record.Value++
		record.Save(tx, time.Time{})
		return err
	})
}

func count(t *testing.T, db *store.DB) int {
	t.Helper()
	record, err := counters.Get(t.Context(), db, counter)
	require.NoError(t, err)
	return record.Value
}

func save(t *testing.T, db *store.DB, key store.Key, due time.Time) {
	t.Helper()
	require.NoError(t, db.Update(t.Context(), key, func(tx *store.Tx) error {
		record, err := counters.Get(t.Context(), db, key)
		record.Save(tx, due)
		return err
	}))
}

func TestConcurrentUpdatesAreEachAppliedOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		if f.Proxy != nil {
			f.Proxy.AtRandom(1, 4)
		}
		var wg sync.WaitGroup
		for range 3 {
			db := f.Instance().DB
			for range 30 {
				wg.Go(func() { assert.NoError(t, increment(t.Context(), db)) })
			}
		}
		wg.Wait()
		assert.Equal(t, 90, count(t, f.Instance().DB))
		assert.True(t, f.Proxy == nil || f.Proxy.Injected() > 20)
	})
}

func TestAWriteWhoseReplyIsLostIsAppliedOnce(t *testing.T) {
	f := storetest.Tables(t)
	db := f.Instance().DB
	for i, faults := range [][]storetest.Fault{
		{storetest.DropReply}, // an insert
		{storetest.DropReply},
		{storetest.TimeOut},
		{storetest.EmptyReply},
		{storetest.CutReply},
		{storetest.DropRequest},
		{storetest.Throttle, storetest.DropReply, storetest.Throttle, storetest.DropReply},
	} {
		f.Proxy.OnWrites(faults...)
		require.NoError(t, increment(t.Context(), db))
		assert.Equal(t, i+1, count(t, db), "after faults %v", faults)
	}
}

func TestARetryKnowsWhetherItLandedAfterOthersHaveWritten(t *testing.T) {
	for name, landed := range map[string]bool{"it landed": true, "it did not": false} {
		t.Run(name, func(t *testing.T) {
			storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
				mine, other := f.Instance(), f.Instance()
				mine.Around("counter", func(commit func() error) error {
					if landed {
						require.NoError(t, commit())
					}
					for range 20 {
						require.NoError(t, increment(t.Context(), other.DB))
					}
					return store.ErrTransient
				})
				require.NoError(t, increment(t.Context(), mine.DB))
				assert.Equal(t, 21, count(t, other.DB))
			})
		})
	}
}

func TestACopyThatArrivesLateDoesNotLand(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		instance := f.Instance()
		var delayed func() error
		instance.Around("counter", func(commit func() error) error {
			delayed = commit
			return store.ErrTransient
		})
		require.NoError(t, increment(t.Context(), instance.DB))
		require.ErrorIs(t, delayed(), store.ErrConflict)
		assert.Equal(t, 1, count(t, instance.DB))
	})
}

func TestAnOutageEndsInAnErrorThatIsNoConflict(t *testing.T) {
	f := storetest.Tables(t)
	f.Proxy.OnWrites(slices.Repeat([]storetest.Fault{storetest.Throttle}, 100)...)
	err := increment(t.Context(), f.Instance().DB)
	require.ErrorIs(t, err, store.ErrTransient)
	require.NotErrorIs(t, err, store.ErrConflict)
}

func TestARecordThatCannotBeUnderstoodIsLeftAlone(t *testing.T) {
	for value, want := range map[string]string{
		`{"format":2,"data":7}`:             "has format 2",
		`{"format":2,"data":{"shape":"?"}}`: "has format 2",
		`{"format":1,"data":"seven"}`:       "is damaged",
		`{"data":7}`:                        "no format version",
	} {
		f := storetest.Embedded(t)
		require.NoError(t, f.Store.Commit(t.Context(), counter.Partition, []store.Write{{Row: counter.Row, Value: []byte(value)}}))
		require.ErrorContains(t, increment(t.Context(), f.Instance().DB), want)
		row, _, err := f.Store.Get(t.Context(), counter)
		require.NoError(t, err)
		assert.Equal(t, value, string(row.Value))
	}
}

func TestAnyNameMakesAKeyOfItsOwn(t *testing.T) {
	long := strings.Repeat("𝄞", 199)
	seen := map[store.Key]bool{}
	for _, name := range []string{"a/b", "a-b", "a_b", "a.b", "a%2Fb", "o'k", "#?\\", "\x00\n", " ", long + "a", long + "b"} {
		key := counters.Key(store.HomeOf(name), store.ID(name))
		require.NoError(t, key.Check(), name)
		assert.False(t, seen[key], name)
		seen[key] = true
	}
}

func TestKeysAreThoseOfTheStoredFormat(t *testing.T) {
	// The hash is the first half of: printf 'nightly load' | sha256sum
	assert.Equal(t, store.Key{Partition: "p0", Row: "counter.nightly-load-b0aa30539fac200b2f61f2fb2b3feb07.99999999999999992"},
		counters.Key(store.HomeOf("nightly load"), store.Descending(7)))
}

func TestASweepVisitsWhatIsDueAndOnlyThat(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		db, start := f.Instance().DB, f.Clock.Now()
		key := func(name string) store.Key { return counters.Key(store.HomeOf(name)) }
		save(t, db, key("soon"), start.Add(time.Minute))
		save(t, db, key("never"), time.Time{})
		save(t, db, key("later"), start.Add(time.Hour))
		save(t, db, key("brought forward"), start.Add(time.Hour))
		save(t, db, key("brought forward"), start.Add(time.Minute))
		sweep := func() (visited []store.Key) {
			var mu sync.Mutex
			require.NoError(t, db.Sweep(t.Context(), store.Visitor{Kind: "counter", Visit: func(_ context.Context, key store.Key) error {
				mu.Lock()
				defer mu.Unlock()
				visited = append(visited, key)
				save(t, db, key, time.Time{})
				return nil
			}}))
			return visited
		}

		assert.Empty(t, sweep())
		f.Clock.Advance(2 * time.Minute)
		assert.ElementsMatch(t, []store.Key{key("soon"), key("brought forward")}, sweep())
		assert.Empty(t, sweep())
		f.Clock.Advance(time.Hour)
		assert.Equal(t, []store.Key{key("later")}, sweep())
	})
}

func TestARecordThatFailsHoldsUpNoOther(t *testing.T) {
	f := storetest.Embedded(t)
	db := f.Instance().DB
	for i := range 50 {
		save(t, db, counters.Key(store.HomeOf(fmt.Sprint("record", i))), f.Clock.Now().Add(time.Second))
	}
	save(t, db, counter, f.Clock.Now()) // first in its partition
	f.Clock.Advance(time.Minute)

	err := db.Sweep(t.Context(), store.Visitor{Kind: "counter", Visit: func(ctx context.Context, key store.Key) error {
		if key == counter {
			return errors.New("poisoned")
		}
		return counters.Expiry(db).Visit(ctx, key)
	}})

	require.ErrorContains(t, err, "poisoned")
	page, err := store.Collect(store.Paging{}, counters.All(t.Context(), db, ""), keyOf[int])
	require.NoError(t, err)
	assert.Equal(t, []string{counter.Row}, page.Items)
}

func keyOf[T any](r store.Record[T]) (string, bool, error) { return r.Key.Row, true, nil }

func TestPagesCoverEveryRecordOnceAndInOrder(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		db := f.Instance().DB
		var want, got []string
		for i := range 400 {
			key := counters.Key(store.HomeOf(fmt.Sprint("record", i)))
			save(t, db, key, time.Time{})
			want = append(want, key.Row)
		}
		if f.Proxy != nil {
			f.Proxy.AtRandom(2, 3)
		}
		for p := (store.Paging{Limit: 350}); ; {
			page, err := store.Collect(p, counters.All(t.Context(), db, p.After), keyOf[int])
			require.NoError(t, err)
			if got, p.After = append(got, page.Items...), page.Next; page.Next == "" {
				break
			}
		}
		assert.Equal(t, slices.Sorted(slices.Values(want)), got)
	})
}

func TestALogIsNewestFirstAndIsPruned(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		db := f.Instance().DB
		db.Clock = func() time.Time { return f.Clock.Now().Add(72 * time.Hour) } // only the store's time counts
		write := func(texts ...string) {
			now, err := db.Now(t.Context())
			require.NoError(t, err)
			tx := db.Begin(counters.Key(store.HomeOf(texts[0])))
			for _, text := range texts {
				notes.Append(tx, now, text)
			}
			require.NoError(t, tx.Commit(t.Context()))
		}
		read := func(since time.Time) (texts []string) {
			for record, err := range notes.Since(t.Context(), db, since, "") {
				require.NoError(t, err)
				texts = append(texts, record.Value)
			}
			return texts
		}
		for range 3 {
			write(slices.Repeat([]string{"old"}, 90)...)
		}
		f.Clock.Advance(2 * time.Hour)
		write("first", "second")
		write("third")

		assert.Len(t, read(time.Time{}), 273)
		assert.Equal(t, []string{"third", "second", "first"}, read(f.Clock.Now().Add(-time.Hour)))
		require.NoError(t, notes.Prune(t.Context(), db, time.Hour))
		assert.Equal(t, []string{"third", "second", "first"}, read(time.Time{}))
	})
}
