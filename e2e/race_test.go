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

func TestOfFiftyOwnersThroughTwoServersExactlyOneWins(t *testing.T) {
	const rounds, owners = 20, 50
	s := azuriteSite(t)
	servers := s.cluster()
	var lastToken int64
	for round := range rounds {
		if round == rounds/2 {
			s.proxy.AtRandom(1, 6)
		}
		replies, start := make([]api.AcquireReply, owners), make(chan struct{})
		var wg sync.WaitGroup
		for i := range replies {
			wg.Go(func() {
				<-start
				var err error
				replies[i], err = apitest.Call[api.AcquireReply](servers[i%2].Client, "/locks/acquire", fmt.Sprintf(`{"lock":"nightly-load","owner":"run-%d-%d"}`, round, i))
				assert.NoError(t, err)
			})
		}
		close(start)
		wg.Wait()

		var winners []api.Holder
		for _, reply := range replies {
			if reply.Acquired {
				winners = append(winners, reply.Holders[0])
			}
		}
		require.Len(t, winners, 1, "round %d", round)
		for _, reply := range replies {
			require.Equal(t, winners, reply.Holders, "everyone is told who holds it and since when")
		}
		require.Greater(t, winners[0].Token, lastToken)
		lastToken = winners[0].Token
		require.True(t, apitest.Must[api.ReleaseReply](servers[round%2].Client, "/locks/release", `{"lock":"nightly-load","owner":"`+winners[0].Owner+`"}`).Released)
	}
	assert.Greater(t, s.proxy.Injected(), 100)
}
