package execution

import (
	"fmt"
	"maps"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/expression"
	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

// scope is the top level of a run, or one pass through a container.
type scope struct {
	*run
	// results holds the value of activity() for each that has ended. run.mu guards it.
	results   map[string]any
	iteration int
	item      *any
	// deadline is that of the Until around the scope, if there is one.
	deadline time.Time
}

// inner returns a scope that sees the results so far and keeps its own to itself.
func (s *scope) inner() *scope {
	s.mu.Lock()
	defer s.mu.Unlock()
	inner := *s
	inner.results = maps.Clone(s.results)
	return &inner
}

// adopt takes on the results that some activities had in a pass, in place of any earlier pass's.
func (s *scope) adopt(pass *scope, activities []*pipeline.Activity) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range activities {
		if result, ran := pass.results[a.Name]; ran {
			s.results[a.Name] = result
		} else {
			delete(s.results, a.Name)
		}
	}
}

func (s *scope) publish(ended ActivityRun) {
	result := map[string]any{"Status": ended.Status, "ActivityRunId": ended.ID}
	switch ended.Status {
	case Succeeded, Skipped:
		result["Status"], result["Output"] = Succeeded, ended.Output
	case Failed, TimedOut:
		result["Error"] = ended.ErrorObject()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results[ended.Name] = result
}

// ErrorObject returns the error as expressions and the REST API show it.
func (a ActivityRun) ErrorObject() map[string]any {
	failureType := ""
	if a.ErrorCode != "" {
		failureType = "UserError"
	}
	return map[string]any{"errorCode": a.ErrorCode, "message": a.Message, "failureType": failureType, "target": a.Name, "details": []any{}}
}

func (s *scope) Now() time.Time { return s.Plan.Now() }

func (s *scope) Read(source expression.Source, name string) (any, error) {
	switch {
	case source == expression.Pipeline:
		return s.System, nil
	case source == expression.Variable:
		return s.read(s.variables, name, "is not declared")
	case source == expression.Activity:
		return s.read(s.results, name, "has not run")
	case source == expression.Item && s.item != nil:
		return *s.item, nil
	}
	return nil, fmt.Errorf("there is no %s here", source)
}

func (s *scope) read(from map[string]any, name, otherwise string) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, value, found := expression.Lookup(from, name); found {
		return value, nil
	}
	return nil, fmt.Errorf("'%s' %s", name, otherwise)
}

// holds evaluates a condition.
func (s *scope) holds(condition any) (bool, error) {
	value, err := expression.Evaluate(condition, s)
	if err != nil {
		return false, err
	}
	return boolean(value)
}

func boolean(condition any) (bool, error) {
	holds, ok := condition.(bool)
	if !ok {
		return false, fmt.Errorf("a condition must be a Boolean, not %s", expression.TypeOf(condition))
	}
	return holds, nil
}
