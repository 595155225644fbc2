package enginetest

import (
	"cmp"
	"net/http"
	"strconv"
	"testing"

	"github.com/signalbox-hq/signalbox/internal/engine"
)

// Spark is a workspace with one pool, called small, whose batches are numbered from 0.
type Spark struct {
	*Service
	Spec engine.Spec
}

// ServeSpark starts a stand-in that lasts as long as the test.
func ServeSpark(tb testing.TB) *Spark {
	const batches = "/livyApi/versions/2019-11-01-preview/sparkPools/small/batches"
	s := &Spark{Service: serve(tb)}
	s.Spec = engine.Spec{Type: engine.Spark, URL: s.URL, Pool: "small", Auth: engine.NoAuth}
	s.handle("POST "+batches, s.submit)
	s.handle("GET "+batches, s.list)
	s.handle(batches+"/{id}", func(r *http.Request) (int, any) {
		id, err := strconv.Atoi(r.PathValue("id"))
		if err != nil || id >= len(s.runs) {
			return http.StatusNotFound, nil
		}
		if r.Method == http.MethodDelete {
			s.runs[id].State, s.runs[id].Result = "killed", "Cancelled"
		}
		return http.StatusOK, s.show(r, id)
	})
	return s
}

func (s *Spark) submit(r *http.Request) (int, any) {
	var body object
	text, _ := read(r, &body)
	name, _ := body["name"].(string)
	file, _ := body["file"].(string)
	if name == "" || file == "" {
		return http.StatusBadRequest, object{"message": "name and file are required"}
	}
	s.runs = append(s.runs, Run{Job: file, Key: name, Body: text, State: "not_started"})
	return http.StatusOK, s.show(r, len(s.runs)-1)
}

func (s *Spark) list(r *http.Request) (int, any) {
	from, _ := strconv.Atoi(r.FormValue("from"))
	size, _ := strconv.Atoi(cmp.Or(r.FormValue("size"), "20"))
	if size > 20 {
		return http.StatusBadRequest, nil
	}
	all := make([]object, len(s.runs))
	for id := range all {
		all[id] = s.show(r, id)
	}
	page := pageOf(all, from, size)
	return http.StatusOK, object{"from": from, "total": len(page), "sessions": page}
}

// show gives only Livy's own fields unless details are asked for.
func (s *Spark) show(r *http.Request, id int) object {
	run := s.runs[id]
	batch := object{"id": id, "state": run.State, "appId": nil}
	if r.FormValue("detailed") == "true" {
		batch["name"], batch["result"], batch["errorInfo"] = run.Key, cmp.Or(run.Result, "Uncertain"), []object{{"message": run.Error}}
	}
	return batch
}
