package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Profile is an engine's names, and how it is reached.
type Profile struct {
	// Name is the configuration's, and AzureName the factory's or workspace's own.
	// Other engines have no AzureName.
	Name, AzureName string
	// ID is what records store. Azure's names are unique and never change, so a
	// grant outlives the renaming of its factory's engine. Other engines go by Name.
	ID string
	Spec
}

// Title names the engine in a sentence.
func (p Profile) Title() string {
	switch p.Type {
	case DataFactory:
		return "factory " + names.Quote(p.AzureName)
	case Synapse:
		return "workspace " + names.Quote(p.AzureName)
	default:
		return "engine " + names.Quote(p.Name)
	}
}

// Entry is a configured engine.
type Entry struct {
	Profile
	Client Engine
	// Factory is Client again, or nil if the engine is not a factory or a workspace.
	Factory Factory
	// Hook calls the start hook. It is nil if there is none.
	Hook func(context.Context) error
}

// Wake calls the engine's start hook, and reports whether it has one.
func (e *Entry) Wake(ctx context.Context) (hooked bool, err error) {
	if e.Hook == nil {
		return false, nil
	}
	return true, e.Hook(ctx)
}

// Set is the configured engines in order of name.
type Set []*Entry

// NewSet opens each engine of a configuration that has been validated.
func NewSet(config Config, open func(Profile) Engine) (set Set) {
	for _, name := range config.Names() {
		spec := config[name]
		profile := Profile{Name: name, AzureName: spec.azureName(name), ID: spec.id(name), Spec: spec}
		entry := &Entry{Profile: profile, Client: open(profile)}
		entry.Factory, _ = entry.Client.(Factory)
		set = append(set, entry)
	}
	return set
}

// Choice is how a caller names an engine: by either of its names, or by both.
type Choice struct {
	Engine  string `json:"engine,omitzero"`
	Factory string `json:"factory,omitzero"`
}

// Fits reports whether e has each of the names that were given.
func (c Choice) Fits(e *Entry) bool {
	return (c.Engine == "" || names.Same(c.Engine, e.Name)) && (c.Factory == "" || e.IsFactory() && names.Same(c.Factory, e.AzureName))
}

// Choose returns the engine that a caller means.
func (s Set) Choose(c Choice) (*Entry, error) {
	if c == (Choice{}) {
		return nil, fault.Invalidf("send factory or engine")
	}
	var engines, factories []string
	var matches Set
	for _, e := range s {
		engines = append(engines, e.Name)
		if e.IsFactory() {
			factories = append(factories, e.AzureName)
		}
		if c.Fits(e) {
			matches = append(matches, e)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, fault.Invalidf("a factory and a workspace are both called %s; send engine too", names.Quote(c.Factory))
	case c.Engine != "" && s.Named(c.Engine) == nil:
		return nil, fault.New(fault.Invalid, "unknown_engine", "there is no engine %s; %s", names.Quote(c.Engine), names.Hint(c.Engine, engines))
	case c.Engine != "":
		return nil, fault.Invalidf("engine %s is not factory %s", names.Quote(c.Engine), names.Quote(c.Factory))
	}
	return nil, fault.New(fault.Invalid, "unknown_factory", "no engine in the configuration is factory %s; %s", names.Quote(c.Factory), names.Hint(c.Factory, factories))
}

// ByID returns nil for an engine that is no longer configured.
func (s Set) ByID(id string) *Entry {
	return s.find(func(e *Entry) bool { return e.ID == id })
}

// Named returns nil if no engine has the name.
func (s Set) Named(name string) *Entry {
	return s.find(func(e *Entry) bool { return names.Same(e.Name, name) })
}

func (s Set) find(matches func(*Entry) bool) *Entry {
	if i := slices.IndexFunc(s, matches); i >= 0 {
		return s[i]
	}
	return nil
}

// NameOf returns an engine's configured name, or its id if it has none.
func (s Set) NameOf(id string) string {
	if e := s.ByID(id); e != nil {
		return e.Name
	}
	return id
}

// Status asks each engine, at the same time, about its runs.
func (s Set) Status(ctx context.Context, runs []Ref) map[Ref]Status {
	byEngine := map[string][]string{}
	for _, run := range runs {
		byEngine[run.Engine] = append(byEngine[run.Engine], run.RunID)
	}
	statuses := make(map[Ref]Status, len(runs))
	var mu sync.Mutex
	var wg sync.WaitGroup
	for id, runIDs := range byEngine {
		wg.Go(func() {
			found := s.statusIn(ctx, id, runIDs)
			mu.Lock()
			defer mu.Unlock()
			for runID, status := range found {
				statuses[Ref{id, runID}] = status
			}
		})
	}
	wg.Wait()
	return statuses
}

func (s Set) statusIn(ctx context.Context, id string, runIDs []string) map[string]Status {
	slices.Sort(runIDs)
	if e := s.ByID(id); e != nil {
		return e.Client.Status(ctx, slices.Compact(runIDs))
	}
	statuses := map[string]Status{}
	for _, runID := range runIDs {
		statuses[runID] = Unchecked(Retired(id))
	}
	return statuses
}

// Retired is the error for an engine that records still name.
func Retired(id string) error { return Unavailable("%s is no longer in the configuration", id) }

// Unchecked is the status of a run that could not be asked about.
func Unchecked(cause error) Status {
	return Status{State: Unknown, Detail: "could not be checked: " + fault.Public(cause).Message, Cause: cause}
}
