package inbound

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/fault"
)

const (
	blobHost = "https://acct.blob.core.windows.net/"
	dfsHost  = "https://acct.dfs.core.windows.net/"
)

func inAccount(text string) string {
	if strings.Contains(text, "://") {
		return text
	}
	return blobHost + text
}

func watching(patterns ...string) *Router {
	rule := Rules{Dataset: "orders"}
	for _, p := range patterns {
		rule.Blobs = append(rule.Blobs, inAccount(p))
	}
	return NewRouter([]Rules{rule})
}

func datasetsOf(d Delivery) (datasets []string) {
	for _, c := range d.Changes {
		datasets = append(datasets, c.Dataset)
	}
	return datasets
}

func TestPatterns(t *testing.T) {
	tests := []struct {
		pattern      string
		hits, misses []string
	}{
		{"raw/orders", []string{"raw/orders", "raw/orders/a/b.csv"}, []string{"raw/orders-old/a.csv", "raw/orders.csv", "raw2/orders/a"}},
		{"raw/orders/", []string{"raw/orders/a", "raw//orders/a", dfsHost + "raw/orders/a"}, []string{"raw/orders", "raw/Orders/a"}},
		{"raw", []string{"raw/a"}, []string{"https://other.blob.core.windows.net/raw/a", "https://acct.blob.core.chinacloudapi.cn/raw/a"}},
		{"HTTPS://ACCT.DFS.core.windows.net:443/RAW/Orders/", []string{"raw/Orders/a"}, []string{"raw/orders/a"}},
		{"abfss://Raw@acct.dfs.core.windows.net/orders", []string{"raw/orders/a"}, []string{"orders/a"}},
		{"wasbs://raw@acct.blob.core.windows.net", []string{dfsHost + "raw/a"}, []string{"clean/a"}},
		{"https://acct.privatelink.blob.core.windows.net/raw", []string{"raw/a"}, nil},
		{"https://acct.z12.dfs.storage.azure.net/raw", []string{"https://acct.z12.blob.storage.azure.net/raw/a"}, []string{"raw/a"}},
		{"raw/orders/*", []string{"raw/orders/a"}, []string{"raw/orders/a/b"}},
		{"raw/orders/**", []string{"raw/orders/a/b"}, []string{"raw/orders"}},
		{"raw/orders/**/*.parquet", []string{"raw/orders/a.parquet", "raw/orders/y/m/a.parquet"}, []string{"raw/orders/a.parquet.crc"}},
		{"raw/orders/**/_SUCCESS", []string{"raw/orders/_SUCCESS", "raw/orders/d=1/_SUCCESS"}, []string{"raw/orders/part-0"}},
		{"raw/*/orders/", []string{"raw/eu/orders/a/b"}, []string{"raw/orders/a", "raw/eu/orders"}},
		{"RAW-*/a.csv", []string{"raw-eu/a.csv"}, []string{"raw/a.csv"}},
		{"$web/*_é_*.csv", []string{"$web/a_%C3%A9_b.csv", "$web/_é_.csv"}, []string{"$web/a_e_b.csv"}},
		{"raw/my orders/", []string{"raw/my%20orders/a", "raw/my orders/a"}, []string{"raw/my+orders/a"}},
		{"raw/my%20orders/", []string{"raw/my%20orders/a", "raw/my orders/100%"}, nil},
		{"raw/t=10%3A00/", []string{"raw/t=10%3A00/a", "raw/t=10%253A00/a"}, nil},
		{"raw/#1/*.csv", []string{"raw/#1/why?.csv", "raw/%231/a.csv"}, []string{"raw/a.csv"}},
		{"raw/%5B1%5D%2A*", []string{"raw/[1]*a"}, []string{"raw/1a", "raw/[1]a"}},
		{"raw/", nil, []string{"raw/o/_temporary/0/a", "raw/o/.spark-staging-1/a", "raw/o/.hive-staging_1/a", "raw/a._COPYING_", "raw/o/"}},
	}
	for _, test := range tests {
		t.Run(test.pattern, func(t *testing.T) {
			require.NoError(t, CheckBlobs(inAccount(test.pattern)))
			r := watching(test.pattern)
			for _, blob := range test.hits {
				assert.Len(t, deliver(t, r, created("PutBlob", blob, "1")).Changes, 1, blob)
			}
			for _, blob := range test.misses {
				assert.Empty(t, deliver(t, r, created("PutBlob", blob, "1")).Changes, blob)
			}
		})
	}
}

func TestBadPatterns(t *testing.T) {
	for pattern, cause := range map[string]string{
		"":                                      "must start with",
		"raw/orders":                            "must start with",
		"s3://bucket/orders":                    "must start with",
		"abfss://acct.dfs.core.windows.net/raw": "CONTAINER@",
		"https://*.blob.core.windows.net/raw":   "its host",
		"https://acct.file.core.windows.net/a":  "its host",
		"https://a.blob.core.windows.net?sig=s": "its host",
		blobHost:                                "no container",
		blobHost + "raw?sig=s":                  "no query",
		blobHost + "raw/*.{csv,json}":           "%7B",
		blobHost + "raw/**.csv":                 "stand alone",
		blobHost + "raw/orders ":                "stray",
		blobHost + "raw/%00":                    "stray",
		blobHost + "raw/_temporary/":            "uncommitted",
		blobHost + strings.Repeat("a", 1201):    "the limit",
	} {
		err := CheckBlobs(pattern)
		require.ErrorContains(t, err, cause, pattern)
		assert.Equal(t, fault.Invalid, fault.ClassOf(err))
		assert.Contains(t, err.Error(), examplePattern)
		assert.NotContains(t, err.Error(), "sig=")
	}
}

func TestIndexAgreesWithTryingEveryPattern(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := func(words ...string) string {
		text := "raw"
		for range 1 + random.IntN(4) {
			text += "/" + words[random.IntN(len(words))]
		}
		return text
	}
	var rules []Rules
	for i := range 500 {
		glob := path("a", "ab", "b", "*", "**", "a*", "*b", "*ab*", "a*b*a") + []string{"/*", "/*a", "/b*"}[random.IntN(3)]
		rules = append(rules, Rules{Dataset: fmt.Sprintf("%03d %s", i, glob), Blobs: []string{blobHost + glob}})
	}
	r := NewRouter(rules)
	for range 500 {
		blob := path("a", "b", "ab", "ba", "aba", "abab", "c")
		var want []string
		for _, rule := range rules {
			if doublestar.MatchUnvalidated(rule.Blobs[0], blobHost+blob) {
				want = append(want, rule.Dataset)
			}
		}
		require.Equal(t, want, datasetsOf(deliver(t, r, created("PutBlob", blob, "1"))), blob)
	}
}
