package execution

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/standin/expression"
	"github.com/signalbox-hq/signalbox/internal/standin/pipeline"
)

func (t *task) wait(ctx context.Context) (any, error) {
	const longest = 7 * day
	value, err := pipeline.Declaration{Type: "Integer"}.Convert(t.input["waitTimeInSeconds"])
	seconds, _ := value.(float64)
	if err != nil || seconds < 0 || seconds > longest.Seconds() {
		return nil, fmt.Errorf("waitTimeInSeconds must be a whole number from 0 to %.0f", longest.Seconds())
	}
	return nil, t.Sleep(ctx, time.Duration(seconds)*time.Second)
}

func (t *task) fail(context.Context) (any, error) {
	code, _ := t.input["errorCode"].(string)
	message, _ := t.input["message"].(string)
	if strings.TrimSpace(code) == "" || strings.TrimSpace(message) == "" {
		return nil, errors.New("the message and errorCode of a Fail activity must be strings that are not blank")
	}
	return nil, &Error{Code: code, Message: message}
}

func (t *task) filter(context.Context) (any, error) {
	items, err := t.items()
	if err != nil {
		return nil, err
	}
	kept, test := []any{}, t.inner()
	for _, item := range items {
		test.item = &item
		holds, err := test.holds(t.activity.Settings["condition"])
		if err != nil {
			return nil, err
		}
		if holds {
			kept = append(kept, item)
		}
	}
	return map[string]any{"ItemsCount": float64(len(items)), "FilteredItemsCount": float64(len(kept)), "Value": kept}, nil
}

func (t *task) executePipeline(ctx context.Context) (any, error) {
	given, err := expression.Recast[struct {
		Pipeline struct {
			Name string `json:"referenceName"`
		} `json:"pipeline"`
		Parameters map[string]any `json:"parameters"`
		Wait       bool           `json:"waitOnCompletion"`
	}](t.input)
	if err != nil {
		return nil, err
	}
	id, err := t.StartChild(given.Pipeline.Name, given.Parameters, t.earlier(t.activity).ChildID)
	if err != nil {
		return nil, err
	}
	output := map[string]any{"pipelineName": given.Pipeline.Name, "pipelineRunId": id}
	if !given.Wait {
		return output, nil
	}
	returned, err := t.AwaitChild(ctx)
	if len(returned) > 0 {
		output[returnValue] = returned
	}
	return output, err
}
