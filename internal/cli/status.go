package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/health"
	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/recovery"
)

func (c *cli) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show primaries, checks that are not up, recoveries, locks in use, the state of the datasets, the buses and recent alerts",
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
		Checks        []api.Check            `json:"checks"`
		Recoveries    []api.RecoveryReply    `json:"recoveries"`
		Locks         []api.Lock             `json:"locks"`
		Orchestration api.OrchestrationReply `json:"orchestration"`
		Buses         []api.Bus              `json:"buses"`
		Alerts        []api.Event            `json:"alerts"`
	}
	if status.Groups, err = c.groups(ctx, ""); err != nil {
		return err
	}
	var buses api.BusesReply
	var alerts api.AuditReply
	if err := c.together(
		func(c *cli) (err error) { status.Checks, err = c.checks(ctx, queryOf()); return err },
		func(c *cli) (err error) { status.Recoveries, err = c.unfinished(ctx, status.Groups); return err },
		func(c *cli) (err error) { status.Locks, err = c.locks(ctx, queryOf("inUse", "true")); return err },
		func(c *cli) error { return c.get(ctx, "/orchestration", nil, &status.Orchestration) },
		func(c *cli) error { return c.get(ctx, "/bus", nil, &buses) },
		func(c *cli) (err error) {
			alerts, err = c.events(ctx, queryOf("alerts", "true", "since", ago(24*time.Hour)), mostAlerts)
			return err
		},
	); err != nil {
		return err
	}
	status.Buses, status.Alerts = buses.Buses, alerts.Events
	return c.show(status, func() {
		c.printGroups(status.Groups)
		c.say("")
		c.printTrouble(status.Checks, status.Recoveries)
		c.printLocks(status.Locks, "No lock is in use.")
		c.say("")
		if o := status.Orchestration; o.Total() > 0 {
			c.printSummary(o)
			c.say("")
		}
		if len(status.Buses) > 0 {
			c.printBuses(status.Buses)
			c.say("")
		}
		c.printEvents(alerts, "No alerts in the last 24 hours.", "signalbox audit --alerts")
	})
}

// unfinished returns the recoveries that are not complete.
func (c *cli) unfinished(ctx context.Context, groups []api.Group) (all []api.RecoveryReply, err error) {
	for _, g := range groups {
		if orZero(g.Epoch) < 2 || len(g.Regions) < 2 || g.Problem != nil {
			continue
		}
		var reply api.RecoveryReply
		if err := c.get(ctx, recoveryPath(g.Name, ""), nil, &reply); err != nil {
			return nil, err
		}
		if reply.State != recovery.Complete && reply.State != recovery.NoPlan {
			all = append(all, reply)
		}
	}
	return all, nil
}

func (c *cli) printTrouble(checks []api.Check, recoveries []api.RecoveryReply) {
	if len(checks) > 0 {
		c.printChecks(slices.DeleteFunc(checks, func(check api.Check) bool { return check.State == health.Up }), "Every check is up.")
		c.say("")
	}
	for _, r := range recoveries {
		c.say("The recovery of %s is %s: signalbox recovery %s", r.Group, r.State, names.Argument(r.Group))
		c.say("")
	}
}
