package inbound

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/signalbox-hq/signalbox/internal/fault"
)

func storageEvent(kind, data string) string {
	return fmt.Sprintf(`{"id":"e1","eventType":"Microsoft.Storage.%s","dataVersion":"2","data":{%s}}`, kind, data)
}

func created(api, blob, eTag string) string {
	return storageEvent("BlobCreated", fmt.Sprintf(`"api":%q,"url":%q,"eTag":%q,"sequencer":"01"`, api, inAccount(blob), eTag))
}

func renamed(kind, from, to string) string {
	return storageEvent(kind, fmt.Sprintf(`"sourceUrl":%q,"destinationUrl":%q,"sequencer":"01"`, dfsHost+from, dfsHost+to))
}

func batch(events ...string) []byte { return []byte("[" + strings.Join(events, ",") + "]") }

func deliver(t *testing.T, r *Router, events ...string) Delivery {
	t.Helper()
	d, err := r.EventGrid(batch(events...))
	require.NoError(t, err)
	return d
}

func TestWhichStorageEventsCount(t *testing.T) {
	const blob = "raw/orders/a.csv"
	url := fmt.Sprintf(`"url":%q`, blobHost+blob)
	tests := map[string]struct {
		event string
		want  int
	}{
		"block list":        {created("PutBlockList", blob, "1"), 1},
		"copy":              {created("CopyBlob", blob, "1"), 1},
		"open":              {created("CreateFile", blob, "1"), 0},
		"close":             {created("FlushWithClose", blob, "1"), 1},
		"sftp open":         {created("SftpCreate", blob, "1"), 0},
		"sftp write":        {created("SftpWrite", blob, "1"), 0},
		"sftp close":        {created("SftpCommit", blob, "1"), 1},
		"rename in":         {renamed("BlobRenamed", "raw/orders/_temporary/0/a.csv", blob), 1},
		"rename out":        {renamed("BlobRenamed", blob, "raw/archive/a.csv"), 0},
		"rename in scratch": {renamed("DirectoryRenamed", "raw/orders/_temporary/a", "raw/orders/_temporary/b"), 0},
		"delete":            {storageEvent("BlobDeleted", url), 0},
		"tier":              {storageEvent("BlobTierChanged", url), 0},
		"new directory":     {storageEvent("DirectoryCreated", url), 0},
		"delete directory":  {storageEvent("DirectoryDeleted", url), 0},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			d := deliver(t, watching("raw/orders/"), test.event)
			assert.Len(t, d.Changes, test.want)
			assert.Equal(t, 1-test.want, d.Ignored)
		})
	}
}

func TestRenamedDirectories(t *testing.T) {
	r := NewRouter([]Rules{
		{Dataset: "all", Blobs: []string{blobHost + "raw/orders/"}},
		{Dataset: "csv", Blobs: []string{blobHost + "raw/orders/*.csv"}},
		{Dataset: "marker", Blobs: []string{blobHost + "raw/orders/**/_SUCCESS"}},
		{Dataset: "parquet", Blobs: []string{blobHost + "raw/orders/**/*.parquet"}},
	})
	for _, test := range []struct {
		from, to string
		want     []string
	}{
		{"raw/next", "raw/orders", []string{"all", "csv", "marker", "parquet"}},
		{"raw/next", "raw/orders/d=1", []string{"all", "marker", "parquet"}},
		{"raw/orders/_temporary/0/task/d=1", "raw/orders/d=1", []string{"all", "parquet"}},
		{"raw/orders", "raw/orders-old", nil},
	} {
		assert.Equal(t, test.want, datasetsOf(deliver(t, r, renamed("DirectoryRenamed", test.from, test.to))), test)
	}
}

func TestAFileCountsOnceAfterItsClose(t *testing.T) {
	r := watching("raw/orders/", "raw/**/*.csv")
	closed := created("FlushWithClose", dfsHost+"raw/orders/a b.csv", `"0x2"`)
	again := strings.NewReplacer("e1", "e2", `"01"`, `"02"`).Replace(created("FlushWithClose", "raw/orders/a%20b.csv", "0x2"))

	d := deliver(t, r, created("CreateFile", "raw/orders/a b.csv", "0x1"), closed, again)
	require.Len(t, d.Changes, 1)
	assert.Equal(t, Delivery{Changes: []Change{{Dataset: "orders", ID: d.Changes[0].ID, Observed: true}}, Events: 3, Ignored: 1}, d)
	assert.Equal(t, d.Changes, deliver(t, r, again).Changes)
}

func TestDifferentWritesHaveDifferentIDs(t *testing.T) {
	move := renamed("BlobRenamed", "raw/x", "raw/a")
	bare := storageEvent("BlobCreated", fmt.Sprintf(`"url":%q`, blobHost+"raw/a"))
	events := []string{
		created("PutBlob", "raw/a", "1"), created("PutBlob", "raw/a", "2"), created("PutBlob", "raw/b", "1"),
		move, strings.Replace(move, `"01"`, `"02"`, 1), bare, strings.Replace(bare, "e1", "e2", 1),
	}
	assert.Len(t, deliver(t, watching("raw"), events...).Changes, len(events))
}

func TestCloudEventsMeanTheSame(t *testing.T) {
	r, event := watching("raw"), created("PutBlob", "raw/a", "1")
	cloud := strings.Replace(event, `"eventType"`, `"specversion":"1.0","type"`, 1)
	alone, err := r.EventGrid([]byte(cloud))
	require.NoError(t, err)
	require.Len(t, alone.Changes, 1)
	assert.Equal(t, alone, deliver(t, r, cloud))
	assert.Equal(t, alone, deliver(t, r, event))
}

func TestHandshake(t *testing.T) {
	d := deliver(t, NewRouter(nil), `{"eventType":"Microsoft.EventGrid.SubscriptionValidationEvent","data":{"validationCode":"c0de"}}`)
	assert.Equal(t, Delivery{Events: 1, ValidationCode: "c0de"}, d)
}

func TestOddEventsDoNotCostTheBatch(t *testing.T) {
	odd := []string{
		`null`, `7`, `[]`, `{}`, `{"eventType":1}`, `{"type":"Custom","data":"text"}`, `{"id":1,"id":"\ud800"}`,
		storageEvent("BlobCreated", `"url":5`), storageEvent("BlobCreated", `"url":"nowhere"`),
		created("PutBlob", "raw/"+strings.Repeat("a", 5000), "1"),
	}
	d := deliver(t, watching("raw"), append(odd, created("PutBlob", "raw/a", "1"))...)
	assert.Len(t, d.Changes, 1)
	assert.Equal(t, len(odd)+1, d.Events)
	assert.Equal(t, len(odd), d.Ignored)
}

func TestUnmatchedBlobsAreListedOnceAndUpToTen(t *testing.T) {
	var events []string
	for i := range 30 {
		events = append(events, created("PutBlob", fmt.Sprint("other/", i/2), "1"))
	}
	d := deliver(t, watching("raw"), events...)
	require.Len(t, d.Unmatched, 10)
	assert.Equal(t, blobHost+"other/9", d.Unmatched[9])
	assert.Equal(t, 30, d.Ignored)
}

func TestBadBodies(t *testing.T) {
	r := watching("raw")
	for body, cause := range map[string]string{
		" ":               "empty",
		`"text"`:          "must be an event",
		`null`:            "must be an event",
		`{} {}`:           "not valid JSON, at byte 3",
		`{"eventType":1}`: "'/eventType'",
		"[" + created("PutBlob", "raw/a", "1") + ",": "not valid JSON",
	} {
		for _, read := range []func([]byte) (Delivery, error){r.EventGrid, r.OpenLineage} {
			d, err := read([]byte(body))
			require.ErrorContains(t, err, cause, body)
			assert.Equal(t, fault.Invalid, fault.ClassOf(err))
			assert.Zero(t, d)
		}
	}
}
