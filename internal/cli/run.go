package cli

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/engine"
	"github.com/signalbox-hq/signalbox/internal/names"
)

func (c *cli) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Explain, list, start and cancel the runs of a factory or workspace",
		Example: `  signalbox run show 2f7fdb90-5df1-4b8e-ac2f-064cfa58202b
  signalbox run list LoadSales --engine adf-east`,
		Args: orSubcommand(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, sub := range []*cobra.Command{c.runShowCommand(), c.runListCommand(), c.runStartCommand(), c.runCancelCommand()} {
		sub.Args, sub.ValidArgsFunction = oneName, cobra.NoFileCompletions
		cmd.AddCommand(sub)
	}
	return cmd
}

func addEngineFlags(cmd *cobra.Command, choice *engine.Choice) {
	cmd.Flags().StringVar(&choice.Engine, "engine", "", "the engine's name in the configuration")
	cmd.Flags().StringVar(&choice.Factory, "factory", "", "or the factory's or workspace's name in Azure")
	cmd.MarkFlagsOneRequired("engine", "factory")
}

func (c *cli) runShowCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "show RUN_ID",
		Short:   "Show what the gate told a run, and why",
		Example: `  signalbox run show 2f7fdb90-5df1-4b8e-ac2f-064cfa58202b`,
		RunE: func(cmd *cobra.Command, args []string) error {
			decisions, _, err := list(cmd.Context(), c, "/gate/decisions", queryOf("owner", args[0]), 0,
				func(p api.DecisionsReply) ([]api.Decision, *string) { return p.Decisions, p.Next })
			if err != nil {
				return err
			}
			return c.show(api.DecisionsReply{Decisions: decisions}, func() {
				var rows [][]string
				for _, d := range decisions {
					if d.Started && d.Skipped {
						d.Reason += " It has been told both to skip and to run."
					}
					rows = append(rows, []string{when(d.Time), string(d.Decision), string(d.Code), d.Group, d.Lock, orZero(d.RerunOf), d.Reason})
				}
				c.table("TIME\tDECISION\tCODE\tGROUP\tLOCK\tRERUN OF\tREASON", rows, "No run of an engine has asked the gate under that id.")
			})
		},
	}
}

func (c *cli) runListCommand() *cobra.Command {
	var req api.RunningRequest
	cmd := &cobra.Command{
		Use:     "list PIPELINE --engine ENGINE",
		Short:   "Show a pipeline's runs that are queued or in progress",
		Example: `  signalbox run list LoadSales --engine adf-east`,
		RunE: func(cmd *cobra.Command, args []string) error {
			req.Pipeline = args[0]
			var reply api.RunningReply
			if err := c.post(cmd.Context(), "/runs/running", req, &reply); err != nil {
				return err
			}
			return c.show(reply, func() {
				var rows [][]string
				for _, run := range reply.Runs {
					rows = append(rows, []string{run.RunID, run.Status, when(orZero(run.Since))})
				}
				c.table("RUN\tSTATUS\tSINCE", rows, "No run of "+req.Pipeline+" is queued or in progress.")
				if more := reply.Count - len(reply.Runs); more > 0 {
					c.say("And %d more.", more)
				}
			})
		},
	}
	addEngineFlags(cmd, &req.Choice)
	return cmd
}

func (c *cli) runStartCommand() *cobra.Command {
	var req api.StartRequest
	var parameters []string
	cmd := &cobra.Command{
		Use:   "start PIPELINE --engine ENGINE",
		Short: "Start a pipeline, at most once for each --id",
		Example: `  signalbox run start LoadSales --engine adf-east --id replay-2027-01-04 --parameter day=2027-01-04
  signalbox run start LoadTables --factory sales-east --parameter 'tables:=["orders","returns"]'`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if req.Parameters, err = parsePairs("parameter", parameters); err != nil {
				return err
			}
			if req.Pipeline = args[0]; req.ID == "" {
				req.ID = strings.ToLower(rand.Text())
			}
			err = ask(cmd.Context(), c, "/runs/start", req, func(reply api.StartReply) (bool, string) {
				return true, "The run is " + reply.RunID + "."
			})
			if errors.Is(err, errNoAnswer) {
				return fmt.Errorf("%w\nTo ask again without starting it twice, use --id %s", err, req.ID)
			}
			return err
		},
	}
	addEngineFlags(cmd, &req.Choice)
	cmd.Flags().StringVar(&req.ID, "id", "", "your name for this one run (default: a new one)")
	cmd.Flags().StringArrayVar(&parameters, "parameter", nil, "`NAME=TEXT`, or NAME:=JSON for any other type; can be repeated")
	return cmd
}

func parsePairs(flag string, pairs []string) (_ engine.Parameters, err error) {
	parameters := engine.Parameters{}
	for _, pair := range pairs {
		left, text, ok := strings.Cut(pair, "=")
		name, isJSON := strings.CutSuffix(left, ":")
		value := jsontext.Value(text)
		if !isJSON {
			value, err = json.Marshal(text)
		}
		switch {
		case !ok || err != nil || !value.IsValid():
			return nil, fmt.Errorf("--%s must be NAME=TEXT or NAME:=JSON, not %s", flag, names.Quote(pair))
		case parameters[name] != nil:
			return nil, fmt.Errorf("%s %s is given twice", flag, names.Quote(name))
		}
		parameters[name] = value
	}
	return parameters, nil
}

func (c *cli) runCancelCommand() *cobra.Command {
	var req api.CancelRequest
	cmd := &cobra.Command{
		Use:     "cancel RUN_ID --engine ENGINE --reason WHY",
		Short:   "Cancel a run and its children",
		Example: `  signalbox run cancel 2f7fdb90-5df1-4b8e-ac2f-064cfa58202b --engine adf-east --reason "it skipped the gate"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			req.RunID = args[0]
			return ask(cmd.Context(), c, "/runs/cancel", req, func(reply api.CancelReply) (bool, string) {
				if !reply.Cancelling {
					return false, "The run and its children had already ended."
				}
				return true, "The run is being cancelled. It keeps its locks until it has stopped."
			})
		},
	}
	addEngineFlags(cmd, &req.Choice)
	addReasonFlag(cmd, &req.Reason)
	return cmd
}
