package orchestration

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
)

// tick is a place in the one order of everything that happens: changes, the
// starts of runs, and operators' requests. A run covers the changes before its tick.
type tick int64

// never is the oldest pending change of something that has none.
const never tick = math.MaxInt64

// moment is a tick with the store's time.
type moment struct {
	Tick tick      `json:"tick"`
	At   time.Time `json:"at"`
}

// head is what is stored about all datasets together.
type head struct {
	Tick tick `json:"tick"`
	regime
	ModeBy string `json:"modeBy,omitzero"`
	// Former holds the fingerprints of earlier configurations, newest last.
	Former []string `json:"former,omitempty"`
	// ChallengedAt is when an instance with one of them asked whether the present one is still served.
	ChallengedAt time.Time `json:"challengedAt,omitzero"`
}

// regime is the part of the head that every dataset's state depends on.
type regime struct {
	Automatic bool `json:"automatic,omitzero"`
	// Switched is the last change of mode. Failures from before it are forgotten.
	Switched moment `json:"switched,omitzero"`
	// Outdated is the tick before which no run counts.
	Outdated tick `json:"outdated,omitzero"`
	// Adopting is set until each dataset's record says that it was taken as fresh.
	Adopting tick `json:"adopting,omitzero"`
	AdoptAll bool `json:"adoptAll,omitzero"`
	// Configuration is the fingerprint of the one that is in charge, since Configured.
	Configuration string `json:"configuration,omitzero"`
	Configured    moment `json:"configured,omitzero"`
}

// entry is a dataset's record or a run that has not ended. Entries are shared,
// so a change replaces them and never edits them.
type entry struct {
	Dataset *record `json:"dataset,omitzero"`
	Run     *Run    `json:"run,omitzero"`
}

// mixed is the definition of a dataset to which two different ones may have written. No job has it.
const mixed = "mixed"

// record is what is stored about one dataset.
type record struct {
	Name string `json:"name"`
	// Changes counts its versions. Reported is the last one's text, if it was given one.
	Changes  int64  `json:"changes,omitzero"`
	Reported string `json:"reported,omitzero"`
	Changed  moment `json:"changed,omitzero"`
	// Marks, oldest first, has one for each change that is the first which some reader has not consumed.
	Marks []mark `json:"marks,omitempty"`

	// Built has the tick at which its last good run started, and the time of its last update.
	Built moment `json:"built,omitzero"`
	// Definition is the fingerprint of that run's job, or mixed. It is empty if there never was one.
	Definition string `json:"definition,omitzero"`
	// LastStart and LastEnd are of its last run that succeeded or failed.
	LastStart time.Time `json:"lastStart,omitzero"`
	LastEnd   time.Time `json:"lastEnd,omitzero"`

	// Asked is an operator's request to refresh it; AskedDeep, with all that descends from it.
	Asked     tick   `json:"asked,omitzero"`
	AskedDeep tick   `json:"askedDeep,omitzero"`
	Scheduled moment `json:"scheduled,omitzero"`
	// Overtaken is when a source that has the same job was rebuilt elsewhere.
	Overtaken tick `json:"overtaken,omitzero"`

	Pause   *Pause   `json:"pause,omitzero"`
	Failure *failure `json:"failure,omitzero"`
	Rebuff  *rebuff  `json:"rebuff,omitzero"`
	// Late is set from the alert that it has missed its freshness until its next update.
	Late bool `json:"late,omitzero"`
}

// mark describes the change that came next after the one at After.
type mark struct {
	After tick `json:"after"`
	// Origin is the oldest change from outside that led to it.
	Origin tick      `json:"origin"`
	At     time.Time `json:"at"`
}

func (r *record) version() string {
	if r.Reported != "" {
		return r.Reported
	}
	return "#" + strconv.FormatInt(r.Changes, 10)
}

// markAfter returns the index of the mark for a reader that has consumed up to position.
func (r *record) markAfter(position tick) int {
	later := slices.IndexFunc(r.Marks, func(m mark) bool { return m.After > position })
	if later < 0 {
		later = len(r.Marks)
	}
	return max(later-1, 0)
}

// Pause says who stopped a dataset from being refreshed.
type Pause struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

// failure is a job's failed attempts since it last succeeded.
type failure struct {
	// Tick, Definition, RunID and Message are the last attempt's.
	Tick       tick   `json:"tick"`
	Definition string `json:"definition"`
	RunID      string `json:"runId"`
	Message    string `json:"message"`
	// Attempts counts those of this round. RetryAt is zero once it has given up.
	Attempts int       `json:"attempts"`
	RetryAt  time.Time `json:"retryAt,omitzero"`
	// Rounds counts those that have ended in the day from RoundsSince.
	Rounds      int       `json:"rounds,omitzero"`
	RoundsSince time.Time `json:"roundsSince,omitzero"`
	Alerted     bool      `json:"alerted,omitzero"`
}

func (f *failure) gaveUp() bool { return f != nil && f.RetryAt.IsZero() }

// rebuff delays the next run after one that did no work through no fault of its own.
type rebuff struct {
	Tick  tick      `json:"tick"`
	Until time.Time `json:"until"`
	Times int       `json:"times"`
	Why   string    `json:"why"`
	// Since is when the first of these was.
	Since   time.Time `json:"since"`
	Alerted bool      `json:"alerted,omitzero"`
}

// Run is one run of a job. It is stored before its engine hears of it.
type Run struct {
	ID       string   `json:"id"`
	Datasets []string `json:"datasets"`
	Job      string   `json:"job"`
	// Engine is an [engine.Profile.ID], and EngineRun its own id for the run once it has accepted it.
	Engine    string `json:"engine"`
	EngineRun string `json:"engineRun,omitzero"`
	Group     string `json:"group,omitzero"`
	Region    string `json:"region,omitzero"`
	Epoch     int64  `json:"epoch,omitzero"`
	// Foreign means that someone else started it.
	Foreign bool   `json:"foreign,omitzero"`
	Attempt int    `json:"attempt"`
	Cause   string `json:"cause"`

	Start moment `json:"start"`
	// Origin is the oldest change from outside that it is the first to cover.
	Origin     tick              `json:"origin"`
	Definition string            `json:"definition"`
	Parameters engine.Parameters `json:"parameters,omitempty"`
	// Inputs is nil if it would have been too large. Start then still says what the run covers.
	Inputs map[string]string `json:"inputs,omitzero"`
	// Without lists optional sources that were stuck.
	Without        []string `json:"without,omitempty"`
	TimeoutSeconds int64    `json:"timeoutSeconds,omitzero"`
	RerunSafe      bool     `json:"rerunSafe,omitzero"`
	// BackoffSeconds is the wait that follows if it fails. The last attempt has none.
	BackoffSeconds int64 `json:"backoffSeconds,omitzero"`

	// Sends counts the times that an instance has undertaken to send it. No other
	// sends or cancels it before NextAt.
	Sends      int       `json:"sends,omitzero"`
	NextAt     time.Time `json:"nextAt,omitzero"`
	AcceptedAt time.Time `json:"acceptedAt,omitzero"`
	// News is the engine's last word on it.
	News string `json:"news,omitzero"`
	// TimedOut and Voided each mean that it is to be cancelled.
	TimedOut bool `json:"timedOut,omitzero"`
	Voided   bool `json:"voided,omitzero"`
	// Doubt says why its outcome is unknown. Nothing else runs for its datasets meanwhile.
	Doubt string `json:"doubt,omitzero"`
	// Resend means that sending it again may yet end the doubt.
	Resend      bool `json:"resend,omitzero"`
	AlertedSlow bool `json:"alertedSlow,omitzero"`
}

// isSuspect is true of a run that may well be dead.
func (r *Run) isSuspect() bool { return r.Doubt != "" || r.AlertedSlow }

func (r *Run) accepted() bool { return !r.AcceptedAt.IsZero() }
