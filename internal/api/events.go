package api

import (
	"compress/gzip"
	"context"
	"net/http"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/inbound"
)

// maxEventBytes has room for Event Grid's largest batch, and for a run event with its plans and schemas.
const maxEventBytes = 4 << 20

// EventsReply says what a delivery came to.
type EventsReply struct {
	Events    int      `json:"events"`
	Ignored   int      `json:"ignored"`
	Changed   int      `json:"changed"`
	Unmatched []string `json:"unmatched"`
	// ValidationResponse answers Event Grid's own handshake.
	ValidationResponse *string `json:"validationResponse"`
}

// events is an endpoint whose body is in another system's format.
type events struct {
	*server
	parse func(*inbound.Router, []byte) (inbound.Delivery, error)
}

func (e events) respond(ctx context.Context, c call) (any, error) {
	if strings.EqualFold(c.request.Header.Get("Content-Encoding"), "gzip") {
		inflated, err := gzip.NewReader(c.request.Body)
		if err != nil {
			return nil, fault.Invalidf("the body is not gzip: %v", err)
		}
		c.request.Body = inflated
	}
	body, err := readBody(c.request, maxEventBytes)
	if err != nil {
		return nil, err
	}
	delivery, err := e.parse(e.Events, body)
	if err != nil {
		return nil, err
	}
	receipts, err := e.Datasets.Changed(ctx, c.by, delivery.Changes...)
	reply := EventsReply{Events: delivery.Events, Ignored: delivery.Ignored, Unmatched: delivery.Unmatched, ValidationResponse: orNull(delivery.ValidationCode)}
	for _, receipt := range receipts {
		if receipt.Changed {
			reply.Changed++
		}
	}
	return reply, err
}

// consent answers the handshake of CloudEvents. It lets nothing in: each delivery needs credentials of its own.
type consent struct {
	Origin string `json:"origin"`
}

func (s *server) consent(_ context.Context, c call, _ struct{}) (consent, error) {
	return consent{Origin: c.request.Header.Get("WebHook-Request-Origin")}, nil
}

func (c consent) announce(header http.Header) int {
	header.Set("Allow", http.MethodPost)
	header.Set("WebHook-Allowed-Origin", c.Origin)
	header.Set("WebHook-Allowed-Rate", "*")
	return http.StatusOK
}
