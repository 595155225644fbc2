package api

import (
	"context"
	"time"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/lock"
)

// CheckpointQuery asks what has been saved under a lock.
type CheckpointQuery struct {
	Lock string `json:"lock"`
	Work string `json:"work,omitzero"`
}

// Checkpoint is what earlier holders of a lock left.
type Checkpoint struct {
	Watermark *string `json:"watermark"`
	Work      string  `json:"work"`
	// Steps is a plain list of names, so that a pipeline can test it with contains().
	Steps      []string          `json:"steps"`
	Values     map[string]string `json:"values"`
	Unfinished []Window          `json:"unfinished"`
}

// Window is work that may be half-written.
type Window struct {
	Work  string    `json:"work"`
	Owner string    `json:"owner"`
	Since time.Time `json:"since"`
	Steps int       `json:"steps"`
}

func (s *server) checkpoint(ctx context.Context, _ call, q CheckpointQuery) (*Checkpoint, error) {
	saved, err := s.Locks.Checkpoint(ctx, q.Lock, q.Work)
	return checkpointOf(saved), err
}

func checkpointOf(saved *lock.Checkpoint) *Checkpoint {
	if saved == nil {
		return nil
	}
	checkpoint := &Checkpoint{
		Watermark: orNull(saved.Watermark), Work: saved.Work, Values: map[string]string{},
		Unfinished: each(saved.Unfinished, func(w lock.Window) Window { return Window(w) }),
	}
	for _, step := range saved.Steps {
		checkpoint.Steps, checkpoint.Values[step.Name] = append(checkpoint.Steps, step.Name), step.Value
	}
	return checkpoint
}

// SaveRequest records progress under a grant.
type SaveRequest struct {
	Proof
	Work      string `json:"work,omitzero"`
	Step      string `json:"step,omitzero"`
	Value     string `json:"value,omitzero"`
	Watermark string `json:"watermark,omitzero"`
	Complete  Bool   `json:"complete,omitzero"`
	engine.Choice
}

// SaveReply says whether the caller still had the lock.
type SaveReply struct {
	Saved bool `json:"saved"`
	Why
}

func (s *server) save(ctx context.Context, c call, req SaveRequest) (SaveReply, error) {
	outcome, err := s.Gate.Save(ctx, c.by, req.Choice, lock.Save{
		Proof: req.proof(), Work: req.Work, Step: req.Step, Value: req.Value, Watermark: req.Watermark, Complete: bool(req.Complete),
	})
	return SaveReply{Saved: outcome.OK(), Why: Why(outcome)}, err
}

// DiscardRequest forgets an unfinished window.
type DiscardRequest struct {
	Lock   string `json:"lock"`
	Work   string `json:"work"`
	Reason string `json:"reason"`
}

// DiscardReply says whether there was such a window.
type DiscardReply struct {
	Discarded bool `json:"discarded"`
}

func (s *server) discard(ctx context.Context, c call, req DiscardRequest) (DiscardReply, error) {
	discarded, err := s.Locks.Discard(ctx, c.by, req.Lock, req.Work, req.Reason)
	return DiscardReply{Discarded: discarded}, err
}
