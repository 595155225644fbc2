package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/orchestration"
)

func (c *cli) orchestrationCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "orchestration",
		Short: "Show the refresh mode, or turn automatic refreshing on or off",
		Example: `  signalbox orchestration
  signalbox orchestration automatic --dry-run
  signalbox orchestration manual`,
		Args: orSubcommand(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var reply api.OrchestrationReply
			if err := c.get(cmd.Context(), "/orchestration", nil, &reply); err != nil {
				return err
			}
			return c.show(reply, func() { c.printSummary(reply) })
		},
	}
	cmd.AddCommand(c.automaticCommand(), c.manualCommand())
	return cmd
}

func (c *cli) automaticCommand() *cobra.Command {
	req := api.ModeRequest{Mode: orchestration.Automatic}
	cmd := &cobra.Command{
		Use:   "automatic",
		Short: "Refresh datasets when their sources change",
		Long: `Refresh datasets when their sources change.

It first checks that the engines are running. Unless --start is fresh, every dataset that has a job is then refreshed.`,
		Example: `  signalbox orchestration automatic --dry-run
  signalbox orchestration automatic --start fresh`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.setMode(cmd.Context(), req) },
	}
	addWordFlag(cmd, &req.Start, "start", "outdated (the default) refreshes everything; fresh takes the datasets as they are",
		string(orchestration.StartOutdated), string(orchestration.StartFresh))
	cmd.Flags().BoolVar((*bool)(&req.Force), "force", false, "with --start fresh, also discard the changes that have been recorded")
	cmd.Flags().BoolVar((*bool)(&req.DryRun), "dry-run", false, "show the plan, and change nothing")
	addNoteFlag(cmd, &req.Reason)
	return cmd
}

func (c *cli) manualCommand() *cobra.Command {
	req := api.ModeRequest{Mode: orchestration.Manual}
	cmd := &cobra.Command{
		Use:     "manual",
		Short:   "Go on tracking states, but start nothing unasked",
		Example: `  signalbox orchestration manual --reason "warehouse upgrade"`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return c.setMode(cmd.Context(), req) },
	}
	addNoteFlag(cmd, &req.Reason)
	return cmd
}

func (c *cli) setMode(ctx context.Context, req api.ModeRequest) error {
	var reply api.ModeReply
	if err := c.post(ctx, "/orchestration/mode", req, &reply); err != nil {
		return err
	}
	err := c.show(reply, func() {
		if dry := bool(req.DryRun) && reply.Mode != req.Mode; dry {
			c.printPlan(reply)
		} else if reply.Pending > 0 {
			c.say("The mode is %s, and %s to be refreshed. To follow it: signalbox dataset --watch", reply.Mode, datasetsAre(reply.Pending))
		} else {
			c.say("The mode is %s.", reply.Mode)
		}
	})
	if err == nil && len(reply.Problems) > 0 {
		return exitError{status: exitRefused}
	}
	return err
}

func (c *cli) printPlan(plan api.ModeReply) {
	c.say("Nothing was changed. In automatic mode, %s to be refreshed.", datasetsAre(plan.Pending))
	for _, name := range plan.Plan {
		c.say("  %s", name)
	}
	if more := plan.Pending - len(plan.Plan); more > 0 {
		c.say("  and %d more", more)
	}
	for _, problem := range plan.Problems {
		c.say("It would be refused: %s.", problem)
	}
}

func datasetsAre(n int) string {
	if n == 1 {
		return "1 dataset is"
	}
	return fmt.Sprintf("%d datasets are", n)
}

func (c *cli) printSummary(s api.OrchestrationReply) {
	mode := "The refresh mode is " + string(s.Mode)
	if s.Since != nil {
		mode += fmt.Sprintf(" (%s, %s)", orZero(s.By), when(*s.Since))
	}
	counts := []string{fmt.Sprint(s.Normal, " normal"), fmt.Sprint(s.Refreshing+s.RefreshingOutdated, " refreshing"), fmt.Sprint(s.Outdated, " outdated")}
	c.say("%s. Datasets: %s. Runs going: %d.", mode, strings.Join(counts, ", "), s.Runs)
	if !s.InCharge {
		c.say("This server's configuration is not the one in charge, so it starts nothing.")
	}
}
