package gate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/lock"
)

var tickets = store.Kind[Ticket]{Name: "ticket", Format: 1}

// ticketGrace keeps a ticket past its wait, so that a late poll still gets an answer.
const ticketGrace = time.Hour

// Ticket is a waiting request that can be repeated by a secret alone. Data
// Factory follows a Location header with no body and perhaps no credentials.
type Ticket struct {
	By      event.Actor `json:"by"`
	Request Request     `json:"request"`
}

// Issue stores a ticket for a request that was told to wait, and returns its secret.
func (s *Service) Issue(ctx context.Context, ticket Ticket, waiting lock.Result) (secret string, err error) {
	secret = rand.Text()
	record := tickets.Assume(ticketKey(secret), store.Absent, waiting.Now)
	record.Value = ticket
	tx := s.db.Begin(record.Key)
	record.Save(tx, waiting.Deadline.Add(ticketGrace))
	return secret, tx.Commit(ctx)
}

// Redeem returns the ticket for a secret, with its request turned into a poll.
func (s *Service) Redeem(ctx context.Context, secret string) (Ticket, error) {
	record, err := tickets.Get(ctx, s.db, ticketKey(secret))
	if err == nil && (!record.Exists() || record.Overdue()) {
		err = fault.New(fault.NotFound, "unknown_wait", "there is no such wait, or it ended more than an hour ago")
	}
	record.Value.Request.Poll = true
	return record.Value, err
}

// ticketKey hashes first because a key shows the start of its name.
func ticketKey(secret string) store.Key {
	sum := sha256.Sum256([]byte(secret))
	return tickets.Key(store.HomeOf(hex.EncodeToString(sum[:])))
}
