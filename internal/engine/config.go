package engine

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// Type says which system an engine is.
type Type string

// The types.
const (
	DataFactory Type = "datafactory"
	Synapse     Type = "synapse"
	Webhook     Type = "webhook"
)

// Auth says how Signalbox proves itself to an engine.
type Auth string

// The ways. Identity is the default.
const (
	Identity Auth = "identity"
	NoAuth   Auth = "none"
)

// Config holds the engines by name.
type Config map[string]Spec

// Spec describes one engine.
type Spec struct {
	Type Type   `json:"type"`
	URL  string `json:"url"`
	Auth Auth   `json:"auth"`
	// Factory is the Azure name of a workspace whose URL does not show it.
	Factory string `json:"factory"`
	// MaxRuns caps the refreshes that it runs at once.
	MaxRuns int `json:"maxRuns"`
}

// PollEvery is how often to ask about a refresh, or zero if its job reports back by itself.
func (s Spec) PollEvery() time.Duration { return 5 * time.Second }

// IsToldDataset reports whether a job learns which dataset it is run for, so
// that one job can build different ones in different runs.
func (s Spec) IsToldDataset() bool { return s.Type == Webhook }

// CheckJob reports what is wrong with a job, as far as can be told without asking the engine.
func (s Spec) CheckJob(name string, _ Parameters) error {
	return names.Required("the job's name", name)
}

var (
	factoryPath   = regexp.MustCompile(`(?i)/subscriptions/[^/]+/resourceGroups/[^/]+/providers/Microsoft\.DataFactory/factories/([^/]+)/?$`)
	workspaceHost = regexp.MustCompile(`(?i)^([^.]+)\.dev\.azuresynapse\.`)
)

var exampleURLs = map[Type]string{
	DataFactory: "https://management.azure.com/subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.DataFactory/factories/NAME",
	Synapse:     "https://NAME.dev.azuresynapse.net",
}

// Names returns the names of the engines in order.
func (c Config) Names() []string { return slices.Sorted(maps.Keys(c)) }

// NeedsIdentity reports whether any engine is called with an Azure identity.
func (c Config) NeedsIdentity() bool {
	return slices.ContainsFunc(c.Names(), func(name string) bool { return c[name].Auth != NoAuth })
}

// Validate reports the mistakes in c, which is found at path.
func (c Config) Validate(path fault.Path, problems *fault.Problems) {
	names.Distinct(c.Names(), path, problems)
	byID := map[string]string{}
	for _, name := range c.Names() {
		spec, at, before := c[name], path.At(name), len(*problems)
		problems.Check(at, names.Plain("engine", name))
		spec.validate(at, problems)
		if len(*problems) > before {
			continue
		}
		id := spec.id(name)
		if twin, ok := byID[id]; ok {
			problems.Add(at, "engines %s and %s are both %s; keep one, which any number of groups can use",
				names.Quote(twin), names.Quote(name), names.Quote(spec.azureName(name)))
		}
		byID[id] = name
	}
}

func (s Spec) validate(path fault.Path, problems *fault.Problems) {
	problems.Check(path.At("auth"), names.OneOf("auth", s.Auth, Identity, NoAuth))
	if err := fault.First(names.Required("type", string(s.Type)), names.OneOf("type", s.Type, DataFactory, Synapse)); err != nil {
		problems.Check(path.At("type"), err)
		return
	}
	switch u, err := url.Parse(s.URL); {
	case err != nil || !names.IsBaseURL(u) || !s.fits(u):
		problems.Add(path.At("url"), "the url of a %s engine must look like %s", s.Type, exampleURLs[s.Type])
	case u.Scheme == "http" && s.Auth != NoAuth:
		problems.Add(path.At("url"), "Azure tokens are never sent without TLS; use https, or auth: none for a stand-in")
	case s.Factory != "" && s.nameInURL() != "" && !names.Same(s.Factory, s.nameInURL()):
		problems.Add(path.At("factory"), "the url names %s, so leave factory out", names.Quote(s.nameInURL()))
	}
}

// fits refuses the addresses that people copy from the portal by mistake.
func (s Spec) fits(u *url.URL) bool {
	if s.Type == DataFactory {
		return factoryPath.MatchString(u.Path)
	}
	if workspaceHost.MatchString(u.Host) {
		return strings.Trim(u.Path, "/") == ""
	}
	host := strings.ToLower(u.Hostname())
	return !strings.Contains(host, ".azuresynapse.") && !strings.HasPrefix(host, "management.")
}

func (s Spec) nameInURL() string {
	u, err := url.Parse(s.URL)
	if err != nil {
		return ""
	}
	match := factoryPath.FindStringSubmatch(u.Path)
	if s.Type == Synapse {
		match = workspaceHost.FindStringSubmatch(u.Host)
	}
	if match == nil {
		return ""
	}
	return match[1]
}

func (s Spec) azureName(name string) string { return cmp.Or(s.nameInURL(), s.Factory, name) }

func (s Spec) id(name string) string { return string(s.Type) + "/" + names.Fold(s.azureName(name)) }
