package api

import (
	"context"
	"time"
)

// HealthReply says that the store answers, and what time it has.
type HealthReply struct {
	Status string    `json:"status"`
	Time   time.Time `json:"time"`
}

func (s *server) health(ctx context.Context, _ call, _ struct{}) (HealthReply, error) {
	now, err := s.DB.Now(ctx)
	return HealthReply{Status: "ok", Time: now.Earliest}, err
}
