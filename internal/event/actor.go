package event

import (
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Actor is whoever asked for a change.
type Actor struct {
	Name string `json:"name"`
	// Region, if set, is the only region that the actor may speak for.
	Region string `json:"region,omitzero"`
}

// System is the actor of changes that nobody asked for, such as an expiry.
var System = Actor{Name: "signalbox"}

// SpeaksFor checks that the actor may act for region. An empty one is anybody's.
func (a Actor) SpeaksFor(region string) error {
	if a.Region == "" || region == "" || names.SameRegion(a.Region, region) {
		return nil
	}
	return fault.New(fault.Forbidden, "wrong_region", "caller %s is bound to region %s and cannot act for %s",
		names.Quote(a.Name), names.Quote(a.Region), names.Quote(region))
}
