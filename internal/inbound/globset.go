package inbound

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

var toGlob = strings.NewReplacer(star, "*", "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, `\`, `\\`)

// globSet holds the segments with wildcards at one place in the tree. A folder
// of exports may have thousands, such as orders_*.csv, so each is filed under a
// piece of its plain text and tried only on names that contain that piece.
type globSet struct {
	all     map[string]*glob
	byPiece map[string][]*glob
	// lengths are those of the keys of byPiece.
	lengths []int
}

type glob struct {
	text string
	node blobNode
}

func newGlobSet() *globSet {
	return &globSet{all: map[string]*glob{}, byPiece: map[string][]*glob{}}
}

func (s *globSet) add(segment string) *blobNode {
	if known := s.all[segment]; known != nil {
		return &known.node
	}
	g := &glob{text: toGlob.Replace(segment)}
	piece := s.rarestPiece(segment)
	s.all[segment], s.byPiece[piece] = g, append(s.byPiece[piece], g)
	if !slices.Contains(s.lengths, len(piece)) {
		s.lengths = append(s.lengths, len(piece))
	}
	return &g.node
}

// rarestPiece is empty for a lone wildcard.
func (s *globSet) rarestPiece(segment string) string {
	return slices.MinFunc(strings.Split(strings.Trim(segment, star), star), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(s.byPiece[a]), len(s.byPiece[b])), cmp.Compare(len(b), len(a)))
	})
}

func (s *globSet) match(name string, found func(*blobNode)) {
	for _, length := range s.lengths {
		for start := 0; start+length <= len(name); start++ {
			piece := name[start : start+length]
			globs := s.byPiece[piece]
			if len(globs) == 0 || strings.Index(name, piece) < start {
				continue
			}
			for _, g := range globs {
				if doublestar.MatchUnvalidated(g.text, name) {
					found(&g.node)
				}
			}
		}
	}
}
