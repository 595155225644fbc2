package inbound

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkRouting(b *testing.B) {
	for _, shape := range []struct {
		name, pattern, event string
		read                 func(*Router, []byte) (Delivery, error)
	}{
		{"prefix", "raw/t%d/", created("PutBlob", "raw/t42/d=1/part-0.parquet", "1"), (*Router).EventGrid},
		{"glob", "raw/*/t%d/**/*.parquet", created("PutBlob", "raw/eu/t42/d=1/part-0.parquet", "1"), (*Router).EventGrid},
		{"one folder", "raw/export_*_t%d_*.csv", created("PutBlob", "raw/export_eu_t42_20260301.csv", "1"), (*Router).EventGrid},
		{"lineage", "raw/t%d/", runEvent("COMPLETE", "r", `{"namespace":"pg://db","name":"t42"}`), (*Router).OpenLineage},
	} {
		for _, size := range []int{100, 100_000} {
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				rules := make([]Rules, size)
				for i := range rules {
					rules[i] = Rules{Dataset: fmt.Sprint("t", i), Blobs: []string{blobHost + fmt.Sprintf(shape.pattern, i)}}
				}
				r, body := NewRouter(rules), batch(shape.event)
				var d Delivery
				var err error
				for b.Loop() {
					d, err = shape.read(r, body)
				}
				require.NoError(b, err)
				require.Equal(b, []string{"t42"}, datasetsOf(d))
			})
		}
	}
}
