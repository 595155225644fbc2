package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/orchestration"
)

// notation is a language for drawing graphs. Each of its formats takes node numbers, since names can be any text.
type notation struct {
	open, close string
	// node takes a number, a label and a colour. Edges take two numbers.
	node, edge, dottedEdge, optionalEdge string
	lineBreak                            string
	escape                               func(string) string
}

var notations = map[string]notation{
	"mermaid": {
		open: "flowchart LR", node: "  n%d[\"%s\"]\n  style n%[1]d fill:%[3]s,color:#000", lineBreak: "<br>",
		edge: "  n%d --> n%d", dottedEdge: "  n%d -. passive .-> n%d", optionalEdge: "  n%d -- optional --> n%d",
		escape: mermaidText,
	},
	"dot": {
		open: "digraph datasets {\n  rankdir=LR\n  node [shape=box, style=filled]", close: "}", node: `  n%d [label="%s", fillcolor="%s"]`, lineBreak: `\n`,
		edge: "  n%d -> n%d", dottedEdge: "  n%d -> n%d [style=dashed, label=passive]", optionalEdge: "  n%d -> n%d [label=optional]",
		escape: strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace,
	},
}

var colours = map[orchestration.State]string{
	orchestration.Normal: "#c8e6c9", orchestration.Refreshing: "#bbdefb", orchestration.RefreshingOutdated: "#ffe0b2", orchestration.Outdated: "#ffcdd2",
}

// mermaidText writes as a number each character that Mermaid, Markdown or HTML might act on.
func mermaidText(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if strings.ContainsRune("\"#&<>`*\\$%[]{}:;", r) {
			fmt.Fprintf(&safe, "#%d;", r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func (c *cli) graphCommand() *cobra.Command {
	var format string
	cmd := &cobra.Command{
		Use:               "graph [NAME]",
		Short:             "Print the datasets, or one's ancestors and descendants, as Mermaid or DOT",
		Example:           "  signalbox dataset graph\n  signalbox dataset graph clean.orders --format dot | dot -Tsvg > orders.svg",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.completeDataset,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := names.OneOf("--format", format, "mermaid", "dot"); err != nil {
				return err
			}
			datasets, err := c.datasets(cmd.Context(), queryOf())
			if err == nil && len(args) == 1 {
				datasets, err = relativesOf(args[0], datasets)
			}
			if err != nil {
				return err
			}
			return c.show(api.DatasetsReply{Datasets: datasets}, func() { c.draw(notations[cmp.Or(format, "mermaid")], datasets) })
		},
	}
	addWordFlag(cmd, &format, "format", "mermaid (the default) or dot", "mermaid", "dot")
	return cmd
}

func (c *cli) draw(n notation, datasets []api.Dataset) {
	var out strings.Builder
	fmt.Fprintln(&out, n.open)
	number := map[string]int{}
	for i, d := range datasets {
		number[d.Name] = i
		fmt.Fprintf(&out, n.node+"\n", i, n.escape(printable(d.Name))+n.lineBreak+string(d.State), colours[d.State])
	}
	for i, d := range datasets {
		for _, source := range d.Sources {
			edge := n.edge
			if source.Passive {
				edge = n.dottedEdge
			} else if source.Optional {
				edge = n.optionalEdge
			}
			if from, drawn := number[source.Name]; drawn {
				fmt.Fprintf(&out, edge+"\n", from, i)
			}
		}
	}
	fmt.Fprintln(c.Stdout, strings.TrimSpace(out.String()+n.close))
}

func relativesOf(name string, datasets []api.Dataset) ([]api.Dataset, error) {
	up, down := map[string][]string{}, map[string][]string{}
	var known []string
	for _, d := range datasets {
		known = append(known, d.Name)
		for _, source := range d.Sources {
			up[d.Name], down[source.Name] = append(up[d.Name], source.Name), append(down[source.Name], d.Name)
		}
	}
	if !slices.Contains(known, name) {
		return nil, fmt.Errorf("there is no dataset %s; %s", names.Quote(name), names.Hint(name, known))
	}
	ancestors, descendants := reachable(name, up), reachable(name, down)
	return slices.DeleteFunc(datasets, func(d api.Dataset) bool { return !ancestors[d.Name] && !descendants[d.Name] }), nil
}

func reachable(from string, links map[string][]string) map[string]bool {
	reached := map[string]bool{from: true}
	for next := []string{from}; len(next) > 0; next = next[1:] {
		for _, name := range links[next[0]] {
			if !reached[name] {
				reached[name], next = true, append(next, name)
			}
		}
	}
	return reached
}
