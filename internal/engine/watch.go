package engine

// Watch is what a grant or an admission remembers of the run that it follows.
// The zero value follows none.
type Watch struct {
	// Engine is the engine's [Profile.ID].
	Engine string `json:"engine"`
	// Seen is set once the engine has known the run. From then on no lease applies.
	Seen bool `json:"seen,omitzero"`
	// Lost is set while the engine denies a run that it once knew.
	Lost bool `json:"lost,omitzero"`
}

// Follows reports whether there is a run to follow.
func (w Watch) Follows() bool { return w.Engine != "" }

// Verdict is what a status means for something that follows the run.
type Verdict int

// The verdicts.
const (
	Unchanged Verdict = iota
	// Noted means that only the watch has changed.
	Noted
	// Vanished means that it stays, since the run may live, and a person should look.
	Vanished
	// Lapsed means that the engine never knew the run, and the lease has ended.
	Lapsed
	Finished
)

// Judge brings the watch up to date with a status.
func (w *Watch) Judge(status Status, leaseEnded bool) Verdict {
	switch {
	case status.Ended():
		return Finished
	case status.State == Alive && (!w.Seen || w.Lost):
		w.Seen, w.Lost = true, false
		return Noted
	case status.State != Unheard, w.Lost:
		return Unchanged
	case w.Seen:
		w.Lost = true
		return Vanished
	case leaseEnded:
		return Lapsed
	}
	return Unchanged
}
