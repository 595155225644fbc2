// Package execution carries out one pipeline run. It knows nothing of other runs or
// of the REST API, and reaches its factory through a [Host].
package execution

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

// The statuses of an activity run.
const (
	InProgress = "InProgress"
	Succeeded  = "Succeeded"
	Failed     = "Failed"
	TimedOut   = "TimedOut"
	Cancelled  = "Cancelled"
	// Inactive is that of an activity that has been switched off.
	Inactive = "Inactive"
	// Skipped is that of an activity whose earlier success a rerun has reused.
	Skipped = "Skipped"
)

// Plan is all that a run needs.
type Plan struct {
	Pipeline *pipeline.Pipeline
	// System is the value of pipeline().
	System map[string]any
	// Earlier holds the activity runs that a rerun may build on.
	Earlier []ActivityRun

	Host     Host
	Now      func() time.Time
	Sleep    func(context.Context, time.Duration) error
	Client   *http.Client
	Identity func(audience string) (token string, err error)
}

// Host is the factory in which a run takes place.
type Host interface {
	// Begin records the start of an activity run. It fails if the run has been cancelled.
	Begin(ActivityRun) (Attempt, error)
}

// Attempt is an activity run that has begun.
type Attempt interface {
	// Work stands in for what the activity would do outside the factory.
	Work(ctx context.Context, deadline time.Time) (output any, err error)
	// StartChild starts another pipeline, as a rerun if rerunOf names a run.
	StartChild(pipeline string, parameters map[string]any, rerunOf string) (id string, err error)
	// AwaitChild returns the child's return value, or its failure.
	AwaitChild(ctx context.Context) (returned map[string]any, err error)
	End(ActivityRun)
}

// ActivityRun is one attempt at an activity.
type ActivityRun struct {
	ID, Name, Type             string
	Status, ErrorCode, Message string
	// Iteration counts the passes of the loop around it, from 0.
	Iteration int
	// ChildID is the run that an Execute Pipeline activity started.
	ChildID string
	// Input and Output are JSON values, to be read and not changed.
	Input, Output             any
	SecureInput, SecureOutput bool
	Start, End                time.Time
}

// Error is why an activity or a run failed.
type Error struct {
	Code, Message string
	// Activity is where the failure of a run or a container began.
	Activity string
}

func (f *Error) Error() string { return f.Message }

// ErrTimedOut is the failure of an activity that outlasts its timeout.
var ErrTimedOut = &Error{Code: "ActionTimedOut", Message: "The activity timed out."}

// asFailure takes any other error for a fault in the definition.
func asFailure(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok || err == nil {
		return failure
	}
	return &Error{Code: "InvalidTemplate", Message: err.Error()}
}

// Result is how a run ended. It means nothing if the run was cancelled.
type Result struct {
	Failure  *Error
	Returned map[string]any
}

// run is the state that all of a run's activities share.
type run struct {
	Plan

	mu        sync.Mutex
	variables map[string]any
	returned  map[string]any
}

// Execute carries out a plan. Ending ctx cancels the run.
func Execute(ctx context.Context, plan Plan) Result {
	r := &run{Plan: plan, variables: map[string]any{}, returned: map[string]any{}}
	for name, declaration := range plan.Pipeline.Variables {
		r.variables[name] = declaration.Initial()
	}
	failure := (&scope{run: r, results: map[string]any{}}).executeAll(ctx, plan.Pipeline.Activities)
	if failure != nil {
		failure.Message = fmt.Sprintf("Operation on target %s failed: %s", failure.Activity, failure.Message)
	}
	return Result{Failure: failure, Returned: r.returned}
}
