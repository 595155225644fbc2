package lock_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
	"github.com/signalbox-hq/signalbox/lock"
)

func TestWaitersAreServedInOrderAndOnlyWhenTheyAsk(t *testing.T) {
	onEachStore(t, func(y yard) {
		y.take("holder")
		assert.Equal(y, 1, y.ask("first", waiting).Position)
		assert.Equal(y, 2, y.ask("second", waiting).Position)
		y.release("holder")
		y.sweep()

		assert.Empty(y, y.holders())
		assert.Equal(y, "Lock 'nightly' is kept for 'first', which asked first.", y.ask("newcomer").Reason)
		assert.Equal(y, 2, y.ask("second", waiting).Position)
		y.take("first", waiting)
		assert.Equal(y, 1, y.ask("second", waiting).Position)
	})
}

func TestAWaiterKeepsItsPlaceForFiveMinutesAfterEachAsk(t *testing.T) {
	onEachStore(t, func(y yard) {
		y.take("holder", lasting(time.Hour))
		y.ask("silent", waiting)
		y.ask("patient", waiting)
		y.Clock.Advance(10 * time.Second)
		y.ask("patient", waiting)
		for range 3 {
			y.Clock.Advance(5 * time.Minute)
			y.sweep()
			assert.True(y, y.ask("patient", waiting).Known)
		}
		assert.Equal(y, 2, y.ask("silent", waiting).Position, "it starts again at the back")
		assert.Empty(y, y.alerts())
	})
}

func TestReleaseLeavesTheQueue(t *testing.T) {
	y := newYard(t, storetest.Embedded(t))
	y.take("holder")
	y.ask("leaver", waiting)
	assert.Equal(t, lock.CodeNotHolder, y.release("leaver"))
	assert.Empty(t, y.status().Waiters)
}

func TestAFullQueueIsAnAnswer(t *testing.T) {
	y := newYard(t, storetest.Embedded(t)).on("short")
	fromConfig := lasting(0)
	y.take("holder", fromConfig)
	y.ask("first", fromConfig)
	y.ask("second", fromConfig)
	assert.Equal(t, lock.CodeQueueFull, y.ask("third", fromConfig).Code)
	assert.Equal(t, 2, y.ask("second", fromConfig).Position)
}

// backlog plays an hourly trigger whose first run takes ten hours, with
// waiters asking every few minutes. It returns the runs in the order that they ran.
func backlog(y yard, options ...option) (ran []string) {
	y.take("00:00", lasting(11*time.Hour))
	var queued []string
	for minute := 4; minute <= 12*60; minute += 4 {
		y.Clock.Advance(4 * time.Minute)
		if minute == 10*60 {
			y.release("00:00")
		} else if minute%60 == 0 && minute < 10*60 {
			queued = append(queued, fmt.Sprintf("%02d:00", minute/60))
		}
		var still []string
		for _, run := range slices.Backward(queued) { // the latest asks first, to no avail
			if result := y.ask(run, options...); result.OK() {
				ran = append(ran, run)
				y.release(run)
			} else if result.Position > 0 {
				still = append([]string{run}, still...)
			}
		}
		queued = still
	}
	return ran
}

func TestABacklogBehindASlowRun(t *testing.T) {
	t.Run("is skipped and logged", func(t *testing.T) {
		y := newYard(t, storetest.Embedded(t))
		assert.Empty(t, backlog(y))
		assert.Len(t, y.events(event.Filter{Kind: "lock.skipped"}), 9)
	})
	t.Run("coalesces into one follow-up", func(t *testing.T) {
		y := newYard(t, storetest.Embedded(t))
		assert.Equal(t, []string{"01:00"}, backlog(y, ifBusy(lock.Coalesce)))
		assert.Empty(t, y.alerts())
	})
	t.Run("waits in order until its deadline", func(t *testing.T) {
		y := newYard(t, storetest.Embedded(t))
		ran := backlog(y, waiting, func(r *lock.Request) { r.MaxWaitSeconds = 3*3600 + 1800 })
		assert.Equal(t, []string{"07:00", "08:00", "09:00"}, ran)
		assert.Len(t, y.events(event.Filter{Kind: "lock.left_queue"}), 6)
	})
}

func TestOnlyTheSamePipelineAndWorkCoalesce(t *testing.T) {
	y := newYard(t, storetest.Embedded(t))
	y.take("holder")
	ask := func(owner, pipeline, window string) lock.Code {
		return y.ask(owner, ifBusy(lock.Coalesce), work(window), func(r *lock.Request) { r.Pipeline = pipeline }).Code
	}
	assert.Equal(t, lock.CodeBusy, ask("a", "Load", "monday"))
	assert.Equal(t, lock.CodeBusy, ask("b", "Load", "tuesday"))
	assert.Equal(t, lock.CodeBusy, ask("c", "Export", "monday"))
	assert.Equal(t, lock.CodeCoalesced, ask("d", "LOAD", "monday"))
	assert.Equal(t, lock.CodeBusy, ask("a", "Load", "monday"), "a waiter is not its own twin")
}

func TestAStandInThatLeavesUnservedRaisesAnAlert(t *testing.T) {
	for name, leave := range map[string]func(yard){
		"it stops asking": func(y yard) { y.Clock.Advance(6 * time.Minute); y.sweep() },
		"it releases":     func(y yard) { y.release("stand-in") },
		"it skips":        func(y yard) { y.ask("stand-in", ifBusy(lock.Skip)) },
		"it times out":    func(y yard) { y.Clock.Advance(2 * time.Minute); y.ask("stand-in", waiting) },
		"it is voided":    func(y yard) { y.epochs["sales"] = 2; y.ask("anyone") },
	} {
		t.Run(name, func(t *testing.T) {
			y := newYard(t, storetest.Embedded(t))
			y.take("holder")
			y.ask("stand-in", ifBusy(lock.Coalesce), inEpoch(1), func(r *lock.Request) { r.MaxWaitSeconds = 60 })
			require.Equal(t, lock.CodeCoalesced, y.ask("skipped", ifBusy(lock.Coalesce)).Code)
			leave(y)
			require.Len(t, y.alerts(), 1)
			assert.Equal(t, "stand-in", y.alerts()[0].Owner)
		})
	}
}
