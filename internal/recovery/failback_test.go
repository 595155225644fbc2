package recovery_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/gate"
	"github.com/signalbox-hq/signalbox/internal/standin"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

func hooked(t *testing.T, s settings) (world, *storetest.Hooks) {
	t.Helper()
	f := storetest.Embedded(t)
	hooks := &storetest.Hooks{Store: f.Store}
	f.Store = hooks
	return newWorld(t, f, s), hooks
}

func TestARunThatWasTurnedAwayAndAdmittedAfterAFailbackIsCancelledByTheNextFailover(t *testing.T) {
	w := embedded(t, settings{})
	holder := w.admit("Report", "sunday")
	w.failover("centralus", false)
	run := standin.Run{ID: w.east.Begin("Load"), Pipeline: "Load"}
	require.Equal(t, gate.CodeDraining, w.ask(w.east, run).Code)
	w.east.SetStatus(holder, standin.Succeeded)
	w.pass(30 * time.Second)

	w.failover("eastus", true)
	require.Equal(t, gate.Run, w.ask(w.east, run).Decision)
	w.failover("centralus", true)
	w.pass(30 * time.Second)
	assert.Equal(t, standin.Cancelled, w.east.Runs("Load")[0].Status)
}

func TestAStrandedRerunIsStartedAgainThoughTheFirstTryIsCutShort(t *testing.T) {
	w, hooks := hooked(t, settings{recovery: "rerunSafe: [Load]"})
	w.admit("Load", "monday")
	w.loseEast()
	w.east.ClearFaults()
	w.central.Inject(standin.Fault{})
	w.failover("eastus", true)
	killed := errors.New("killed")
	hooks.Around("launch", func(func() error) error {
		hooks.Around("interrupted", func(func() error) error { return killed })
		return killed
	})
	w.pass(time.Minute)
	assert.Equal(t, 1, w.east.Count("createRun"))
}

func TestAPassOfAnEarlierPlanDoesNotForgetALaterPlansRerun(t *testing.T) {
	w, hooks := hooked(t, settings{recovery: "rerunSafe: [Load]"})
	w.admit("Load", "monday")
	w.central.Inject(standin.Fault{Path: "/pipelines/"})
	w.loseEast()
	other := w.edited()
	hooks.Before("interrupted", func() { // as the first plan is about to try again
		w.east.ClearFaults()
		other.failover("eastus", true)
		other.jump(0)
	})
	w.jump(10 * time.Second)
	require.Equal(t, 1, w.east.Count("createRun"))
	w.failover("centralus", true)
	assert.NotNil(t, w.report().Runs[0].RerunID)
}
