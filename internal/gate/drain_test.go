package gate_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/gate"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/witness"
)

func TestWithNothingToDrainAFailoverFinishesInItsCall(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "released", nightly)
		b.release("released")
		b.admit(east, "timed out")
		b.Clock.Advance(ttl + time.Second)
		assert.Equal(b, central, b.failover(central, false).Primary())
	})
}

func TestADrainPassesOnlyRepeatsAndChildrenAndListsTheRest(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "ended", nightly)
		b.release("ended")
		b.admit(east, "parent", nightly)
		b.expect("wait busy", east, "waiter", nightly, waiting)
		b.drain()

		b.admit(east, "parent", nightly)
		b.admit(east, "child", parent("parent"))
		b.expect("skip draining", east, "new")
		b.expect("skip draining", east, "orphan", parent("ended"))
		b.expect("skip draining", east, "waiter", nightly, waiting)
		b.expect("skip standby", central, "early")
		assert.Empty(b, b.locksInUse()[0].Waiters)

		b.done("parent")
		b.sweep()
		assert.Equal(b, east, b.group().Primary())
		b.done("child")
		assert.Equal(b, central, b.group().Primary(), "the last completion moves it, without a sweep")
		assert.Equal(b, []string{"new", "orphan", "waiter"}, b.runs(witness.TurnedAway))
		assert.Empty(b, b.runs(witness.Voided))
	})
}

func TestAWaiterThatNeverSawTheDrainIsStillListedForReplay(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "holder", nightly)
		b.expect("wait busy", east, "waiter", nightly, waiting)
		b.drain()
		b.done("holder")
		b.expect("skip standby", east, "waiter", nightly, waiting)
		assert.Equal(b, []string{"waiter"}, b.runs(witness.TurnedAway))
	})
}

func TestAnAdmissionLastsAsLongAsItsLockIsRenewed(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "long", nightly)
		for range 6 {
			b.Clock.Advance(ttl - time.Minute)
			require.Equal(b, lock.CodeOK, b.renew("long"))
			b.sweep()
		}
		b.drain()
		b.sweep()
		assert.Equal(b, east, b.group().Primary())

		b.Clock.Advance(ttl + time.Second)
		b.sweep()
		assert.Equal(b, central, b.group().Primary())
	})
}

func TestADrainCancelsItselfAtItsDeadlineAndNeverForces(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "slow", nightly, func(r *gate.Request) { r.TTLSeconds = 5 * 3600 })
		b.drain()
		b.expect("skip draining", east, "retried")
		b.Clock.Advance(40 * time.Minute)
		b.drain() // a repeat does not push the deadline back
		b.Clock.Advance(21 * time.Minute)
		b.sweep()

		alerts := b.events(event.Filter{AlertsOnly: true})
		require.Len(b, alerts, 1)
		assert.Equal(b, event.WitnessDrainTimedOut, alerts[0].Kind)
		assert.Equal(b, lock.CodeOK, b.renew("slow"))
		b.admit(east, "retried")
		assert.Empty(b, b.runs(witness.TurnedAway), "it has run after all")
	})
}

func TestADrainCanBeCancelledOrForced(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "run", nightly)
		b.drain()
		assert.Nil(b, b.failover(east, false).Drain())
		b.admit(east, "after the cancel")
		assert.EqualValues(b, 1, b.group().Epoch())

		b.drain()
		b.force()
		assert.Nil(b, b.group().Drain())
		assert.Equal(b, lock.CodeVoided, b.renew("run"))
	})
}

func TestADrainThatStartsInMidGateTakesTheLockBack(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "earlier")
		b.instance.Before("run", func() { b.another().drain() })
		b.expect("skip draining", east, "late", nightly)
		assert.Empty(b, b.locksInUse())
	})
}

func TestTakingALockBackSparesARepeatThatWasAdmitted(t *testing.T) {
	onEachStore(t, func(b box) {
		other := b.another()
		b.admit(east, "earlier")
		b.instance.Before("run", func() {
			other.drain()
			b.instance.Before("lock", func() {
				other.failover(east, false)
				other.admit(east, "twice", nightly)
			})
		})
		b.expect("skip draining", east, "twice", nightly)
		assert.Equal(b, lock.CodeOK, b.renew("twice"))
	})
}

func TestARunThatADrainTurnedAwayStaysAwayWhileItLasts(t *testing.T) {
	b := newBox(t, storetest.Embedded(t), gate.Config{})
	b.admit(east, "parent")
	b.drain()
	b.expect("skip draining", east, "run", nightly)
	b.expect("skip draining", east, "run", nightly, parent("parent"))
}

func TestAChildAdmittedAsTheDrainFinishesHoldsItUp(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "parent")
		b.drain()

		// The child has seen its parent admitted, and writes just before the move does.
		drainer, childPassed, mayWrite, written := b.another(), make(chan struct{}), make(chan struct{}), make(chan struct{})
		b.instance.Around("run", func(commit func() error) error {
			close(childPassed)
			<-mayWrite
			defer close(written)
			return commit()
		})
		drainer.instance.Before("group", func() {
			close(mayWrite)
			<-written
		})
		answered := make(chan gate.Answer)
		go func() {
			answer, err := b.gate.Ask(b.Context(), caller, request(east, "child", parent("parent")))
			assert.NoError(b, err)
			answered <- answer
		}()
		<-childPassed
		drainer.done("parent")

		assert.Equal(b, gate.Run, (<-answered).Decision)
		assert.Equal(b, east, b.group().Primary())
	})
}

func TestARenewalStillOnItsWayCannotOutliveADrain(t *testing.T) {
	b := newBox(t, storetest.Tables(t), gate.Config{})
	b.admit(east, "run", nightly)
	b.drain()
	b.Clock.Advance(ttl - time.Second)
	b.instance.Before("lock", func() {
		b.Clock.Advance(3 * time.Second)
		require.Equal(t, central, b.another().failover(central, false).Primary())
	})
	assert.NotEqual(t, lock.CodeOK, b.renew("run"))
}

func TestADrainWaitsForAChildThatOnlySharesTheLock(t *testing.T) {
	onEachStore(t, func(b box) {
		b.admit(east, "parent", nightly)
		b.admit("", "child", nightly, parent("parent"), withoutGroup)
		b.drain()
		assert.Equal(b, lock.CodeOK, b.done("parent"))
		assert.Equal(b, gate.CodeNotAdmitted, b.done("parent"))
		assert.Equal(b, lock.CodeOK, b.renew("child"))

		b.release("child")
		b.sweep()
		assert.Equal(b, central, b.group().Primary())
	})
}

func TestARunBetweenTwoLocksIsListedAsStarted(t *testing.T) {
	b := newBox(t, storetest.Embedded(t), gate.Config{})
	b.admit("", "outsider", withLock("second"), withoutGroup)
	b.admit(east, "half done", nightly)
	b.release("half done")
	b.expect("wait busy", east, "half done", withLock("second"), waiting)
	require.Equal(t, central, b.failover(central, false).Primary())

	page, err := b.gate.Runs(t.Context(), "sales", witness.TurnedAway, store.Paging{})
	require.NoError(t, err)
	require.Len(t, page.Items, 1)
	assert.True(t, page.Items[0].Started)
}

func TestADrainDoesNotTakeAGrantThatTheGateDidNotMake(t *testing.T) {
	b := newBox(t, storetest.Embedded(t), gate.Config{})
	b.admit(east, "earlier")
	b.admit("", "run", nightly, withoutGroup)
	b.instance.Before("run", func() { b.another().drain() })
	b.expect("skip draining", east, "run", nightly)
	b.done("earlier")
	assert.Equal(t, lock.CodeOK, b.renew("run"))
}
