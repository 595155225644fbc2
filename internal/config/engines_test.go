package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/engine"
)

const factoryPath = "/subscriptions/S/resourceGroups/G/providers/Microsoft.DataFactory/factories/"

func TestAnEnginesAzureNameIsFoundInItsURL(t *testing.T) {
	c, err := config.Parse("f", []byte(`engines:
  a: {type: DataFactory, url: "https://management.azure.com/subscriptions/S/resourcegroups/G/providers/microsoft.datafactory/factories/Sales-East/"}
  b: {type: synapse, url: "https://sales-east.dev.azuresynapse.net/"}
  c: {type: synapse, url: "http://127.0.0.1:9001", auth: none, factory: sales-central}
  d: {type: synapse, url: "http://127.0.0.1:9002", auth: none}
`))
	require.NoError(t, err)
	var ids []string
	set := engine.NewSet(c.Engines, func(engine.Profile) engine.Engine { return nil })
	for _, e := range set {
		ids = append(ids, e.ID)
	}
	assert.Equal(t, []string{"datafactory/sales-east", "synapse/sales-east", "synapse/sales-central", "synapse/d"}, ids)
	_, err = set.Choose(engine.Choice{Factory: "sales-east"})
	assert.ErrorContains(t, err, "send engine too")
}

func TestMistakesAboutEngines(t *testing.T) {
	const east = `east: {type: datafactory, url: "https://management.azure.com` + factoryPath + `sales"}`
	for text, want := range map[string]string{
		`engines: {a: {url: "https://a.dev.azuresynapse.net"}}`:                                               "type is required",
		`engines: {a: {type: datafactroy}}`:                                                                   "did you mean 'datafactory'?",
		`engines: {a: {type: datafactory, url: "` + factoryPath + `sales"}}`:                                  "must look like https://management.azure.com/",
		`engines: {a: {type: datafactory, url: "https://portal.azure.com/#/resource` + factoryPath + `a"}}`:   "must look like",
		`engines: {a: {type: datafactory, url: "https://management.azure.com` + factoryPath + `a?x=1"}}`:      "must look like",
		`engines: {a: {type: synapse, url: "https://a.sql.azuresynapse.net"}}`:                                "must look like https://NAME.dev.",
		`engines: {a: {type: synapse, url: "http://127.0.0.1:9001"}}`:                                         "never sent without TLS",
		`engines: {a: {type: synapse, url: "https://a.dev.azuresynapse.net", factory: b}}`:                    "the url names 'a'",
		`engines: {a: {type: synapse, url: "https://a.dev.azuresynapse.net", auth: nono}}`:                    "did you mean 'none'?",
		"engines: {" + east + ", w" + east + "}":                                                              "are both 'sales'",
		"engines: {" + east + "}\ngroups: {g: {regions: [{name: a, engine: eats}]}}":                          "f:2: there is no engine 'eats'; did you mean 'east'?",
		"engines: {" + east + "}\ngroups: {g: {regions: [{name: a, engine: east}, {name: b, engine: East}]}}": "already region a's",
	} {
		_, err := config.Parse("f", []byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestEachTypeOfEngineAndWhetherItNeedsAnIdentity(t *testing.T) {
	for spec, want := range map[string]bool{
		`{type: webhook, url: "http://jobs.internal/run?code=1", healthUrl: "http://jobs.internal/up", timeout: 5m, maxRuns: 4}`: false,
		`{type: webhook, url: "http://127.0.0.1:9000/run", tokenEnv: KEY, header: x-functions-key}`:                              false,
		`{type: webhook, url: "https://jobs.internal/run", audience: "api://jobs"}`:                                              true,
		`{type: airflow, url: "http://airflow.internal/base"}`:                                                                   false,
		`{type: airflow, url: "http://airflow.internal", version: 2, username: a, passwordEnv: P, allowHttp: true}`:              false,
		`{type: spark, url: "https://a.dev.azuresynapse.net", pool: small}`:                                                      true,
		`{type: spark, url: "http://127.0.0.1:9000", pool: small, auth: none}`:                                                   false,
		`{type: databricks, url: "https://adb-1.2.azuredatabricks.net"}`:                                                         true,
		`{type: databricks, url: "https://adb-1.2.azuredatabricks.net", tokenEnv: PAT}`:                                          false,
		`{type: sqlagent, connectionStringEnv: SQL, start: {url: "https://vm.internal/start", method: put, tokenEnv: KEY}}`:      false,
		`{type: sqlagent, connectionStringEnv: SQL, start: {url: "https://vm.internal/start", audience: "api://vm"}}`:            true,
		`{type: sqlagent, connectionStringEnv: SQL, auth: identity}`:                                                             true,
	} {
		c, err := config.Parse("f", []byte("engines: {a: "+spec+", b: "+spec+"}"))
		require.NoError(t, err, spec)
		assert.Equal(t, want, c.Engines.NeedsIdentity(), spec)
	}
}

func TestMistakesAboutATypeOfEngineRepeatNoSecret(t *testing.T) {
	const hook, airflow = `type: webhook, url: "https://a.internal"`, `type: airflow, url: "https://a.internal"`
	for keys, want := range map[string]string{
		hook + ",\n pool: small":                                                 "f:2: pool does not apply to type webhook",
		hook + `, tokenEnv: "hush hush"`:                                         "not the secret itself",
		hook + `, tokenEnv: A, audience: b`:                                      "not both",
		hook + `, header: x-key`:                                                 "header needs tokenEnv",
		hook + `, tokenEnv: A, header: "x-key: hush"`:                            "a header's name alone",
		hook + `, tokenEnv: A, auth: none`:                                       "contradicts",
		hook + `, auth: identity`:                                                "needs the audience",
		hook + `, healthUrl: /up`:                                                "healthUrl must look like",
		hook + ", start: {\n url: \"http://a.internal\", tokenEnv: A}":           "f:2: credentials go over plain http only to this machine",
		hook + `, start: {url: "https://a.internal", method: pots}`:              "did you mean 'POST'?",
		hook + `, start: {url: "https://a.internal", body: hush}`:                "body must be JSON",
		`type: webhook, url: "ftp://a.internal?code=hush"`:                       "url must look like",
		`type: webhook, url: "https://ada:hush@a.internal"`:                      "must not hold a user name",
		`type: webhook, url: "http://a.internal", audience: b`:                   "only to this machine",
		airflow + `, version: 1`:                                                 "2 or 3",
		airflow + `, username: ada`:                                              "go together",
		airflow + `, username: ada, passwordEnv: P, tokenEnv: T`:                 "not both",
		`type: airflow, url: "https://a.internal/api/v2"`:                        "must look like",
		`type: airflow, url: "http://a.internal", username: ada, passwordEnv: P`: "or allowHttp: true",
		`type: airflow, url: "http://a.internal", audience: b, allowHttp: true`:  "only to this machine",
		`type: spark, url: "https://a.dev.azuresynapse.net"`:                     "pool must be",
		`type: databricks, url: "http://a.internal", tokenEnv: T`:                "only to this machine",
		`type: sqlagent`: "connectionStringEnv is required",
		`type: sqlagent, connectionStringEnv: "server=a;password=hush"`: "not the secret itself",
		`type: sqlagent, url: "sqlserver://ada:hush@a"`:                 "url does not apply",
	} {
		_, err := config.Parse("f", []byte("engines: {a: {"+keys+"}}"))
		require.ErrorContains(t, err, want, keys)
		assert.NotContains(t, err.Error(), "hush")
	}
}
