package expression

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// RoundTrip is the layout of .NET's "o" format, in which timestamps are written by default.
const RoundTrip = "2006-01-02T15:04:05.0000000Z"

// The parts of .NET's date formats that are understood, as Go layouts.
var (
	standardFormats = map[string]string{"o": RoundTrip, "O": RoundTrip, "s": "2006-01-02T15:04:05", "u": "2006-01-02 15:04:05Z"}
	specifiers      = map[string]string{
		"yyyy": "2006", "yy": "06", "MMMM": "January", "MMM": "Jan", "MM": "01", "M": "1",
		"dddd": "Monday", "ddd": "Mon", "dd": "02", "d": "2", "HH": "15", "hh": "03", "h": "3",
		"mm": "04", "m": "4", "ss": "05", "s": "5", "tt": "PM", "K": "Z07:00",
	}
	specifier = regexp.MustCompile(`'[^']*'|\\.|y+|M+|d+|H+|h+|m+|s+|f+|F+|t+|z+|K`)
)

// optionalFormat supplies the last of count arguments if it was left out.
func optionalFormat(count int, fn function) function {
	return func(scope Scope, arguments []any) (any, error) {
		if len(arguments) == count-1 {
			arguments = append(arguments, "o")
		}
		return fn(scope, arguments)
	}
}

func utcNow(scope Scope, arguments []any) (any, error) {
	now := func(format string) (any, error) { return formatTime(scope.Now().UTC(), format) }
	return optionalFormat(1, unary(now))(scope, arguments)
}

func formatDateTime(timestamp, format string) (any, error) {
	return shifted(timestamp, 0, format)
}

func shift(unitSeconds int64) function {
	return optionalFormat(3, ternary(func(timestamp string, units int, format string) (any, error) {
		return shifted(timestamp, int64(units)*unitSeconds, format)
	}))
}

func shifted(timestamp string, seconds int64, format string) (any, error) {
	for _, layout := range []string{time.RFC3339, standardFormats["s"], time.DateTime, time.DateOnly} {
		if t, err := time.Parse(layout, timestamp); err == nil {
			return formatTime(time.Unix(t.Unix()+seconds, int64(t.Nanosecond())).UTC(), format)
		}
	}
	return nil, fmt.Errorf("'%s' is not an ISO 8601 timestamp", timestamp)
}

func formatTime(t time.Time, format string) (any, error) {
	if layout, ok := standardFormats[format]; ok {
		return t.Format(layout), nil
	}
	understood := len(format) > 1 // one letter names a standard format
	formatted := specifier.ReplaceAllStringFunc(format, func(part string) string {
		switch layout, known := specifiers[part]; {
		case known:
			return t.Format(layout)
		case part[0] == '\'':
			return strings.Trim(part, "'")
		case part[0] == '\\':
			return part[1:]
		case part[0] == 'f' && len(part) <= 7:
			return fmt.Sprintf("%09d", t.Nanosecond())[:len(part)]
		}
		understood = false
		return part
	})
	if !understood {
		return nil, fmt.Errorf("the stand-in does not know the date format '%s'", format)
	}
	return formatted, nil
}
