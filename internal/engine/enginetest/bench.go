package enginetest

import (
	"context"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/engine/connect"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/store/storetest"
)

// Bench is an empty store on which any number of instances open engines.
type Bench struct {
	*testing.T
	*storetest.Fixture
	Secrets connect.Secrets
}

// NewBench returns a bench with [Getenv], and an identity whose token is the scope that it was asked for.
func NewBench(t *testing.T) *Bench {
	f := storetest.Embedded(t)
	return &Bench{T: t, Fixture: f, Secrets: connect.Secrets{Getenv: Getenv, Credential: echo{f.Clock}}}
}

type echo struct{ clock *storetest.Clock }

func (e echo) GetToken(_ context.Context, opts policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: opts.Scopes[0], ExpiresOn: e.clock.Now().Add(time.Hour)}, nil
}

// Options returns those of a new instance.
func (b *Bench) Options() engine.Options {
	return engine.Options{DB: b.Instance().DB, Credential: b.Secrets.Credential, Getenv: b.Secrets.Getenv}
}

// Open returns a new instance's entry for an engine called jobs, whose spec must be valid.
func (b *Bench) Open(spec engine.Spec) *engine.Entry {
	b.Helper()
	config := engine.Config{"jobs": spec}
	var problems fault.Problems
	config.Validate(nil, &problems)
	require.Empty(b, problems)
	return connect.Engines(config, b.Instance().DB, b.Secrets)[0]
}

// Start returns the id of a run that must start.
func (b *Bench) Start(client engine.Engine, launch engine.Launch) (runID string) {
	b.Helper()
	started, err := client.Start(b.Context(), launch)
	require.NoError(b, err)
	require.NotEmpty(b, started.RunID)
	return started.RunID
}

// StartFails returns the error of a start that must have the given outcome.
func (b *Bench) StartFails(want engine.StartOutcome, client engine.Engine, launch engine.Launch) error {
	b.Helper()
	_, err := client.Start(b.Context(), launch)
	require.Error(b, err)
	require.Equal(b, want, engine.OutcomeOf(err), err)
	require.Equal(b, err.Error(), fault.Public(err).Message, "the error is not fit for a caller")
	return err
}

// Expect returns the status of a run that must be in the given state.
func (b *Bench) Expect(want engine.State, client engine.Engine, runID string) engine.Status {
	b.Helper()
	status, ok := client.Status(b.Context(), []string{runID})[runID]
	require.True(b, ok)
	require.Equal(b, want, status.State, status.Detail)
	return status
}
