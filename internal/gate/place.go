package gate

import (
	"cmp"

	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/event"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/witness"
)

// place works out which region a request speaks for, and which engine runs its
// owner. Either can be told by the other.
func (s *Service) place(by event.Actor, req Request) (region string, runsIn *engine.Entry, err error) {
	switch {
	case req.Group == "" && req.Lock == "":
		return "", nil, fault.Invalidf("send group with region or factory, or lock, or both")
	case req.Group == "" && req.Region != "":
		return "", nil, fault.Invalidf("region means nothing without group")
	case req.Group == "" && req.Choice == engine.Choice{}:
		return "", nil, nil
	case req.Group == "":
		runsIn, err = s.engines.Choose(req.Choice)
		return "", runsIn, err
	}
	regions, err := s.witness.Regions(req.Group)
	if err != nil {
		return "", nil, err
	}
	if req.Region == "" && req.Choice != (engine.Choice{}) {
		region, runsIn, err = s.placeByEngine(req, regions)
	} else {
		req.Region = cmp.Or(req.Region, by.Region)
		region, runsIn, err = s.placeByRegion(req, regions)
	}
	return region, runsIn, fault.First(err, by.SpeaksFor(region))
}

func (s *Service) placeByEngine(req Request, regions []witness.RegionConfig) (string, *engine.Entry, error) {
	var factories []string
	var fitting []witness.RegionConfig
	for _, region := range regions {
		if e := s.engineOf(region); e != nil && req.Fits(e) {
			fitting = append(fitting, region)
		} else if e != nil && e.Factory != nil {
			factories = append(factories, e.AzureName)
		}
	}
	if len(fitting) == 1 {
		return fitting[0].Name, s.engineOf(fitting[0]), nil
	} else if len(fitting) > 1 {
		return "", nil, fault.Invalidf("in group %s a factory and a workspace are both called %s; send region too", names.Quote(req.Group), names.Quote(req.Factory))
	}
	if req.Factory == "" {
		_, err := s.engines.Choose(req.Choice)
		return "", nil, fault.First(err, fault.New(fault.Invalid, "unknown_engine", "no region of group %s has engine %s", names.Quote(req.Group), names.Quote(req.Engine)))
	}
	return "", nil, fault.New(fault.Invalid, "unknown_factory", "no region of group %s has an engine that is factory %s; %s",
		names.Quote(req.Group), names.Quote(req.Factory), names.Hint(req.Factory, factories))
}

func (s *Service) placeByRegion(req Request, regions []witness.RegionConfig) (string, *engine.Entry, error) {
	name, err := s.witness.Region(req.Group, req.Region)
	if err != nil {
		return "", nil, err
	}
	for _, region := range regions {
		switch e := s.engineOf(region); {
		case e == nil:
		case region.Name == name && req.Fits(e):
			return name, e, nil
		// A standby that was deployed with the primary's region must not run as the primary.
		case region.Name == name, req.Choice != engine.Choice{} && req.Fits(e):
			return "", nil, fault.New(fault.Invalid, "wrong_factory", "the call names region %s and %s, but in group %s region %s is factory %s (engine %s)",
				name, names.Quote(cmp.Or(req.Factory, req.Engine)), names.Quote(req.Group), region.Name, names.Quote(e.AzureName), names.Quote(e.Name))
		}
	}
	runsIn, err := s.engines.Choose(req.Choice)
	if req.Engine == "" && runsIn == nil {
		return name, nil, nil // the group does without engines, so its grants are leases
	}
	return name, runsIn, err
}

func (s *Service) engineOf(region witness.RegionConfig) *engine.Entry {
	return s.engines.Named(region.Engine)
}
