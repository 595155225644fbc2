// Receiver is the least that a webhook engine needs: it runs each run id once,
// answers at once, and reports the end. Its jobs only take a few seconds.
package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"sync"
	"time"
)

type run struct {
	RunID   string            `json:"runId"`
	Dataset string            `json:"dataset"`
	Inputs  map[string]string `json:"inputs"`
}

func main() {
	var seen sync.Map // a real one keeps these where a restart does not lose them
	http.HandleFunc("POST /run", func(w http.ResponseWriter, r *http.Request) {
		var job run
		if err := json.NewDecoder(r.Body).Decode(&job); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		if _, repeat := seen.LoadOrStore(job.RunID, true); !repeat {
			go build(job)
		}
		w.WriteHeader(http.StatusAccepted)
	})
	server := http.Server{Addr: "127.0.0.1:9000", ReadTimeout: time.Minute}
	log.Fatal(server.ListenAndServe())
}

func build(job run) {
	log.Printf("building %q from %q", job.Dataset, job.Inputs)
	time.Sleep(3 * time.Second)
	for !report(job.RunID, "succeeded") {
		time.Sleep(5 * time.Second)
	}
}

func report(runID, status string) (recorded bool) {
	body, _ := json.Marshal(map[string]string{"runId": runID, "status": status})
	server := cmp.Or(os.Getenv("SIGNALBOX_SERVER"), "http://127.0.0.1:7071")
	reply, err := http.Post(server+"/api/v1/runs/complete", "application/json", bytes.NewReader(body)) //nolint:gosec,noctx // the user's own server
	if err != nil {
		log.Print(err)
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}
