package execution

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/expression"
	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

const (
	day              = 24 * time.Hour
	defaultTimeout   = 12 * time.Hour
	minRetryInterval = 30 * time.Second
)

type policy struct {
	retries           int
	interval, timeout time.Duration
}

func (s *scope) policyOf(a *pipeline.Activity) (policy, error) {
	evaluated, err := expression.Evaluate(map[string]any{"retry": a.Policy.Retry, "timeout": a.Policy.Timeout}, s)
	if err != nil {
		return policy{}, err
	}
	given, err := expression.Recast[struct {
		Retry   int      `json:"retry"`
		Timeout timespan `json:"timeout"`
	}](evaluated)
	interval := max(time.Duration(a.Policy.RetryInterval)*time.Second, minRetryInterval)
	return policy{retries: given.Retry, interval: interval, timeout: given.Timeout.or(defaultTimeout)}, err
}

// timespan is a duration as .NET writes it: [d.]hh:mm:ss.
type timespan struct{ duration time.Duration }

var timespanPattern = regexp.MustCompile(`^(?:(\d{1,4})\.)?(\d\d?):([0-5]\d):([0-5]\d)$`)

func (t *timespan) UnmarshalText(text []byte) error {
	parts := timespanPattern.FindStringSubmatch(string(text))
	if parts == nil {
		return fmt.Errorf("'%s' is not of the form d.hh:mm:ss", text)
	}
	t.duration = 0
	for i, unit := range []time.Duration{day, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.Atoi(parts[i+1]) // digits, or nothing for no days
		t.duration += time.Duration(count) * unit
	}
	return nil
}

func (t timespan) or(fallback time.Duration) time.Duration { return cmp.Or(t.duration, fallback) }
