package witness_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
	"github.com/signalbox-hq/signalbox/witness"
)

const keepHistory = 48 * time.Hour

var operator = event.Actor{Name: "on-call"}

func regions(names ...string) (group witness.GroupConfig) {
	for _, name := range names {
		group.Regions = append(group.Regions, witness.RegionConfig{Name: name})
	}
	return group
}

var (
	usual  = regions("eastus", "centralus", "West US")
	europe = regions("westeurope", "northeurope")
)

// deployment is an instance with one version of the configuration.
type deployment struct {
	*testing.T
	*witness.Service
	instance storetest.Instance
}

func deploy(t *testing.T, f *storetest.Fixture, config witness.Config) deployment {
	t.Helper()
	instance := f.Instance()
	return deployment{T: t, Service: witness.New(instance.DB, config, witness.Retention{History: keepHistory}), instance: instance}
}

func (d deployment) expect(group, primary string, epoch int64) {
	d.Helper()
	g, err := d.Group(d.Context(), group)
	require.NoError(d, err)
	assert.Equal(d, primary, g.Primary())
	assert.Equal(d, epoch, g.Epoch())
}

func (d deployment) expectUnsettled(group, mend string) {
	d.Helper()
	_, err := d.Group(d.Context(), group)
	require.ErrorContains(d, err, mend)
	assert.Equal(d, fault.Conflict, fault.ClassOf(err))
}

func (d deployment) force(group, to string, epoch int64) error {
	_, err := d.Failover(d.Context(), operator, witness.Failover{Group: group, To: to, ExpectEpoch: epoch, Reason: "outage", Force: true})
	return err
}

func (d deployment) history(group string) []witness.Change {
	d.Helper()
	page, err := d.History(d.Context(), group, store.Paging{})
	require.NoError(d, err)
	return page.Items
}

func TestAFailoverMovesOnceAndIsRecordedWithWhoAndWhy(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		d, other := deploy(t, f, witness.Config{"Sales": usual}), deploy(t, f, witness.Config{"Sales": usual})
		other.expect("sales", "eastus", 1)

		require.NoError(t, d.force("SALES", "westus", 1))
		require.NoError(t, d.force("sales", "West US", 1), "a repeat")
		assert.Equal(t, fault.Conflict, fault.ClassOf(d.force("sales", "centralus", 1)))
		assert.Equal(t, fault.Conflict, fault.ClassOf(d.force("sales", "centralus", 3)))
		assert.Equal(t, fault.Invalid, fault.ClassOf(d.force("sales", "centrlus", 2)))
		other.expect("sales", "West US", 2)

		history := d.history("sales")
		require.Len(t, history, 2)
		assert.Equal(t, witness.Change{Kind: witness.Forced, Time: history[0].Time, From: "eastus", To: "West US", Epoch: 2, By: "on-call", Reason: "outage"}, history[0])
		assert.Equal(t, witness.Created, history[1].Kind)
	})
}

func TestALateRepeatDoesNotUndoAFailback(t *testing.T) {
	d := deploy(t, storetest.Embedded(t), witness.Config{"sales": usual})
	require.NoError(t, d.force("sales", "centralus", 1))
	require.NoError(t, d.force("sales", "eastus", 2))
	assert.Equal(t, fault.Conflict, fault.ClassOf(d.force("sales", "centralus", 1)))
	d.expect("sales", "eastus", 3)
}

func TestEachEpochHasOnePrimary(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		d := deploy(t, f, witness.Config{"sales": usual})
		d.expect("sales", "eastus", 1)
		d.instance.Before("group", func() {
			require.NoError(t, deploy(t, f, witness.Config{"sales": usual}).force("sales", "westus", 1))
		})
		assert.Equal(t, fault.Conflict, fault.ClassOf(d.force("sales", "centralus", 1)))
		d.expect("sales", "West US", 2)
	})
}

func TestInstancesThatDisagreeOnTheFirstRegionGiveOneAnswer(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		primaries := make([]string, 8)
		var wg sync.WaitGroup
		for i := range primaries {
			d := deploy(t, f, witness.Config{"sales": []witness.GroupConfig{regions("a", "b"), regions("b", "a")}[i%2]})
			wg.Go(func() {
				if g, err := d.Group(t.Context(), "sales"); assert.NoError(t, err) {
					primaries[i] = g.Primary()
				}
			})
		}
		wg.Wait()
		for _, primary := range primaries {
			assert.Equal(t, primaries[0], primary)
		}
	})
}

func TestNoEditMovesAPrimary(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		deploy(t, f, witness.Config{"sales": usual}).expect("sales", "eastus", 1)
		deploy(t, f, witness.Config{"SALES": regions("centralus", "East US")}).expect("sales", "East US", 1)
		deploy(t, f, witness.Config{"other": europe}).expect("other", "westeurope", 1)
		deploy(t, f, witness.Config{"sales": regions("centralus", "eastus")}).expect("sales", "eastus", 1)
	})
}

func TestADroppedPrimaryStopsThatGroupAloneUntilAFailover(t *testing.T) {
	f := storetest.Embedded(t)
	deploy(t, f, witness.Config{"sales": usual}).expect("sales", "eastus", 1)

	d := deploy(t, f, witness.Config{"sales": regions("centralus"), "hr": usual})
	d.expectUnsettled("sales", "signalbox witness failover 'sales' --to 'centralus'")
	d.expect("hr", "eastus", 1)
	require.NoError(t, d.force("sales", "centralus", 1))
	d.expect("sales", "centralus", 2)
}

func TestARenamedGroupWaitsForAnOperatorAndThenCarriesOn(t *testing.T) {
	storetest.Each(t, func(t *testing.T, f *storetest.Fixture) {
		old := deploy(t, f, witness.Config{"sales": usual, "hr": usual})
		old.expect("hr", "eastus", 1)
		require.NoError(t, old.force("sales", "centralus", 1))

		d := deploy(t, f, witness.Config{"revenue": usual, "hr": usual, "eu": europe})
		d.expectUnsettled("revenue", "signalbox witness settle 'revenue' --renamed-from 'sales'")
		assert.Equal(t, fault.Conflict, fault.ClassOf(d.force("revenue", "eastus", 1)))
		d.expect("hr", "eastus", 1)
		d.expect("eu", "westeurope", 1)

		settle := func(from string) error {
			_, err := d.Settle(t.Context(), operator, witness.Settlement{Group: "revenue", RenamedFrom: from, Reason: "renamed"})
			return err
		}
		require.ErrorContains(t, settle("hr"), "still in the configuration")
		require.ErrorContains(t, settle("nothing"), "is stored")
		require.NoError(t, settle("sales"))
		require.NoError(t, settle("sales"), "a repeat")
		d.expect("revenue", "centralus", 2)

		require.NoError(t, d.force("revenue", "westus", 2))
		old.expect("sales", "West US", 3)
		assert.Len(t, d.history("revenue"), 3)
		deploy(t, f, witness.Config{"revenue": usual, "hr": usual, "new": usual}).expect("new", "eastus", 1)
		deploy(t, f, witness.Config{"revenue": usual, "sales": usual}).expectUnsettled("revenue", "cannot be used for another group")
	})
}

func TestAGroupThatOnlyLooksRenamedCanStartAfresh(t *testing.T) {
	f := storetest.Embedded(t)
	deploy(t, f, witness.Config{"retired": usual}).expect("retired", "eastus", 1)
	d := deploy(t, f, witness.Config{"finance": usual})
	d.expectUnsettled("finance", "--primary")

	_, err := d.Settle(t.Context(), operator, witness.Settlement{Group: "finance", Primary: "centralus", Reason: "new"})
	require.NoError(t, err)
	d.expect("finance", "centralus", 1)

	_, err = d.Settle(t.Context(), operator, witness.Settlement{Group: "finance", Primary: "eastus", Reason: "a way round failover"})
	assert.Equal(t, fault.Conflict, fault.ClassOf(err))
}

func noneGoing(context.Context, *witness.Group, *witness.RunRecord) (bool, error) { return false, nil }

func TestADrainDoesNotMoveToARegionThatHasLeftTheConfiguration(t *testing.T) {
	f := storetest.Embedded(t)
	_, err := deploy(t, f, witness.Config{"sales": usual}).Failover(t.Context(), operator, witness.Failover{Group: "sales", To: "centralus", ExpectEpoch: 1, Reason: "planned"})
	require.NoError(t, err)
	d := deploy(t, f, witness.Config{"sales": regions("eastus")})
	_, err = d.FinishDrain(t.Context(), "sales", noneGoing)
	require.NoError(t, err)
	d.expect("sales", "eastus", 1)
}

func TestAnOverdueDrainIsCancelledByWhoeverLooksNext(t *testing.T) {
	f := storetest.Embedded(t)
	d := deploy(t, f, witness.Config{"sales": usual})
	_, err := d.Failover(t.Context(), operator, witness.Failover{Group: "sales", To: "centralus", ExpectEpoch: 1, Reason: "planned"})
	require.NoError(t, err)
	f.Clock.Advance(time.Hour + time.Second)

	g, err := d.FinishDrain(t.Context(), "sales", noneGoing)
	require.NoError(t, err)
	assert.Nil(t, g.Drain())
	d.expect("sales", "eastus", 1)
	assert.Equal(t, witness.DrainTimedOut, d.history("sales")[0].Kind)
}

func TestHistoryIsPrunedButTheEpochIsNot(t *testing.T) {
	f := storetest.Embedded(t)
	d := deploy(t, f, witness.Config{"sales": usual})
	require.NoError(t, d.force("sales", "centralus", 1))
	f.Clock.Advance(keepHistory + time.Second)
	require.NoError(t, d.instance.Sweep(t.Context(), d.HistoryVisitor()))
	assert.Empty(t, d.history("sales"))
	d.expect("sales", "centralus", 2)
}
