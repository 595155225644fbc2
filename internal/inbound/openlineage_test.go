package inbound

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const ordersOutput = `{"namespace":"pg://db","name":"orders"}`

func runEvent(kind, runID string, outputs ...string) string {
	return fmt.Sprintf(`{"eventType":%q,"eventTime":"2026-03-01T12:00:00Z","run":{"runId":%q},"outputs":%s}`, kind, runID, batch(outputs...))
}

func withFacets(facets string) string {
	return `{"namespace":"pg://db","name":"orders","facets":` + facets + `}`
}

func report(t *testing.T, r *Router, events ...string) Delivery {
	t.Helper()
	d, err := r.OpenLineage(batch(events...))
	require.NoError(t, err)
	return d
}

func TestOnlyACompletedRunChangesItsOutputs(t *testing.T) {
	quiet := []string{
		`{"eventType":"COMPLETE","job":{"name":"j"},"outputs":[` + ordersOutput + `]}`,
		`{"dataset":` + ordersOutput + `}`,
		`{"eventType":"COMPLETE","run":{"runId":"r"},"inputs":[` + ordersOutput + `]}`,
		`{"eventType":"COMPLETE","run":{"runId":"r"},"outputs":"orders"}`,
	}
	for _, kind := range []string{"START", "RUNNING", "FAIL", "ABORT", "OTHER", ""} {
		quiet = append(quiet, runEvent(kind, "r", ordersOutput))
	}
	d := report(t, watching(), append(quiet, runEvent("COMPLETE", "r", ordersOutput))...)
	assert.Equal(t, []string{"orders"}, datasetsOf(d))
	assert.Equal(t, len(quiet), d.Ignored)
}

func TestOutputsFindTheirDatasets(t *testing.T) {
	r := NewRouter([]Rules{
		{Dataset: "Orders"},
		{Dataset: "anywhere", Lineage: []Lineage{{Name: "shop.items"}}},
		{Dataset: "exact", Lineage: []Lineage{{Namespace: "pg://db", Name: "shop.items"}}},
		{Dataset: "lake", Lineage: []Lineage{{Namespace: "abfss://raw@acct/", Name: "items"}}},
	})
	link := `"facets":{"symlinks":{"identifiers":[{"namespace":"hive://m","name":"shop.items","type":"TABLE"}]}}`
	for output, want := range map[string][]string{
		`{"namespace":"x","name":"ORDERS"}`:                             {"Orders"},
		`{"namespace":"PG://DB","name":"SHOP.ITEMS"}`:                   {"anywhere", "exact"},
		`{"namespace":"pg://test","name":"shop.items"}`:                 {"anywhere"},
		`{"name":"shop.items"}`:                                         {"anywhere"},
		`{"namespace":"x","name":"exact"}`:                              nil,
		`{"namespace":"abfss://raw@acct","name":"/items",` + link + `}`: {"anywhere", "lake"},
		withFacets(`{"symlinks":7}`):                                    {"Orders"},
		withFacets(`[]`):                                                {"Orders"},
	} {
		assert.Equal(t, want, datasetsOf(report(t, r, runEvent("COMPLETE", "r", output))), output)
	}
	d := report(t, r, runEvent("COMPLETE", "r", ordersOutput, `{"namespace":"pg://db","name":"other"}`))
	assert.Equal(t, []string{"pg://db other"}, d.Unmatched)
	assert.Zero(t, d.Ignored)
}

func TestARunChangesAnOutputOnce(t *testing.T) {
	first, anonymous := runEvent("COMPLETE", "r1", ordersOutput), runEvent("COMPLETE", "", ordersOutput)
	later := strings.NewReplacer("12:00", "12:05").Replace
	for name, test := range map[string]struct {
		events []string
		want   int
	}{
		"sent again later":   {[]string{first, later(first)}, 1},
		"another run":        {[]string{first, runEvent("COMPLETE", "r2", ordersOutput)}, 2},
		"no id, same event":  {[]string{anonymous, anonymous}, 1},
		"no id, another one": {[]string{anonymous, later(anonymous)}, 2},
	} {
		assert.Len(t, report(t, watching(), test.events...).Changes, test.want, name)
	}
}

func TestVersions(t *testing.T) {
	version := func(r *Router, stated string) string {
		d := report(t, r, runEvent("COMPLETE", "r", withFacets(`{"version":{"datasetVersion":`+stated+`}}`)))
		require.Len(t, d.Changes, 1)
		return d.Changes[0].Version
	}
	for stated, want := range map[string]string{`"v7"`: "v7", `9007199254740993`: "9007199254740993", `null`: "", `{}`: "", `""`: ""} {
		assert.Equal(t, want, version(watching(), stated))
	}

	long := `"` + strings.Repeat("é", 200)
	assert.Equal(t, long[1:], version(watching(), long+`"`))
	assert.Less(t, len(version(watching(), long+`a"`)), 200)
	assert.NotEqual(t, version(watching(), long+`a"`), version(watching(), long+`b"`))

	two := NewRouter([]Rules{{Dataset: "sales", Lineage: []Lineage{{Name: "orders"}, {Name: "refunds"}}}})
	assert.Equal(t, "pg://db orders@7", version(two, `"7"`))
}

func TestStarted(t *testing.T) {
	complete := runEvent("COMPLETE", "r", ordersOutput)
	start := func(runID, at string) string {
		return strings.Replace(runEvent("START", runID), "2026-03-01T12:00:00Z", at, 1)
	}
	faceted := func(facets string) string { return strings.Replace(complete, `"r"`, `"r","facets":`+facets, 1) }
	airflow := faceted(`{"airflow":{"taskInstance":{"start_date":"2026-03-01T11:00:00+00:00"}}}`)
	eleven := time.Date(2026, 3, 1, 11, 0, 0, 0, time.UTC)
	for name, test := range map[string]struct {
		events []string
		want   time.Time
	}{
		"unknown":         {[]string{complete}, time.Time{}},
		"nominal time":    {[]string{faceted(`{"nominalTime":{"nominalStartTime":"2026-03-01T11:00:00Z"}}`)}, time.Time{}},
		"in the batch":    {[]string{start("r", "2026-03-01T21:00:00+10:00"), complete}, eleven},
		"no zone":         {[]string{start("r", "2026-03-01T11:00:00.000000"), complete}, eleven},
		"another run's":   {[]string{start("q", "2026-03-01T11:00:00Z"), complete}, time.Time{}},
		"after the end":   {[]string{start("r", "2026-03-01T13:00:00Z"), complete}, time.Time{}},
		"not a time":      {[]string{start("r", "noon"), complete}, time.Time{}},
		"from Airflow":    {[]string{airflow}, eleven},
		"the earlier one": {[]string{start("r", "2026-03-01T11:30:00Z"), airflow}, eleven},
	} {
		d := report(t, watching(), test.events...)
		require.Len(t, d.Changes, 1, name)
		assert.Equal(t, test.want, d.Changes[0].Started, name)
	}
}

func TestLineageCheck(t *testing.T) {
	require.NoError(t, Lineage{Name: "orders"}.Check())
	require.ErrorContains(t, Lineage{Namespace: "pg://db", Name: " "}.Check(), "needs a name")
	require.ErrorContains(t, Lineage{Namespace: strings.Repeat("a", 1001), Name: "a"}.Check(), "namespace has 1001")
}
