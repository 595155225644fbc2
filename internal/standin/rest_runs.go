package standin

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// runBody is a run as the API shows it. What is not known yet is null.
type runBody struct {
	ID          string            `json:"runId"`
	GroupID     string            `json:"runGroupId"`
	IsLatest    bool              `json:"isLatest"`
	Pipeline    string            `json:"pipelineName"`
	Parameters  map[string]string `json:"parameters"`
	Dimensions  map[string]string `json:"runDimensions"`
	InvokedBy   invoker           `json:"invokedBy"`
	Status      string            `json:"status"`
	Message     string            `json:"message"`
	Start       time.Time         `json:"runStart"`
	End         *time.Time        `json:"runEnd"`
	Duration    *int32            `json:"durationInMs"`
	LastUpdated time.Time         `json:"lastUpdated"`
}

type invoker struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Type     string `json:"invokedByType"`
	Pipeline string `json:"pipelineName,omitzero"`
	RunID    string `json:"pipelineRunId,omitzero"`
}

func (b runBody) id() string         { return b.ID }
func (b runBody) updated() time.Time { return b.LastUpdated }

var runTable = table[runBody]{
	"PipelineName": textColumn(true, func(b runBody) string { return b.Pipeline }),
	"Status":       textColumn(true, func(b runBody) string { return b.Status }),
	"RunGroupId":   textColumn(false, func(b runBody) string { return b.GroupID }),
	"LatestOnly":   textColumn(false, func(b runBody) string { return strconv.FormatBool(b.IsLatest) }),
	"RunStart":     timeColumn(func(b runBody) time.Time { return b.Start }),
	"RunEnd":       timeColumn(func(b runBody) time.Time { return *cmp.Or(b.End, new(time.Time)) }),
}

func (f *Factory) showRun(run Run) runBody {
	body := runBody{
		ID: run.ID, GroupID: run.GroupID, IsLatest: !run.Superseded, Pipeline: run.Pipeline,
		Parameters: run.Parameters, InvokedBy: f.invokerOf(run), Status: run.Status, Message: run.Message,
		Start: run.Start.UTC(), LastUpdated: run.LastUpdated.UTC(),
	}
	body.End, body.Duration = showEnd(run.Start, run.End)
	return body
}

func showEnd(start, end time.Time) (at *time.Time, milliseconds *int32) {
	if end.IsZero() {
		return nil, nil
	}
	const longest = 1<<31 - 1 // the API declares 32 bits, which is under 25 days
	return new(end.UTC()), new(int32(min(max(end.Sub(start).Milliseconds(), 0), longest)))
}

func (f *Factory) invokerOf(run Run) invoker {
	id := strings.ReplaceAll(run.ID, "-", "")
	switch {
	case run.ParentID != "":
		by := invoker{ID: id, Name: id, Type: "PipelineActivity", RunID: run.ParentID}
		if parent, err := f.find(run.ParentID); err == nil {
			by.Pipeline = parent.current().Pipeline
		}
		return by
	case run.Trigger != "":
		return invoker{ID: id, Name: run.Trigger, Type: cmp.Or(run.TriggerType, "ScheduleTrigger")}
	case run.Debug:
		return invoker{ID: id, Name: "Sandbox", Type: "Manual"}
	}
	return invoker{ID: id, Name: "Manual", Type: "Manual"}
}

// findListed finds a run that the REST API knows of.
func (f *Factory) findListed(id string) (*record, error) {
	r, err := f.find(id)
	if err == nil && r.current().Debug {
		return nil, unknownRun(id)
	}
	return r, err
}

func (f *Factory) createRun(c call) (reply, error) {
	type created struct {
		ID string `json:"runId"`
	}
	var parameters map[string]any
	err := c.decode(&parameters)
	if err != nil {
		return reply{}, err
	}
	var id string
	if reference := c.URL.Query().Get("referencePipelineRunId"); reference != "" {
		id, err = f.createRerun(c, reference)
	} else {
		id, err = f.start(launch{run: Run{Pipeline: c.param("name")}, parameters: parameters}, c.now)
	}
	if f.opts.Kind == Synapse {
		return reply{status: http.StatusAccepted, body: created{id}}, err
	}
	return ok(created{id}), err
}

func (f *Factory) createRerun(c call, reference string) (string, error) {
	sameGroup, errGroup := c.flag("isRecovery")
	fromFailure, errFailure := c.flag("startFromFailure")
	if err := cmp.Or(errGroup, errFailure); err != nil {
		return "", err
	}
	r, err := f.findListed(reference)
	if err != nil || fold(r.current().Pipeline) != fold(c.param("name")) {
		return "", badRequest("pipeline %s has no run %s", c.param("name"), reference)
	}
	return f.rerun(r, recovery{
		sameGroup:    sameGroup,
		fromFailure:  fromFailure && f.opts.Kind == DataFactory, // Synapse does not know the parameter
		fromActivity: c.URL.Query().Get("startActivityName"),
	}, c.now)
}

func (f *Factory) getRun(c call) (reply, error) {
	r, err := f.findListed(c.param("run"))
	if err != nil {
		return reply{}, err
	}
	if f.newRunDelay > 0 && c.now.Sub(r.current().Start) < f.newRunDelay {
		return reply{}, unknownRun(c.param("run"))
	}
	return ok(f.showRun(r.current())), nil
}

func (f *Factory) cancelRun(c call) (reply, error) {
	recursive, err := c.flag("isRecursive")
	if err != nil {
		return reply{}, err
	}
	r, err := f.findListed(c.param("run"))
	if err != nil {
		return reply{}, err
	}
	return ok(nil), f.cancel(r, recursive, c.now)
}

func (f *Factory) queryRuns(c call) (reply, error) {
	var q query
	if err := c.decode(&q); err != nil {
		return reply{}, err
	}
	// Turning LatestOnly off asks for all runs, not for the superseded ones.
	q.Filters = slices.DeleteFunc(q.Filters, func(by filter) bool {
		return by.Operand == "LatestOnly" && by.Operator == "Equals" && len(by.Values) == 1 && fold(by.Values[0]) == "false"
	})
	var rows []runBody
	for _, r := range f.runs {
		if run, existed := r.lagging(c.now, f.queryLag); existed && !run.Debug {
			rows = append(rows, f.showRun(run))
		}
	}
	found, err := runTable.search(q, rows)
	return ok(found), err
}
