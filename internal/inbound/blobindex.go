package inbound

import (
	"slices"
	"strings"
)

// blobNode is a tree of patterns, one segment to a level, so that a path meets
// only the patterns that agree with it so far.
type blobNode struct {
	named map[string]*blobNode
	globs *globSet
	// deep follows a "**". It repeats: it takes any number of segments.
	deep    *blobNode
	repeats bool
	// here and below are the datasets whose patterns end at this node.
	here, below []string
}

func (n *blobNode) add(p pattern, dataset string) {
	for _, segment := range p.segments {
		n = n.child(segment)
	}
	if p.here {
		n.here = append(n.here, dataset)
	}
	if p.below {
		n.below = append(n.below, dataset)
	}
}

func (n *blobNode) child(segment string) *blobNode {
	switch {
	case segment == star+star:
		if n.deep == nil {
			n.deep = &blobNode{repeats: true}
		}
		return n.deep
	case strings.Contains(segment, star):
		if n.globs == nil {
			n.globs = newGlobSet()
		}
		return n.globs.add(segment)
	case n.named == nil:
		n.named = map[string]*blobNode{}
	}
	if n.named[segment] == nil {
		n.named[segment] = &blobNode{}
	}
	return n.named[segment]
}

type nodeSet map[*blobNode]bool

// enter adds n and, since "**" may match nothing, what follows it that way.
func (s nodeSet) enter(n *blobNode) {
	for ; n != nil; n = n.deep {
		s[n] = true
	}
}

// walk returns the nodes that match all of path, and the datasets that watch a directory above it.
func (n *blobNode) walk(path location) (reached nodeSet, datasets []string) {
	reached, next := nodeSet{n: true}, nodeSet{}
	for _, name := range path {
		for at := range reached {
			datasets = append(datasets, at.below...)
			if at.repeats {
				next.enter(at)
			}
			next.enter(at.named[name])
			if at.globs != nil {
				at.globs.match(name, next.enter)
			}
		}
		clear(reached)
		reached, next = next, reached
	}
	return reached, datasets
}

// watchingBlob returns the datasets that have a pattern for a blob, in order of name.
func (n *blobNode) watchingBlob(blob location) []string {
	reached, datasets := n.walk(blob)
	for at := range reached {
		datasets = append(datasets, at.here...)
	}
	return distinct(datasets)
}

// watchingInside returns the datasets that have a pattern for a blob which a
// directory might hold, leaving out markers such as _SUCCESS unless asked.
func (n *blobNode) watchingInside(directory location, markers bool) []string {
	reached, datasets := n.walk(directory)
	for at := range reached {
		datasets = at.appendInside(datasets, markers)
	}
	return distinct(datasets)
}

func (n *blobNode) appendInside(datasets []string, markers bool) []string {
	datasets = append(datasets, n.below...)
	for name, child := range n.named {
		if markers || !isMarker(name) {
			datasets = child.appendInside(append(datasets, child.here...), markers)
		}
	}
	if n.globs != nil {
		for segment, g := range n.globs.all {
			if markers || !isMarker(segment) {
				datasets = g.node.appendInside(append(datasets, g.node.here...), markers)
			}
		}
	}
	if n.deep != nil {
		datasets = n.deep.appendInside(datasets, markers)
	}
	return datasets
}

// isMarker follows Hadoop, to which a name that starts with an underscore is not data.
func isMarker(name string) bool { return strings.HasPrefix(name, "_") }

func distinct(datasets []string) []string {
	slices.Sort(datasets)
	return slices.Compact(datasets)
}
