package web

import (
	"bytes"
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/trace"
)

// visit is one request for a page. Its first error is shown in place of the page.
type visit struct {
	*room
	w      http.ResponseWriter
	r      *http.Request
	caller auth.Caller
	err    error
}

// open serves a page that needs no credentials.
func (r *room) open(show func(*visit)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		v := &visit{room: r, w: w, r: request.WithContext(trace.Begin(w, request))}
		if show(v); v.err == nil {
			return
		}
		status := api.StatusOf(v.err)
		if status >= http.StatusInternalServerError {
			r.Log.ErrorContext(v.r.Context(), "a page failed", "page", request.Pattern, "error", v.err)
		}
		v.write(status, "error", "That did not work", fault.Public(v.err).Message)
	}
}

func (r *room) page(show func(*visit)) http.HandlerFunc {
	return r.open(func(v *visit) {
		switch v.caller, v.err = v.identify(); {
		case fault.ClassOf(v.err) == fault.Unauthenticated:
			v.err = nil
			v.askToSignIn(http.StatusUnauthorized, "")
		case v.err == nil:
			show(v)
		}
	})
}

// param returns a value of the page's query.
func (v *visit) param(name string) string { return v.r.URL.Query().Get(name) }

// query makes one of the names and values whose value is not empty.
func query(pairs ...string) url.Values {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			values.Set(pair[0], pair[1])
		}
	}
	return values
}

func (v *visit) call[Reply any](method, path string, fields url.Values) (Reply, error) {
	answer, err := v.api.Call(v.r.Context(), v.caller, method, path, fields)
	reply, _ := answer.(Reply)
	return reply, err
}

// get makes a call that the page cannot do without.
func (v *visit) get[Reply any](path string, pairs ...string) (reply Reply) {
	if v.err == nil {
		reply, v.err = v.call[Reply](http.MethodGet, path, query(pairs...))
	}
	return reply
}

// frame is what every template is given.
type frame struct {
	Title, Section string
	// Here is the page's own address, to which a form returns.
	Here           string
	Caller         auth.Caller
	IsOperator     bool
	CanSignOut     bool
	Now            time.Time
	RefreshSeconds int
	Demo           *demoFrame
	Page           any
}

// Who is the caller's name without the object id that follows a person's.
func (f frame) Who() string {
	name, _, _ := strings.Cut(f.Caller.Name, " (")
	return name
}

type demoFrame struct{ Outage, Primary string }

func (v *visit) show(name, title string, page any) {
	if v.err == nil {
		v.write(http.StatusOK, name, title, page)
	}
}

func (v *visit) write(status int, name, title string, page any) {
	f := frame{
		Title: title, Section: cmp.Or(sections[name], name), Here: v.r.URL.RequestURI(), Caller: v.caller, IsOperator: v.caller.Role.Includes(config.Operator),
		CanSignOut: v.bearer() != nil && v.caller.Name != "", Now: v.DB.Clock(), Page: page,
	}
	switch {
	case v.r.Method != http.MethodGet:
		f.Here = local(v.r.PostFormValue("back"))
	case status == http.StatusBadRequest || status == http.StatusNotFound:
		f.Here = link("")
	case status == http.StatusOK && name != "signin" && name != "mode" || status >= http.StatusInternalServerError:
		f.RefreshSeconds = v.refreshSeconds()
	}
	if v.demo != nil {
		f.Demo = v.demoFrame()
	}
	var text bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&text, "layout", f); err != nil {
		v.Log.ErrorContext(v.r.Context(), "a page could not be written", "page", name, "error", err)
		http.Error(v.w, "This page could not be written. The server's log has the cause.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = text.WriteTo(v.w) // a browser that has gone asks again
}

// sections holds the pages that are not named after their entry in the menu.
var sections = map[string]string{"dataset": "datasets", "mode": "datasets"}

// refreshSeconds is longer on Table Storage, where each read is a round trip and is billed.
func (r *room) refreshSeconds() int {
	if r.DB.IsExclusive() {
		return 1
	}
	return 5
}

// local returns an address if it is one of the pages', and otherwise the first page's.
func local(address string) string {
	if u, err := url.Parse(address); err != nil || !strings.HasPrefix(address, Prefix+"/") || strings.Contains(u.Path, "..") || strings.HasPrefix(u.Path, Prefix+"/signin") {
		return Prefix + "/"
	}
	return address
}
