package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/api"
)

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show primaries, locks in use, the state of the datasets and recent alerts",
		Example: `  signalbox status
  signalbox status --server https://signalbox.example.com --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.status(cmd.Context()) },
	}
}

func (c *cli) status(ctx context.Context) (err error) {
	const mostAlerts = 10
	var status struct {
		Groups        []api.Group            `json:"groups"`
		Locks         []api.Lock             `json:"locks"`
		Orchestration api.OrchestrationReply `json:"orchestration"`
		Alerts        []api.Event            `json:"alerts"`
	}
	if status.Groups, err = c.groups(ctx, ""); err != nil {
		return err
	}
	if status.Locks, err = c.locks(ctx, queryOf("inUse", "true")); err != nil {
		return err
	}
	if err := c.get(ctx, "/orchestration", nil, &status.Orchestration); err != nil {
		return err
	}
	alerts, err := c.events(ctx, queryOf("alerts", "true", "since", ago(24*time.Hour)), mostAlerts)
	if err != nil {
		return err
	}
	status.Alerts = alerts.Events
	return c.show(status, func() {
		c.printGroups(status.Groups)
		c.say("")
		c.printLocks(status.Locks, "No lock is in use.")
		c.say("")
		if o := status.Orchestration; o.Normal+o.Refreshing+o.RefreshingOutdated+o.Outdated > 0 {
			c.printSummary(o)
			c.say("")
		}
		c.printEvents(alerts, "No alerts in the last 24 hours.", "signalbox audit --alerts")
	})
}
