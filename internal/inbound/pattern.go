package inbound

import (
	"strings"
	"unicode/utf8"

	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

const (
	examplePattern = "https://ACCOUNT.blob.core.windows.net/raw/orders/**/*.parquet"
	anyDepth       = "**"
	// star stands for a wildcard once escapes are decoded, when '*' may be part
	// of a name. Azure allows no name to hold it.
	star = "\x00"
)

// pattern selects the blob that its segments match, the blobs below that, or both.
type pattern struct {
	segments    []string
	here, below bool
}

// CheckBlobs reports what is wrong with one of a dataset's blob patterns.
func CheckBlobs(pattern string) error {
	if _, err := parsePattern(pattern); err != nil {
		// What follows a question mark may be a signature, which must not reach a log.
		if start, _, ok := strings.Cut(pattern, "?"); ok {
			pattern = start + "?…"
		}
		return fault.Invalidf("%s is not a blob pattern: %v. One looks like %s", names.Quote(pattern), err, examplePattern)
	}
	return nil
}

func parsePattern(text string) (pattern, error) {
	account, path, err := splitURL(text)
	if err = fault.First(err, checkSyntax(path)); err != nil {
		return pattern{}, err
	}
	path = unescape(strings.ReplaceAll(path, "*", star))
	directory := strings.HasSuffix(path, "/")
	p := pattern{segments: segments(account, path), here: !directory, below: directory || !strings.Contains(path, star)}
	if location(p.segments).isScratch() {
		return pattern{}, fault.Invalidf("it names a place for uncommitted files, which never count as changes")
	}
	for p.segments[len(p.segments)-1] == star+star {
		p = pattern{segments: p.segments[:len(p.segments)-1], below: true}
	}
	return p, nil
}

// checkSyntax refuses what would otherwise be taken as part of a name, and so never match.
func checkSyntax(path string) error {
	if !utf8.ValidString(path) || path != strings.TrimSpace(path) || strings.Contains(unescape(path), star) {
		return fault.Invalidf("it has stray characters; write a space at its end as %%20")
	}
	if i := strings.IndexAny(path, `?[]{}\`); i >= 0 {
		return fault.Invalidf("the only wildcards are * and **, and it takes no query; write a %c in a name as %%%X", path[i], path[i])
	}
	for name := range strings.SplitSeq(path, "/") {
		if name != anyDepth && strings.Contains(name, anyDepth) {
			return fault.Invalidf("** must stand alone between slashes")
		}
	}
	return names.Within("its path", unescape(path), maxPath)
}
