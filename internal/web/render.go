package web

import (
	"fmt"
	"html/template"
	"io/fs"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/signalbox-hq/signalbox/internal/names"
)

// templates are parsed on first use, so that a cold start for a pipeline does not pay for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	helpers := template.FuncMap{"link": link, "action": action, "status": statusOf, "moment": momentOf, "shorten": names.Shorten, "form": formOf}
	shared := template.Must(template.New("").Funcs(helpers).ParseFS(files, "templates/_*.html"))
	pages, all := map[string]*template.Template{}, must(fs.Glob(files, "templates/[a-z]*.html"))
	for _, file := range all {
		pages[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, file))
	}
	return pages
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err) // the files are compiled in
	}
	return value
}

// link returns the address of a page, with the names and values of its query by turns.
func link(page string, pairs ...string) string {
	return strings.TrimSuffix(Prefix+"/"+page+"?"+query(pairs...).Encode(), "?")
}

// action returns where a form posts to make a call, given the parts of that call's path.
func action(parts ...string) string {
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return Prefix + "/do/" + strings.Join(parts, "/")
}

// status is a word with a tone, which has a colour and also a shape.
type status struct{ Word, Tone, Glyph string }

var tones = func() map[string]status {
	byWord := map[string]status{}
	for tone, words := range map[status][]string{
		{Tone: "good", Glyph: "✓"}: {"normal", "up", "done", "complete", "succeeded", "passed", "ready", "primary", "answers", "automatic"},
		{Tone: "busy", Glyph: "↻"}: {"refreshing", "running", "holds", "draining", "asking"},
		{Tone: "warn", Glyph: "!"}: {"refreshing outdated", "waiting", "held", "failing", "paused", "late", "voided", "turned away", "abandoned", "alert"},
		{Tone: "bad", Glyph: "✕"}:  {"outdated", "down", "failed", "incomplete", "unsettled", "not ready", "silent", "missing", "different", "runtime", "endpoint", "permission", "unreachable", "drift"},
	} {
		for _, word := range words {
			byWord[word] = tone
		}
	}
	return byWord
}()

func statusOf(state any) status {
	word := strings.ReplaceAll(strings.ToLower(fmt.Sprint(state)), "_", " ")
	s, known := tones[word]
	if !known {
		s = status{Tone: "idle", Glyph: "○"}
	}
	s.Word = word
	return s
}

// moment is a time as it is shown: how long ago, with the whole of it at hand.
type moment struct{ Exact, Relative string }

func momentOf(now, t time.Time) moment {
	d, form := now.Sub(t), "%s ago"
	if d < -time.Second {
		d, form = -d, "in %s"
	}
	return moment{t.UTC().Format(time.RFC3339), fmt.Sprintf(form, roughly(max(d, 0)))}
}

func roughly(d time.Duration) string {
	switch {
	case d < 100*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}

// form is an action that asks for a reason before it is taken.
type form struct {
	frame
	// Label opens it, and Button takes it.
	Label, Button, Action string
	Fields                url.Values
}

func formOf(f frame, label, button, action string, pairs ...string) form {
	return form{f, label, button, action, query(pairs...)}
}
