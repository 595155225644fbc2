//go:build unix

package e2e_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
	"github.com/signalbox-hq/signalbox/internal/testenv"
)

// loader adds one to a total in PostgreSQL by reading it and later writing it
// back, which is safe only while nobody else does the same.
type loader struct {
	*testing.T
	db      *pgx.Conn
	token   int64
	guarded bool
	total   int
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	db, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close(context.Background()) })
	return db
}

func (l *loader) guard(tx pgx.Tx) (err error) {
	if l.guarded {
		_, err = tx.Exec(l.Context(), "CALL signalbox_guard('nightly-load', $1)", l.token)
	}
	return err
}

func (l *loader) transact(work func(pgx.Tx) error) error {
	return pgx.BeginFunc(l.Context(), l.db, func(tx pgx.Tx) error {
		if err := l.guard(tx); err != nil {
			return err
		}
		return work(tx)
	})
}

func (l *loader) read() error {
	return l.transact(func(tx pgx.Tx) error { return tx.QueryRow(l.Context(), "SELECT total FROM sink").Scan(&l.total) })
}

func (l *loader) write() error {
	return l.transact(func(tx pgx.Tx) error {
		_, err := tx.Exec(l.Context(), "UPDATE sink SET total = $1", l.total+1)
		return err
	})
}

func TestAHolderPausedPastItsLease(t *testing.T) {
	sink := testenv.Postgres(t)
	guard, err := os.ReadFile("../examples/fencing/postgres.sql")
	require.NoError(t, err)
	admin := connect(t, sink)
	_, err = admin.Exec(t.Context(), string(guard)+"; CREATE TABLE sink AS SELECT 0 AS total")
	require.NoError(t, err)

	f := storetest.Embedded(t)
	signalbox := apitest.Start(t, f, "")
	// next lets the present lease run out, and starts the next holder.
	next := func(t *testing.T, owner string, guarded bool) *loader {
		t.Helper()
		f.Clock.Advance(61 * time.Second)
		grant := apitest.Must[api.AcquireReply](signalbox.Client, "/locks/acquire", `{"lock":"nightly-load","owner":"`+t.Name()+owner+`","ttlSeconds":60}`)
		require.True(t, grant.Acquired)
		return &loader{T: t, db: connect(t, sink), token: *grant.Token, guarded: guarded}
	}
	// lost returns how many updates were committed and are not in the total.
	lost := func(t *testing.T, guarded bool) (lost int, lateWrite error) {
		t.Helper()
		paused := next(t, "paused", guarded)
		require.NoError(t, paused.read())
		before, committed := paused.total, 0
		successor := next(t, "successor", guarded)
		for ; committed < 5; committed++ {
			require.NoError(t, successor.read())
			require.NoError(t, successor.write())
		}
		if lateWrite = paused.write(); lateWrite == nil {
			committed++
		}
		require.NoError(t, successor.read())
		return committed - (successor.total - before), lateWrite
	}

	t.Run("loses updates without the guard", func(t *testing.T) {
		updates, lateWrite := lost(t, false)
		require.NoError(t, lateWrite)
		assert.Equal(t, 5, updates)
	})
	t.Run("loses none with it", func(t *testing.T) {
		updates, lateWrite := lost(t, true)
		require.ErrorContains(t, lateWrite, "Stale token")
		assert.Zero(t, updates)
	})
	t.Run("holds its successor off if paused inside a transaction", func(t *testing.T) {
		require.NoError(t, next(t, "paused", true).transact(func(pgx.Tx) error {
			successor := next(t, "successor", true)
			_, err := successor.db.Exec(t.Context(), "SET lock_timeout = '1ms'")
			require.ErrorContains(t, successor.read(), "lock timeout")
			return err
		}))
	})
}
