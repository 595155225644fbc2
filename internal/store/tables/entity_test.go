package tables

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/store"
)

// Users' tables hold entities of this form, so it must always be read.
func TestAnEntityKeepsItsStoredForm(t *testing.T) {
	value := append(bytes.Repeat([]byte("aaa"), 64<<10/3), "abc"...)
	stored := `{"PartitionKey":"p3","RowKey":"lock.a","V0@odata.type":"Edm.Binary","V1@odata.type":"Edm.Binary","V0":"` + strings.Repeat("YWFh", 64<<10/3) + `YQ==","V1":"YmM="}`

	row, err := parseEntity([]byte(stored), "an etag")
	require.NoError(t, err)
	assert.Equal(t, store.Row{Key: store.Key{Partition: "p3", Row: "lock.a"}, Version: "an etag", Value: value}, row)

	written, err := formatEntity("p3", store.Write{Row: "lock.a", Value: value})
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(written))
}
