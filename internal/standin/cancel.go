package standin

import (
	"net/http"
	"time"
)

// Cancel cancels a run that has not ended. Its children go on unless recursive is set.
func (f *Factory) Cancel(id string, recursive bool) error {
	now := f.lock()
	defer f.mu.Unlock()
	r, err := f.find(id)
	if err != nil {
		return err
	}
	return f.cancel(r, recursive, now)
}

func (f *Factory) cancel(r *record, recursive bool, now time.Time) error {
	if run := r.current(); run.Ended() {
		return refuse(http.StatusBadRequest, "PipelineRunNotRunning", "pipeline run %s has already ended as %s", run.ID, run.Status)
	}
	family := []*record{r}
	if recursive {
		family = f.withDescendants(r)
	}
	for _, member := range family {
		switch run := member.current(); {
		case run.Ended():
		case member.job == nil, run.Status == Queued:
			f.setStatus(member, Cancelled, now)
		default: // its job makes it Cancelled once its activities have stopped
			f.setStatus(member, Canceling, now)
			member.halt()
		}
	}
	return nil
}

func (f *Factory) withDescendants(r *record) []*record {
	children := map[string][]*record{}
	for _, other := range f.runs {
		if other != r { // bare runs can be made to form a cycle
			parent := fold(other.current().ParentID)
			children[parent] = append(children[parent], other)
		}
	}
	family := []*record{r}
	for i := 0; i < len(family); i++ {
		family = append(family, children[fold(family[i].current().ID)]...)
	}
	return family
}
