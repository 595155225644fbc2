// Package inbound turns Event Grid deliveries and OpenLineage events into
// changes to datasets. It does no I/O and remembers nothing between calls.
package inbound

// Rules say which events change one dataset.
type Rules struct {
	Dataset string
	Blobs   []string
	// Lineage names the outputs that are this dataset. With none, its own name does.
	Lineage []Lineage
}

// Router finds the datasets that events change. It is safe for concurrent use.
type Router struct {
	blobs   blobNode
	outputs outputIndex
}

// NewRouter indexes rules, one for each dataset. A pattern or an entry that
// fails [CheckBlobs] or [Lineage.Check] matches nothing.
func NewRouter(rules []Rules) *Router {
	r := &Router{outputs: make(outputIndex, len(rules))}
	for _, rule := range rules {
		for _, text := range rule.Blobs {
			if p, err := parsePattern(text); err == nil {
				r.blobs.add(p, rule.Dataset)
			}
		}
		r.outputs.add(rule)
	}
	return r
}
