package cli

import (
	"bufio"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// show prints a reply as JSON, or else calls forPeople.
func (c *cli) show(reply any, forPeople func()) error {
	if !c.json {
		forPeople()
		return nil
	}
	if err := json.MarshalWrite(c.Stdout, reply, jsontext.WithIndent("  "), json.Deterministic(true)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(c.Stdout)
	return err
}

// say prints one line.
func (c *cli) say(format string, args ...any) {
	fmt.Fprintln(c.Stdout, printable(fmt.Sprintf(format, args...)))
}

// table prints rows under a header of tab-separated titles, or if there are none, whenEmpty.
func (c *cli) table(header string, rows [][]string, whenEmpty string) {
	if len(rows) == 0 {
		c.say("%s", whenEmpty)
		return
	}
	out := bufio.NewWriter(c.Stdout) // a tabwriter writes each cell by itself
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, header)
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = printable(cell); cell == "" {
				row[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_, _ = w.Flush(), out.Flush()
}

// printable escapes whatever would let users' text move the cursor or reorder a line.
func printable(text string) string {
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		if unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\n\t", "\n  "), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05Z")
}

func number[N int | int64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
