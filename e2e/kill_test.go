//go:build unix

package e2e_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/api/apitest"
)

// answers is what callers were told before a server was killed.
type answers struct {
	mu sync.Mutex
	// grants holds the token of each lock that was taken and kept.
	grants map[string]int64
	// primaries is by epoch.
	primaries map[int64]string
	epoch     int64
	hotToken  int64
}

func (a *answers) note(record func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	record()
}

func TestEveryAnswerSurvivesKill9UnderLoad(t *testing.T) {
	onEachSite(t, func(s site) {
		told := &answers{grants: map[string]int64{}, primaries: map[int64]string{}}
		for life := range 4 {
			c := s.serve()
			if told.check(c); life < 3 {
				told.loadAndKill(c, life)
			}
		}
		assert.GreaterOrEqual(s, len(told.grants), 300)
		assert.GreaterOrEqual(s, len(told.primaries), 9)
	})
}

func (a *answers) loadAndKill(c server, life int) {
	var busy, stopped sync.WaitGroup
	// load repeats a call until the server dies, which it does once each has been answered enough.
	load := func(enough int, call func(n int) error) {
		busy.Add(1)
		stopped.Go(func() {
			isEnough := sync.OnceFunc(busy.Done)
			defer isEnough()
			for n := 1; call(n) == nil; n++ {
				if n == enough {
					isEnough()
				}
			}
		})
	}
	for client := range 10 {
		load(10, func(n int) error { return a.keepLock(c, fmt.Sprintf("kept-%d-%d-%d", life, client, n)) })
	}
	load(5, func(n int) error { return a.cycleHotLock(c, fmt.Sprintf("run-%d-%d", life, n)) })
	load(3, func(int) error { return a.failOver(c) })
	busy.Wait()
	c.process.Stop()
	stopped.Wait()
}

func (a *answers) keepLock(c server, name string) error {
	reply, err := apitest.Call[api.AcquireReply](c.Client, "/locks/acquire", `{"lock":"`+name+`","owner":"keeper","ttlSeconds":3600}`)
	if err == nil && assert.True(c, reply.Acquired) {
		a.note(func() { a.grants[name] = *reply.Token })
	}
	return err
}

func (a *answers) cycleHotLock(c server, owner string) error {
	reply, err := apitest.Call[api.AcquireReply](c.Client, "/locks/acquire", `{"lock":"hot","owner":"`+owner+`","ttlSeconds":3600}`)
	if err != nil {
		return err
	}
	if assert.True(c, reply.Acquired) && assert.Greater(c, *reply.Token, a.hotToken) {
		a.hotToken = *reply.Token
	}
	_, err = apitest.Call[api.ReleaseReply](c.Client, "/locks/release", `{"lock":"hot","owner":"`+owner+`"}`)
	return err
}

func (a *answers) failOver(c server) error {
	to := []string{"eastus", "centralus"}[a.epoch%2]
	reply, err := apitest.Call[api.WitnessReply](c.Client, "/witness/sales/failover", fmt.Sprintf(`{"to":%q,"expectEpoch":%d,"reason":"test","force":true}`, to, a.epoch))
	if err == nil {
		a.epoch, a.primaries[reply.Epoch] = reply.Epoch, reply.Primary
	}
	return err
}

func (a *answers) check(c server) {
	for name, token := range a.grants {
		require.True(c, apitest.Must[api.RenewReply](c.Client, "/locks/renew", fmt.Sprintf(`{"lock":%q,"owner":"keeper","token":%d}`, name, token)).Renewed, name)
	}
	history := map[int64]string{}
	for _, change := range apitest.Must[api.HistoryReply](c.Client, "/witness/sales/history?limit=1000", "").Changes {
		history[change.Epoch] = change.To
	}
	require.Subset(c, history, a.primaries)
	now := apitest.Must[api.WitnessReply](c.Client, "/witness/sales", "")
	require.GreaterOrEqual(c, now.Epoch, a.epoch)
	a.epoch = now.Epoch

	// The kill may have come while the hot lock was held.
	apitest.Must[api.BreakReply](c.Client, "/locks/break", `{"lock":"hot","reason":"its holder is gone"}`)
	require.NoError(c, a.cycleHotLock(c, fmt.Sprint("after-restart-", a.epoch)))
}
