package inbound

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/signalbox-hq/signalbox/internal/fault"
)

// maxPath is above Azure's limit for a container's name and a blob's together.
const maxPath = 1200

var (
	// The labels before the service are a DNS zone or a private link, which name the same account.
	storageHost = regexp.MustCompile(`^([a-z0-9-]+)\.(?:[a-z0-9]+\.)?(?:blob|dfs)\.([a-z0-9.-]+)(?::\d+)?$`)
	escapes     = regexp.MustCompile(`(?:%[0-9A-Fa-f]{2})+`)
)

// splitURL returns the account that a storage URL names, and its path from the
// container on, still encoded. It does without net/url because events can carry
// a blob's name unescaped, '#', '?' and '%' included.
func splitURL(text string) (account, path string, err error) {
	scheme, rest, _ := strings.Cut(text, "://")
	host, path, _ := strings.Cut(rest, "/")
	switch strings.ToLower(scheme) {
	case "https", "http":
	case "abfss", "abfs", "wasbs", "wasb":
		container, after, ok := strings.Cut(host, "@")
		if !ok {
			return "", "", fault.Invalidf("it needs CONTAINER@ before the host")
		}
		host, path = after, container+"/"+path
	default:
		return "", "", fault.Invalidf("it must start with https://, abfss:// or wasbs://")
	}
	parts := storageHost.FindStringSubmatch(strings.ToLower(host))
	if parts == nil {
		return "", "", fault.Invalidf("its host is not a storage account's blob or dfs endpoint")
	}
	if path == "" || path[0] == '/' {
		return "", "", fault.Invalidf("it names no container")
	}
	return parts[1] + "." + parts[2], path, nil
}

// unescape decodes twice, because a name may itself hold escapes, as Spark's
// partitions do, and nothing says whether a URL has escaped them again.
func unescape(text string) string {
	for i := 0; i < 2 && strings.Contains(text, "%"); i++ {
		text = escapes.ReplaceAllStringFunc(text, func(run string) string {
			if plain, err := url.PathUnescape(run); err == nil && utf8.ValidString(plain) {
				return plain
			}
			return run
		})
	}
	return text
}

// segments returns the account, the container and each name in a path. Only
// the names keep their letter case, as in Azure.
func segments(account, path string) []string {
	all := strings.FieldsFunc(account+"/"+path, func(r rune) bool { return r == '/' })
	if len(all) > 1 {
		all[1] = strings.ToLower(all[1])
	}
	return all
}

// location is a blob or a directory, as [segments].
type location []string

func parseLocation(text string) (location, bool) {
	account, path, err := splitURL(text)
	if path = unescape(path); err != nil || utf8.RuneCountInString(path) > maxPath {
		return nil, false
	}
	return segments(account, path), true
}

// isScratch reports whether l is where Spark, Hive or Hadoop keeps work that it has yet to commit.
func (l location) isScratch() bool {
	return slices.ContainsFunc(l, func(name string) bool {
		return name == "_temporary" || name == "_$azuretmpfolder$" || strings.HasSuffix(name, "._COPYING_") ||
			strings.HasPrefix(name, ".spark-staging") || strings.HasPrefix(name, ".hive-staging")
	})
}
