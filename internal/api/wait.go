package api

import (
	"context"
	"net/http"

	"github.com/signalbox-hq/signalbox/internal/gate"
	"github.com/signalbox-hq/signalbox/lock"
)

// pending is part of a reply that may be "not yet". With a location it is sent as 202.
type pending struct{ location string }

func (p pending) announce(header http.Header) int {
	if p.location == "" {
		return http.StatusOK
	}
	header.Set("Location", p.location)
	header.Set("Retry-After", "2")
	return http.StatusAccepted
}

// park gives a caller that must wait somewhere to ask again.
func (s *server) park(ctx context.Context, ticket gate.Ticket, result lock.Result) (pending, error) {
	if result.Position == 0 {
		return pending{}, nil
	}
	secret, err := s.Gate.Issue(ctx, ticket, result)
	return s.pendingAt(secret, result), err
}

func (s *server) pendingAt(secret string, result lock.Result) pending {
	if result.Position == 0 {
		return pending{}
	}
	return pending{location: s.baseURL + Prefix + "/waits/" + secret}
}

func (s *server) poll(ctx context.Context, c call, _ struct{}) (announcer, error) {
	secret := c.param("ticket")
	ticket, err := s.Gate.Redeem(ctx, secret)
	if err != nil {
		return nil, err
	}
	if ticket.Request.LockOnly {
		reply, result, err := s.askLock(ctx, ticket.By, ticket.Request)
		reply.pending = s.pendingAt(secret, result)
		return reply, err
	}
	reply, result, err := s.ask(ctx, ticket.By, ticket.Request)
	reply.pending = s.pendingAt(secret, result)
	return reply, err
}
