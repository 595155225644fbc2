package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/api"
)

func (c *cli) engineCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "engine [NAME]",
		Short:   "Show whether the server can reach each engine",
		Long:    "Show whether the server can reach each engine.\n\nIt exits with status 75 if one cannot be used.",
		Example: "  signalbox engine\n  signalbox engine adf-east --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var reply api.EnginesReply
			if err := c.get(cmd.Context(), "/engines", queryOf("name", strings.Join(args, "")), &reply); err != nil {
				return err
			}
			err := c.show(reply, func() { c.printEngines(reply.Engines) })
			if err == nil && (len(reply.Engines) < len(args) || slices.ContainsFunc(reply.Engines, func(e api.Engine) bool { return !e.Healthy })) {
				return exitError{status: exitRefused}
			}
			return err
		},
	}
}

func (c *cli) printEngines(engines []api.Engine) {
	var rows [][]string
	for _, e := range engines {
		health := cmp.Or(orZero(e.Problem), "answers")
		if !e.Checked {
			health = "not checked: it has no healthUrl"
		}
		rows = append(rows, []string{e.Name, string(e.Type), e.Factory, health})
	}
	c.table("ENGINE\tTYPE\tFACTORY\tHEALTH", rows, "No such engine is configured.")
}
