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
