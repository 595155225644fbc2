package web

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/orchestration"
)

type datasetsPage struct {
	Summary           api.OrchestrationReply
	Text, State, Sort string
	States            []orchestration.State
	api.SearchReply
	Number, Pages  int
	Previous, Next string
	Graph          picture
	// Focus is the dataset that the graph is drawn around, or "" if it is whole.
	Focus string
}

// With returns the address of the same search with other values.
func (p datasetsPage) With(pairs ...string) string {
	return link("datasets", append([]string{"text", p.Text, "state", p.State, "sort", p.Sort}, pairs...)...)
}

func datasets(v *visit) {
	p := datasetsPage{
		Summary: v.get[api.OrchestrationReply]("/orchestration"), Text: v.param("text"), State: strings.ToUpper(v.param("state")), Sort: v.param("sort"), Focus: v.param("focus"),
		States: orchestration.States(),
	}
	p.SearchReply = v.get[api.SearchReply]("/datasets/search", "text", p.Text, "state", p.State, "sort", p.Sort, "page", v.param("page"))
	p.Number, _ = strconv.Atoi(cmp.Or(v.param("page"), "1")) // the call has checked it
	p.Pages = (p.Total + api.SearchPage - 1) / api.SearchPage
	if p.Number > 1 {
		p.Previous = p.With("page", strconv.Itoa(max(1, min(p.Number-1, p.Pages))))
	}
	if p.Number < p.Pages {
		p.Next = p.With("page", strconv.Itoa(p.Number+1))
	}
	if p.Focus == "" && len(p.Datasets) > 0 && p.Summary.Total() > orchestration.MostNeighbours {
		p.Focus = p.Datasets[0].Name
	}
	p.Graph = draw(v.get[api.GraphReply]("/datasets/graph", "dataset", p.Focus).Nodes, p.Focus)
	v.show("datasets", "Orchestration", p)
}

func dataset(v *visit) {
	name := v.param("name")
	v.show("dataset", name, struct {
		api.Explanation
		History api.RefreshesReply
		Graph   picture
	}{
		v.get[api.Explanation]("/datasets/explain", "dataset", name),
		v.get[api.RefreshesReply]("/datasets/runs", "dataset", name, "limit", "20", "after", v.param("after")),
		draw(v.get[api.GraphReply]("/datasets/graph", "dataset", name).Nodes, name),
	})
}

// mode shows what each way of turning refreshing on would do.
func mode(v *visit) {
	type option struct {
		Start orchestration.Start
		api.ModeReply
	}
	const mostShown = 12
	page := struct {
		Summary api.OrchestrationReply
		Options []option
	}{Summary: v.get[api.OrchestrationReply]("/orchestration")}
	for _, start := range []orchestration.Start{orchestration.StartFresh, orchestration.StartOutdated} {
		if v.err == nil && page.Summary.Mode == orchestration.Manual {
			o := option{Start: start}
			o.ModeReply, v.err = v.call[api.ModeReply](http.MethodPost, "/orchestration/mode", query("mode", string(orchestration.Automatic), "start", string(start), "dryRun", "true"))
			o.Plan = o.Plan[:min(len(o.Plan), mostShown)]
			page.Options = append(page.Options, o)
		}
	}
	v.show("mode", "Refresh mode", page)
}
