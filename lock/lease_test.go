package lock_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
	"github.com/signalbox-hq/signalbox/lock"
)

func TestASecondOwnerIsToldWhoHoldsTheLockAndSinceWhen(t *testing.T) {
	onEachStore(t, func(y yard) {
		y.take("first", func(r *lock.Request) { r.Pipeline = "LoadSales" })
		result := y.on("NIGHTLY").ask("second")

		assert.Equal(y, lock.CodeBusy, result.Code)
		assert.Equal(y, "Lock 'nightly' is held by 'first' of pipeline 'LoadSales' since 2027-01-04T02:00:00Z.", result.Reason)
		assert.Zero(y, result.Holder.Token)
		assert.Len(y, y.events(event.Filter{Kind: "lock.skipped", Owner: "second"}), 1)
	})
}

func TestANameIsOneLockHoweverItsAccentsAreTyped(t *testing.T) {
	y := newYard(t, storetest.Embedded(t))
	y.on("Caf\u00e9").take("windows")
	assert.Equal(t, lock.CodeBusy, y.on("CAFE\u0301").ask("mac").Code)
}

func TestTwoOwnersThatBothSawItFreeDoNotBothGetIt(t *testing.T) {
	onEachStore(t, func(y yard) {
		y.instance.Before("lock", func() { y.another().take("quicker") })
		assert.Equal(y, lock.CodeBusy, y.ask("slower").Code)
		assert.Equal(y, []string{"quicker"}, y.holders())
	})
}

func TestASemaphoreAdmitsItsCapacity(t *testing.T) {
	onEachStore(t, func(y yard) {
		y = y.on("warehouse")
		a, b, c := y.take("a"), y.take("b"), y.take("c")
		assert.IsIncreasing(y, []int64{a.Token, b.Token, c.Token})
		assert.Equal(y, lock.CodeBusy, y.ask("d").Code)
		y.release("b")
		y.take("d")
		assert.Equal(y, []string{"a", "c", "d"}, y.holders())
		assert.Equal(y, "Warehouse", y.status().Name)
	})
}

func TestARetryIsNotBlockedByItsOwnLock(t *testing.T) {
	y := newYard(t, storetest.Tables(t))
	y.Proxy.OnWrites(storetest.DropReply)
	first := y.take("run")
	assert.Equal(t, first, y.another().take("run"), "nor is the caller's own retry")
	assert.Len(t, y.events(event.Filter{Kind: "lock.granted"}), 1)

	y.Proxy.OnWrites(storetest.DropReply)
	assert.Equal(t, lock.CodeOK, y.release("run"))
	assert.Equal(t, lock.CodeNotHolder, y.release("run"))
	assert.Empty(t, y.holders())
	assert.Equal(t, 2, y.Proxy.Injected())
}

func TestALeaseNeverEndsEarly(t *testing.T) {
	onEachStore(t, func(y yard) {
		proof := y.take("holder", lasting(2*time.Minute))
		_, err := y.locks.Renew(y.Context(), caller, proof, 1)
		require.NoError(y, err)
		fast := y.another()
		fast.instance.Clock = func() time.Time { return y.Clock.Now().Add(3 * time.Minute) }

		y.Clock.Advance(2*time.Minute - time.Microsecond)
		fast.sweep()
		assert.Equal(y, lock.CodeBusy, fast.ask("early").Code)

		y.Clock.Advance(time.Second)
		assert.Greater(y, fast.take("next").Token, proof.Token)
	})
}

func TestRenewingAndAskingAgainBothExtendALease(t *testing.T) {
	onEachStore(t, func(y yard) {
		proof := y.take("holder")
		y.Clock.Advance(ttl - time.Minute)
		assert.Equal(y, lock.CodeOK, y.renew(proof))
		y.Clock.Advance(ttl - time.Minute)
		y.sweep()
		assert.Equal(y, proof, y.take("holder"))
		y.Clock.Advance(ttl - time.Minute)
		y.sweep()
		assert.Equal(y, []string{"holder"}, y.holders())
		assert.Empty(y, y.alerts())
	})
}

func TestExpiryWithoutReleaseRaisesOneAlert(t *testing.T) {
	onEachStore(t, func(y yard) {
		proof := y.take("crashed")
		y.on("other").take("tidy")
		y.on("other").release("tidy")
		y.Clock.Advance(ttl + time.Second)
		assert.Empty(y, y.holders())

		y.sweep()
		y.another().sweep()
		assert.Equal(y, lock.CodeExpired, y.renew(proof))
		require.Len(y, y.alerts(), 1)
		assert.Equal(y, event.LockExpired, y.alerts()[0].Kind)
		assert.Equal(y, "crashed", y.alerts()[0].Owner)
	})
}

func TestMoreExpiriesThanFitOneWriteAreAllRecorded(t *testing.T) {
	onEachStore(t, func(y yard) {
		y = y.on("wide")
		for i := range 120 {
			y.take(fmt.Sprint("run", i))
		}
		y.Clock.Advance(ttl + time.Second)
		for i := range 120 {
			y.take(fmt.Sprint("later", i))
		}
		assert.Len(y, y.alerts(), 120)
		assert.Len(y, y.breakAll(), 120)
		assert.Empty(y, y.holders())
	})
}

func TestABrokenHolderIsShutOutAndItsSuccessorUntouched(t *testing.T) {
	onEachStore(t, func(y yard) {
		a := y.take("a", work("monday"))
		require.Len(y, y.breakAll(), 1)
		assert.Equal(y, lock.CodeBroken, y.ask("a").Code, "asking again is how it would renew")
		b := y.take("b")

		assert.Greater(y, b.Token, a.Token)
		assert.Equal(y, lock.CodeBroken, y.renew(a))
		assert.Equal(y, lock.CodeBroken, y.release("a"))
		assert.Equal(y, lock.CodeBroken, y.save(lock.Save{Proof: a, Complete: true}))
		assert.Equal(y, lock.CodeStaleToken, y.renew(lock.Proof{Lock: y.name, Owner: "b", Token: a.Token}))
		assert.Equal(y, []string{"b"}, y.holders())

		broken := y.events(event.Filter{Kind: "lock.broken"})
		require.Len(y, broken, 1)
		assert.Equal(y, "on-call", broken[0].By)
		assert.Contains(y, broken[0].Message, "stuck")
	})
}

func TestBreakingOneOwnerIsSafeToRepeat(t *testing.T) {
	y := newYard(t, storetest.Embedded(t)).on("warehouse")
	y.take("stuck")
	y.take("healthy")
	for _, want := range []int{1, 0} {
		broken, err := y.locks.Break(t.Context(), caller, lock.Break{Lock: y.name, Owner: "stuck", Reason: "cancelled"})
		require.NoError(t, err)
		assert.Len(t, broken, want)
	}
	assert.Equal(t, []string{"healthy"}, y.holders())
}

func TestTokensGoOnRisingWhenTheStoreIsReplaced(t *testing.T) {
	before, after := newYard(t, storetest.Embedded(t)), newYard(t, storetest.Tables(t))
	var last int64
	for i := range 100 {
		last = before.take(fmt.Sprint("run", i)).Token
		before.release(fmt.Sprint("run", i))
	}
	after.Clock.Advance(2 * time.Second)
	token := after.take("first").Token
	assert.Greater(t, token, last)
	assert.Less(t, token, int64(1)<<53)
}

func TestAFailoverVoidsGrantsAndWaitersOfOlderEpochs(t *testing.T) {
	onEachStore(t, func(y yard) {
		east := y.take("east", inEpoch(1))
		child := y.take("child", parent("east"))
		y.ask("queued", inEpoch(1), waiting)
		y.epochs["sales"] = 2

		assert.Empty(y, y.holders())
		assert.Equal(y, lock.CodeVoided, y.renew(east))
		assert.Equal(y, lock.CodeVoided, y.renew(child))
		assert.Equal(y, lock.CodeVoided, y.release("east"))
		assert.Equal(y, lock.CodeVoided, y.ask("queued", waiting).Code)
		assert.Equal(y, lock.CodeVoided, y.ask("late child", parent("east")).Code)
		assert.Greater(y, y.take("central", inEpoch(2)).Token, east.Token)
		assert.Equal(y, lock.CodeBusy, y.ask("paused since epoch 1", inEpoch(1)).Code)
	})
}

func TestAChildSharesItsParentsGrantUntilBothHaveEnded(t *testing.T) {
	onEachStore(t, func(y yard) {
		first := y.take("parent")
		y.ask("queued", waiting)
		assert.Equal(y, first.Token, y.take("child", parent("parent")).Token)
		assert.Equal(y, first.Token, y.take("grandchild", parent("child")).Token)
		assert.Equal(y, lock.CodeBusy, y.ask("stranger", parent("nobody")).Code)
		require.Len(y, y.status().Grants, 1)
		assert.Equal(y, []string{"child", "grandchild"}, y.status().Grants[0].Children)

		for _, owner := range []string{"child", "parent", "grandchild"} {
			assert.False(y, y.ask("queued", waiting).OK(), "before %s has ended", owner)
			assert.Equal(y, lock.CodeOK, y.release(owner))
		}
		y.take("queued", waiting)
	})
}

func TestAnOwnerThatNamesTwoExecutionsIsRefused(t *testing.T) {
	y := newYard(t, storetest.Embedded(t))
	y.take("nightly-job", work("monday"))
	_, err := y.locks.Acquire(t.Context(), caller, y.request("nightly-job", work("tuesday")))
	assert.Equal(t, fault.Conflict, fault.ClassOf(err))
}

func TestALockThatIsFullRefusesNewcomersButNotItsHolders(t *testing.T) {
	y := newYard(t, storetest.Embedded(t))
	long := strings.Repeat("\x01", 190) // six bytes each in JSON
	proof := y.take("parent")
	var err error
	for i := 0; err == nil; i++ {
		_, err = y.locks.Acquire(t.Context(), caller, y.request(fmt.Sprint(long, i), parent("parent"), work(fmt.Sprint(long, i))))
	}
	require.Equal(t, fault.TooLarge, fault.ClassOf(err), err)
	assert.Equal(t, lock.CodeOK, y.renew(proof))
	assert.Len(t, y.breakAll(), 1)
	y.take("next")
}

func TestAListHasStoredAndConfiguredLocksOnceEach(t *testing.T) {
	onEachStore(t, func(y yard) {
		y.on("alpha").take("a")
		y.on("WAREHOUSE").take("a")
		y.on("test").take("a")
		y.on("test").release("a")
		list := func(f lock.Filter) (names []string) {
			for p := (store.Paging{Limit: 2}); ; {
				page, err := y.locks.List(y.Context(), f, p)
				require.NoError(y, err)
				for _, status := range page.Items {
					names = append(names, status.Name)
				}
				if p.After = page.Next; page.Next == "" {
					return names
				}
			}
		}
		assert.Equal(y, []string{"alpha", "short", "test", "Warehouse", "wide"}, list(lock.Filter{}))
		assert.Equal(y, []string{"alpha", "Warehouse"}, list(lock.Filter{InUse: true}))
		assert.Empty(y, list(lock.Filter{Name: "never used"}))
	})
}
