package engine_test

import (
	"errors"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/enginetest"
	"github.com/signalbox-hq/signalbox/internal/fault"
)

func (s subject) start() string { return s.Start(s.open(), s.launch) }

func (s subject) canBeAsked() bool { return s.succeed != nil }

func TestEveryTypeIsInTheSuite(t *testing.T) {
	var kinds []engine.Type
	onEach(t, func(s subject) { kinds = append(kinds, s.kind) })
	assert.Subset(t, kinds, engine.Types())
}

func TestAKeyStartsOneRun(t *testing.T) {
	onEach(t, func(s subject) {
		var wg sync.WaitGroup
		for range 8 {
			client := s.open()
			wg.Go(func() {
				if _, err := client.Start(s.Context(), s.launch); err != nil {
					assert.LessOrEqual(s, engine.OutcomeOf(err), engine.Unsent, err)
				}
			})
		}
		wg.Wait()
		first := s.start()
		if s.canBeAsked() {
			s.succeed()
		}
		assert.Equal(s, first, s.start())
		assert.Equal(s, 1, s.runs())

		s.launch.Key = "Tuesday, déjà vu/../?"
		assert.NotEqual(s, first, s.start())
		assert.Equal(s, 2, s.runs())
	})
}

func TestALostReplyStartsNoTwin(t *testing.T) {
	for _, status := range []int{0, http.StatusRequestTimeout, http.StatusGatewayTimeout} {
		onEach(t, func(s subject) {
			s.spoil(enginetest.Fault{Status: status, AfterEffect: true})
			require.Error(s, s.StartFails(engine.Unconfirmed, s.open(), s.launch))
			s.Clock.Advance(time.Hour)
			runID := s.start()
			assert.Equal(s, 1, s.runs())
			if s.canBeAsked() {
				s.Expect(engine.Alive, s.open(), runID)
			}
		})
	}
}

func TestALostRequestIsSentAgainInTheEnd(t *testing.T) {
	onEach(t, func(s subject) {
		s.spoil(enginetest.Fault{})
		require.Error(s, s.StartFails(engine.Unconfirmed, s.open(), s.launch))
		s.Clock.Advance(time.Hour)
		s.start()
		assert.Equal(s, 1, s.runs())
	})
}

func TestAThrottledStartSaysHowLongToWait(t *testing.T) {
	onEach(t, func(s subject) {
		if s.kind == engine.SQLAgent {
			s.Skip("SQL Server does not throttle")
		}
		client := s.open()
		s.spoil(enginetest.Fault{Status: http.StatusTooManyRequests, RetryAfter: "40"})
		want := engine.Unsent
		if s.kind == engine.Webhook { // nothing is known of who answered
			want = engine.Unconfirmed
		}
		throttled, ok := errors.AsType[*engine.Throttled](s.StartFails(want, client, s.launch))
		require.True(s, ok)
		assert.Equal(s, 40*time.Second, throttled.Wait)
		s.Clock.Advance(throttled.Wait)
		s.Start(client, s.launch)
		assert.Equal(s, 1, s.runs())
	})
}

func TestAnEngineThatIsDownIsUnknown(t *testing.T) {
	onEach(t, func(s subject) {
		client := s.open()
		require.NoError(s, client.Health(s.Context()))
		runID := s.Start(client, s.launch)
		s.vanish()
		require.ErrorContains(s, client.Health(s.Context()), "could not be reached")
		for _, id := range []string{runID, s.stranger, "../nonsense"} {
			require.Error(s, s.Expect(engine.Unknown, client, id).Cause)
		}
		asked, err := client.Cancel(s.Context(), runID)
		require.Error(s, err)
		assert.False(s, asked)
		s.launch.Key = "tuesday"
		require.ErrorContains(s, s.StartFails(engine.Unsent, client, s.launch), "could not be reached")
	})
}

func onEachThatCanBeAsked(t *testing.T, test func(s subject, client engine.Engine, runID string)) {
	t.Helper()
	onEach(t, func(s subject) {
		if !s.canBeAsked() {
			s.Skip("its runs report their own end")
		}
		test(s, s.open(), s.start())
	})
}

func TestARunIsFollowedToItsSuccess(t *testing.T) {
	onEachThatCanBeAsked(t, func(s subject, client engine.Engine, runID string) {
		s.Expect(engine.Alive, client, runID)
		s.succeed()
		s.Expect(engine.Succeeded, client, runID)
		asked, err := client.Cancel(s.Context(), runID)
		require.NoError(s, err)
		assert.False(s, asked)
		s.Expect(engine.Succeeded, client, runID)
	})
}

func TestAFailureCarriesTheJobsOwnError(t *testing.T) {
	onEachThatCanBeAsked(t, func(s subject, client engine.Engine, runID string) {
		s.fail()
		assert.Contains(s, s.Expect(engine.Failed, client, runID).Message, jobError)
	})
}

func TestANewStatusIsNoEnd(t *testing.T) {
	onEachThatCanBeAsked(t, func(s subject, client engine.Engine, runID string) {
		s.invent()
		s.Expect(engine.Alive, client, runID)
	})
}

func TestACancelledRunFails(t *testing.T) {
	onEachThatCanBeAsked(t, func(s subject, client engine.Engine, runID string) {
		asked, err := client.Cancel(s.Context(), runID)
		require.NoError(s, err)
		assert.True(s, asked)
		if s.awaitEnd != nil {
			s.awaitEnd()
		}
		s.Expect(engine.Failed, client, runID)
	})
}

func TestARunThatNeverWasIsUnheard(t *testing.T) {
	onEachThatCanBeAsked(t, func(s subject, client engine.Engine, _ string) {
		for _, id := range []string{s.stranger, "../nonsense"} {
			s.Expect(engine.Unheard, client, id)
			_, err := client.Cancel(s.Context(), id)
			assert.Equal(s, "unknown_run", fault.Public(err).Code)
		}
	})
}
