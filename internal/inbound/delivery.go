package inbound

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/signalbox-hq/signalbox/internal/names"
)

const maxUnmatched = 10

// Change is news that a dataset has new content.
type Change struct {
	// ID is the same each time one change is reported. Version is empty unless
	// the event states one. Neither has more than 200 characters.
	Dataset, ID, Version string
	// Started is when the run that made the change began, or zero if that is not known.
	Started time.Time
	// Observed means that it comes from an event, which may be late, and may be of
	// a job that Signalbox ran itself. At is when that happened, if it says.
	Observed bool
	At       time.Time
}

// Delivery is what one request's body comes to.
type Delivery struct {
	// Changes are in the order of their events, without repeats.
	Changes []Change
	// Events counts all in the body; Ignored, those that name no change to any dataset.
	Events, Ignored int
	// Unmatched lists up to ten blobs or outputs that changed but belong to no dataset.
	Unmatched []string
	// ValidationCode is set by Event Grid's handshake, whose reply must echo it.
	ValidationCode string
}

type changeKey struct{ dataset, id string }

// tally builds a [Delivery].
type tally struct {
	Delivery
	seen map[changeKey]bool
	// at is the time of the event that is being read.
	at time.Time
}

func newTally() *tally { return &tally{seen: map[changeKey]bool{}} }

func (t *tally) add(c Change) {
	if key := (changeKey{c.Dataset, c.ID}); !t.seen[key] {
		t.seen[key], c.Observed, c.At = true, true, t.at
		t.Changes = append(t.Changes, c)
	}
}

func (t *tally) miss(name string) {
	if len(t.Unmatched) == maxUnmatched {
		return
	}
	if utf8.RuneCountInString(name) > names.MaxText {
		name = string([]rune(name)[:names.MaxText-1]) + "…"
	}
	if !slices.Contains(t.Unmatched, name) {
		t.Unmatched = append(t.Unmatched, name)
	}
}

// digest names parts of any length. Stored IDs derive from it, so it must never change.
func digest(kind string, parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return kind + ":" + hex.EncodeToString(hash.Sum(nil)[:16])
}
