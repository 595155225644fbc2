package config_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/lock"
	"github.com/signalbox-hq/signalbox/witness"
)

const clean = `groups:
  sales:
    regions: [{name: eastus}, {name: centralus}]
    failover: {drainTimeout: 90m}
locks:
  Größe: {capacity: 4, ttlSeconds: 60, maxWait: 2d}
  queue: {ifBusy: wait}
  "2027": {capacity: 4, ttlSeconds: 90, maxWait: 2d}
gate:
  observeOnly: true
`

func TestAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	want := config.Default()
	want.Groups = witness.Config{"sales": {
		Regions: []witness.RegionConfig{{Name: "eastus"}, {Name: "centralus"}}, Failover: witness.FailoverConfig{DrainTimeout: 90 * time.Minute},
	}}
	want.Locks = lock.Config{"Größe": {Capacity: 4, TTLSeconds: 60, MaxWait: 48 * time.Hour}, "2027": {Capacity: 4, TTLSeconds: 90, MaxWait: 48 * time.Hour}}
	want.Locks["queue"] = lock.Rules{IfBusy: lock.Wait}
	want.Gate.ObserveOnly = true
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)

	for name, text := range map[string]string{
		"clean":               clean,
		"Notepad":             "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PowerShell":          utf16,
		"document markers":    "---\n" + clean + "---\n",
		"empty sections":      clean + "publicUrl:\nretention: {}\n",
		"quoted or bare":      strings.NewReplacer("capacity: 4", `capacity: "4"`, `"2027"`, "2027", "true", `"True"`, "wait", "Wait").Replace(clean),
		"bare region names":   strings.ReplaceAll(clean, "[{name: eastus}, {name: centralus}]", "[eastus, centralus]"),
		"leading zeros":       strings.ReplaceAll(clean, "60", "060"),
		"anchors and a merge": strings.NewReplacer("Größe: ", "Größe: &usual ", `{capacity: 4, ttlSeconds: 90, maxWait: 2d}`, "{<<: *usual, ttlSeconds: 90}").Replace(clean),
		"JSON with tabs": "{\n\t\"groups\": {\"sales\": {\"regions\": [{\"name\":\"eastus\"}, {\"name\":\"centralus\"}], \"failover\": {\"drainTimeout\": \"1h30m\"}}},\n" +
			"\t\"locks\": {\"queue\": {\"ifBusy\":\"wait\"},\n\t\t\"Gr\\u00f6\\u00dfe\": {\"capacity\":4, \"ttlSeconds\":60, \"maxWait\":\"48h\"},\n\t\t\"2027\": {\"capacity\":4, \"ttlSeconds\":90, \"maxWait\":\"2d\"}},\n" +
			"\t\"gate\": {\"observeOnly\": true}\n}",
	} {
		got, err := config.Parse("f", []byte(text))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestAnEmptyFileIsTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "{}", "---\n"} {
		got, err := config.Parse("f", []byte(text))
		require.NoError(t, err)
		assert.Equal(t, config.Default(), got)
	}
}

func TestEachMistakeHasItsLineAndAMend(t *testing.T) {
	_, err := config.Parse("f", []byte(`grups: {}
groups:
  sales:
    regions:
      - name: eastus
      - name: East US
      - [centralus]
    failover: {drainTimeout: 30}
  hr: {region: [{name: eastus}]}
  a/b: {regions: [{name: eastus}]}
  empty:
locks:
  one: {capacity: 0}
  ONE: {ifBusy: wiat, capacity: 5000}
  one: {}
gate: {observeGroups: [sale], observeOnly: maybe}
auth:
  keys:
    - {name: ci, role: admin, hash: sbx_THEKEYITSELF, region: westus}
  entra: {tenant: contoso, audiences: api://signalbox}
publicUrl: signalbox.example.com
`))
	require.EqualError(t, err, `f:1: the file has no key 'grups'; did you mean 'groups'?
f:6: region 'East US' is listed twice; names ignore letter case and spaces
f:7: groups.sales.regions.2 must be a set of keys, such as {name: …}
f:8: groups.sales.failover.drainTimeout must be a second or more with its unit, such as 90s, 30m, 12h or 7d, not '30'
f:9: groups.hr has no key 'region'; did you mean 'regions'?
f:10: group name 'a/b' must be 1 to 64 letters and digits, with spaces, dots, dashes or underscores only between them
f:11: a group needs regions, such as: regions: [{name: eastus}, {name: centralus}]
f:13: locks.one.capacity must be a whole number from 1 up, not '0'
f:13: 'ONE' and 'one' are the same, since names ignore letter case; keep one
f:14: capacity can be at most 1000
f:14: ifBusy cannot be 'wiat'; did you mean 'wait'?
f:15: 'one' is given twice, here and on line 13; keep one
f:16: gate.observeOnly must be true or false, not 'maybe'
f:16: there is no group 'sale'; did you mean 'sales'?
f:19: role cannot be 'admin'; expected one of reader, pipeline, operator
f:19: hash must be the sha256:… value that 'signalbox key create' prints, never the key itself
f:19: no group has a region 'westus'; did you mean 'eastus'?
f:20: auth.entra.audiences must be a list: [a, b], or lines that start with a dash
f:20: tenant must be the directory's id, a GUID; 'az account show --query tenantId' prints it
f:21: publicUrl must look like https://signalbox.example.com`)
}

func TestAFileThatCannotBeTrustedIsRefused(t *testing.T) {
	bomb := "locks:\n  l0: &l0 {capacity: 1}\n"
	for i := 1; i < 8; i++ {
		bomb += fmt.Sprintf("  l%d: &l%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*l%d, ", i-1), 20))
	}
	for text, want := range map[string]string{
		"locks:\n\ta: {}\n":                   "f:2: not valid YAML",
		"locks: {caf\xe9: {}}":                "save the file as UTF-8",
		"locks: {}\n---\ngroups: {}\n":        "f:2: a second YAML document",
		"- locks":                             "the file must be a set of keys",
		"locks: &self {<<: *self}":            "nested more than 16 deep",
		bomb:                                  "expands to more than",
		"locks: " + strings.Repeat("[", 1e5):  "not valid YAML",
		"#" + strings.Repeat(" ", 32<<20):     "larger than the limit",
		"auth:\n  keys:\n":                    "f:1: auth has no keys and no entra",
		"locks: {a: {ttl: 1h}}":               "did you mean 'ttlSeconds'?",
		"auth: {entra: {}}":                   "tenant must be",
		"retention: {audit: 5m, history: 1d}": "at least 1h",
	} {
		_, err := config.Parse("f", []byte(text))
		require.ErrorContains(t, err, want)
	}
}
