package datafactory_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/standin"
)

func TestOnlyAKnownEndingIsAnEnd(t *testing.T) {
	onBoth(t, func(b bench) {
		for word, want := range map[string]engine.State{
			"Queued": engine.Alive, "InProgress": engine.Alive, "Canceling": engine.Alive, "Hibernating": engine.Alive,
			"Succeeded": engine.Succeeded, "Failed": engine.Failed, "Cancelled": engine.Failed, "Canceled": engine.Failed,
		} {
			run := b.azure.Begin("Load")
			b.azure.SetStatus(run, word)
			assert.Contains(b, b.expect(want, run).Detail, word)
			b.expect(want, strings.ToUpper(run))
			b.Clock.Advance(time.Minute)
		}
	})
}

func TestAFactoryThatDoesNotAnswerSaysNothingOfARun(t *testing.T) {
	for _, status := range []int{0, 301, 400, 401, 403, 404, 429, 500, 503} {
		b := newBench(t, standin.DataFactory)
		run := b.azure.Begin("Load")
		b.azure.SetStatus(run, "Succeeded")
		b.azure.Inject(standin.Fault{Status: status})
		assert.Contains(t, b.expect(engine.Unknown, run).Detail, "factory 'sales'", status)
		assert.Error(t, b.client.Health(t.Context()), status)
	}
}

func TestAReplyThatIsNotAListIsNotAnEmptyOne(t *testing.T) {
	for _, body := range []string{"{}", "null", "<html>Sign in</html>", `{"value":[{"runId":"a"`} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }))
		b := newBench(t, standin.Synapse).at(server.URL)
		_, err := b.client.Live(t.Context())
		require.Error(t, err, body)
		require.Error(t, b.client.Health(t.Context()), body)
		b.expect(engine.Unknown, "run")
		server.Close()
	}
}

func TestOnlyTheRightFactoryCanDenyARun(t *testing.T) {
	b := newBench(t, standin.DataFactory)
	b.expect(engine.Unheard, b.azure.AddRun(standin.Run{Debug: true}))
	b.at(b.azure.URL+"-misspelt").expect(engine.Unknown, b.azure.Begin("Load"))
}

func TestAnOwnerStaysOnePartOfThePath(t *testing.T) {
	b := newBench(t, standin.DataFactory)
	for _, owner := range []string{"..", "../triggers/nightly/stop", `..\x`, "a?b", "%2e%2e", "my run"} {
		assert.Equal(t, engine.Unheard, b.client.Status(t.Context(), []string{owner})[owner].State, owner)
	}
	for _, call := range b.azure.Calls() {
		assert.Regexp(t, `/sales/(queryPipelineRuns|pipelineruns/my run)$`, call.Path)
	}
}

func TestARunLivesAsLongAsAnyDescendant(t *testing.T) {
	onBoth(t, func(b bench) {
		root, stranger := b.azure.Begin("Load"), b.azure.Begin("Other")
		child := b.child(root)
		grandchild := b.child(child)
		b.child(stranger)
		b.azure.SetStatus(stranger, "Failed")

		b.azure.SetStatus(root, "Cancelled")
		assert.Contains(b, b.expect(engine.Alive, root).Detail, child)
		b.azure.SetStatus(child, "Succeeded")
		assert.Contains(b, b.expect(engine.Alive, root).Detail, grandchild)
		b.azure.SetStatus(grandchild, "Succeeded")
		b.expect(engine.Failed, root)
	})
}

func TestALaggingQueryCannotHideAChild(t *testing.T) {
	onBoth(t, func(b bench) {
		const lag = 90 * time.Second
		b.azure.SetQueryLag(lag)
		root := b.azure.Begin("Load")
		b.expect(engine.Alive, root)
		b.Clock.Advance(time.Hour)
		child := b.child(root)
		b.azure.SetStatus(root, "Succeeded")

		assert.Contains(b, b.client.Status(b.Context(), []string{root})[root].Detail, "cannot yet show")
		b.Clock.Advance(lag)
		assert.Contains(b, b.expect(engine.Alive, root).Detail, child)
		b.azure.SetStatus(child, "Succeeded")
		b.Clock.Advance(lag)
		b.expect(engine.Succeeded, root)
	})
}

func TestARunThatCanHaveNoChildrenEndsAtOnceHoweverQueriesLag(t *testing.T) {
	const call = `{"name":"Call","type":"ExecutePipeline","typeProperties":{"pipeline":{"referenceName":%q,"type":"PipelineReference"}}}`
	const inLoop = `{"name":"Loop","type":"ForEach","typeProperties":{"items":{"value":"@createArray(1)","type":"Expression"},"activities":[` + call + `]}}`
	for activity, want := range map[string]engine.State{
		`{"name":"Work","type":"Copy"}`: engine.Failed, fmt.Sprintf(call, "SignalboxGate"): engine.Failed,
		fmt.Sprintf(call, "Other"): engine.Unknown, fmt.Sprintf(inLoop, "Other"): engine.Unknown,
	} {
		b := newBench(t, standin.DataFactory)
		b.azure.Publish("SignalboxGate")
		b.azure.Publish("Other")
		require.NoError(t, b.azure.PutPipeline([]byte(`{"name":"Load","properties":{"activities":[`+activity+`]}}`)))
		b.azure.SetQueryLag(time.Minute)
		run := b.azure.Begin("Load")
		b.azure.SetStatus(run, "Cancelled")
		b.expect(want, run)
	}
}

func TestChildrenThatDoNotNameTheirParentAreFoundFromAbove(t *testing.T) {
	onBoth(t, func(b bench) {
		parentID := regexp.MustCompile(`"(invokedBy|runStart)":`)
		anonymous := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply := httptest.NewRecorder()
			b.azure.ServeHTTP(reply, r)
			w.WriteHeader(reply.Code)
			_, _ = w.Write(parentID.ReplaceAll(reply.Body.Bytes(), []byte(`"hidden$1":`)))
		}))
		defer anonymous.Close()
		b = b.at(anonymous.URL + b.azure.Path())
		b.azure.Publish("Leaf")
		b.azure.Script("Leaf", "Work", standin.Hang)
		for _, call := range [][2]string{{"Middle", "Leaf"}, {"Root", "Middle"}} {
			require.NoError(b, b.azure.PutPipeline([]byte(`{"name":"`+call[0]+`","properties":{"activities":[
				{"name":"Call","type":"ExecutePipeline","typeProperties":{"pipeline":{"referenceName":"`+call[1]+`","type":"PipelineReference"}}}]}}`)))
		}
		root, err := b.azure.Start("Root", nil)
		require.NoError(b, err)
		_, err = b.azure.Wait(b.Context(), root)
		require.NoError(b, err)
		_, err = b.azure.Wait(b.Context(), b.azure.Runs("Middle")[0].ID)
		require.NoError(b, err)
		leaf := b.azure.Runs("Leaf")[0].ID
		b.child(b.azure.Begin("Other"))

		assert.Contains(b, b.expect(engine.Alive, root).Detail, leaf)
		asked, err := b.client.Cancel(b.Context(), root)
		require.NoError(b, err)
		assert.True(b, asked)
		_, err = b.azure.Wait(b.Context(), leaf)
		require.NoError(b, err)
		b.expect(engine.Succeeded, root)
		assert.Positive(b, b.azure.Count("queryActivityruns"))
	})
}

func TestListingsPageAndReachBackPastQuietWeeks(t *testing.T) {
	onBoth(t, func(b bench) {
		quiet := b.azure.Begin("Quiet")
		b.Clock.Advance(40 * 24 * time.Hour)
		for range 249 {
			b.azure.Begin("Load")
			b.azure.SetStatus(b.azure.Begin("Load"), "Succeeded")
		}
		live, err := b.client.Live(b.Context())
		require.NoError(b, err)
		assert.Len(b, live, 250)
		assert.Equal(b, 3, b.azure.Count(""))

		live, err = b.client.LiveOf(b.Context(), "QUIET")
		require.NoError(b, err)
		require.Len(b, live, 1)
		assert.Equal(b, quiet, live[0].ID)
	})
}

func TestRetryAfterHoldsBackEveryCall(t *testing.T) {
	b := newBench(t, standin.DataFactory)
	run := b.azure.Begin("Load")
	b.azure.Inject(standin.Fault{Times: 1, Status: http.StatusTooManyRequests, RetryAfter: 3 * time.Second})
	assert.Equal(t, engine.Alive, b.client.Status(t.Context(), []string{run})[run].State, "a short wait is sat out")
	calls := b.azure.Calls()
	assert.GreaterOrEqual(t, calls[1].Time.Sub(calls[0].Time), 3*time.Second)

	b.azure.Inject(standin.Fault{Times: 1, Status: http.StatusTooManyRequests, RetryAfter: 5 * time.Minute})
	b.expect(engine.Unknown, run)
	b.Clock.Advance(4 * time.Minute)
	b.expect(engine.Unknown, run)
	assert.Equal(t, 3, b.azure.Count(""))
	b.Clock.Advance(time.Minute)
	b.expect(engine.Alive, run)
}

func TestOneInstanceLeavesHalfOfTheFactorysQueriesToOthers(t *testing.T) {
	b := newBench(t, standin.DataFactory)
	run, start := b.azure.Begin("Load"), b.Clock.Now()
	for b.Clock.Now().Sub(start) < time.Minute {
		require.Equal(t, engine.Alive, b.client.Status(t.Context(), []string{run})[run].State)
	}
	assert.LessOrEqual(t, b.azure.Count(""), 501)
}

func TestCancel(t *testing.T) {
	onBoth(t, func(b bench) {
		root := b.azure.Begin("Load")
		b.child(b.child(root))
		for _, want := range []bool{true, false} {
			asked, err := b.client.Cancel(b.Context(), root)
			require.NoError(b, err)
			assert.Equal(b, want, asked)
			b.expect(engine.Failed, root)
		}
		_, err := b.client.Cancel(b.Context(), "no-such-run")
		assert.Equal(b, "unknown_run", fault.Public(err).Code)
	})
}
