package enginetest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/signalbox-hq/signalbox/internal/engine"
)

// Databricks is a workspace with a job called load, whose id is 1, and two that are called twin.
type Databricks struct {
	*Service
	Spec engine.Spec
}

var databricksJobs = []string{1: "load", 2: "twin", 3: "twin"}

// Run ids need all 64 bits. Each run has one task, with an id of its own.
const firstRunID, firstTaskID = 1<<60 + 1, 1 << 61

// ServeDatabricks starts a stand-in that lasts as long as the test.
func ServeDatabricks(tb testing.TB) *Databricks {
	d := &Databricks{Service: serve(tb)}
	d.Spec = engine.Spec{Type: engine.Databricks, URL: d.URL, TokenEnv: "SECRET"}
	for pattern, answer := range map[string]func(*http.Request) (int, any){
		"GET %s/list": d.list, "POST %s/run-now": d.runNow,
		"GET %s/runs/get": d.get, "GET %s/runs/get-output": d.output, "POST %s/runs/cancel": d.cancel,
	} {
		d.handle(fmt.Sprintf(pattern, "/api/2.1/jobs"), func(r *http.Request) (int, any) {
			if r.Header.Get("Authorization") != "Bearer "+Secret {
				return http.StatusForbidden, object{"error_code": 403, "message": "Invalid access token."}
			}
			return answer(r)
		})
	}
	return d
}

func invalid(format string, args ...any) (int, any) {
	return http.StatusBadRequest, object{"error_code": "INVALID_PARAMETER_VALUE", "message": fmt.Sprintf(format, args...)}
}

func (*Databricks) list(r *http.Request) (int, any) {
	var jobs []object
	for id, name := range databricksJobs {
		if name != "" && (r.FormValue("name") == "" || strings.EqualFold(name, r.FormValue("name"))) {
			jobs = append(jobs, object{"job_id": id})
		}
	}
	if jobs == nil {
		return http.StatusOK, object{"has_more": false}
	}
	return http.StatusOK, object{"jobs": jobs, "has_more": false}
}

func (d *Databricks) runNow(r *http.Request) (int, any) {
	var body struct {
		JobID      int               `json:"job_id"`
		Token      string            `json:"idempotency_token"`
		Parameters map[string]string `json:"job_parameters"`
	}
	text, ok := read(r, &body)
	if !ok || len(body.Token) > 64 {
		return invalid("The request is malformed.")
	}
	if body.JobID < 1 || body.JobID >= len(databricksJobs) {
		return invalid("Job %d does not exist.", body.JobID)
	}
	i := slices.IndexFunc(d.runs, func(run Run) bool { return body.Token != "" && run.Key == body.Token })
	if i < 0 {
		i, d.runs = len(d.runs), append(d.runs, Run{Job: databricksJobs[body.JobID], Key: body.Token, Body: text, State: "PENDING"})
	}
	return http.StatusOK, object{"run_id": firstRunID + i}
}

func (d *Databricks) get(r *http.Request) (int, any) {
	id, _ := strconv.Atoi(r.FormValue("run_id"))
	i := id - firstRunID
	if i < 0 || i >= len(d.runs) {
		return invalid("Run %d does not exist.", id)
	}
	state := object{"life_cycle_state": d.runs[i].State, "result_state": d.runs[i].Result, "state_message": "See the run's output."}
	return http.StatusOK, object{"run_id": id, "state": state, "tasks": []object{{"run_id": firstTaskID + i, "task_key": "work", "state": state}}}
}

func (d *Databricks) output(r *http.Request) (int, any) {
	id, _ := strconv.Atoi(r.FormValue("run_id"))
	if id < firstTaskID {
		return invalid("Only a task has an output.")
	}
	return http.StatusOK, object{"error": d.runs[id-firstTaskID].Error}
}

func (d *Databricks) cancel(r *http.Request) (int, any) {
	var body map[string]int
	if _, ok := read(r, &body); !ok {
		return invalid("The request is malformed.")
	}
	run := &d.runs[body["run_id"]-firstRunID]
	run.State, run.Result = "TERMINATED", "CANCELED"
	return http.StatusOK, object{}
}
