package inbound

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/fault"
)

func FuzzBodies(f *testing.F) {
	f.Add(batch(created("FlushWithClose", "raw/orders/a%20b.csv", "1"), "null"))
	f.Add([]byte(renamed("DirectoryRenamed", "raw/_temporary/0", "raw/orders")))
	f.Add(batch(runEvent("START", "r"), runEvent("COMPLETE", "r", withFacets(`{"version":{"datasetVersion":7}}`))))
	f.Add([]byte(`{"eventType":"COMPLETE","run":{},"outputs":[{"name":"\ud800"}]}`))
	r := watching("raw/orders/", "raw/**/a*.csv")
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, read := range []func([]byte) (Delivery, error){r.EventGrid, r.OpenLineage} {
			d, err := read(body)
			if err != nil {
				require.Equal(t, fault.Invalid, fault.ClassOf(err))
				continue
			}
			require.LessOrEqual(t, d.Ignored, d.Events)
			require.LessOrEqual(t, len(d.Unmatched), 10)
			for _, c := range d.Changes {
				require.NotEmpty(t, c.ID)
				require.LessOrEqual(t, max(len(c.ID), utf8.RuneCountInString(c.Version)), 200)
				require.True(t, utf8.ValidString(c.Version))
			}
		}
	})
}

func FuzzPatterns(f *testing.F) {
	for _, seed := range []string{blobHost + "raw/**/%2A*.csv", blobHost + "**", "abfss://raw@acct.dfs.core.windows.net/a/", "%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		err := CheckBlobs(text)
		d := deliver(t, NewRouter([]Rules{{Dataset: "d", Blobs: []string{text}}}), created("PutBlob", "raw/a/b.csv", "1"))
		if err != nil {
			require.Equal(t, fault.Invalid, fault.ClassOf(err))
			require.Empty(t, d.Changes)
		}
	})
}
