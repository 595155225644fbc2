package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/names"
	"github.com/signalbox-hq/signalbox/internal/store"
	"github.com/signalbox-hq/signalbox/witness"
)

// pollEvery paces every command that waits for the server.
const pollEvery = time.Second

func (c *cli) failoverCommand() *cobra.Command {
	var req api.FailoverRequest
	var watch bool
	cmd := &cobra.Command{
		Use:   "failover GROUP --to REGION --reason WHY",
		Short: "Move the primary, once admitted runs have ended or by force",
		Long: `Move the primary.

A planned failover stops admitting runs, and moves when those admitted have ended.
With --force it moves at once, even in mid-drain, and voids the old region's locks;
runs there may still be writing.`,
		Example: `  signalbox witness failover sales --to centralus --reason "east maintenance" --watch
  signalbox witness failover sales --to centralus --reason "east is down" --force`,
		RunE: func(cmd *cobra.Command, args []string) error {
			reply, err := c.failover(cmd.Context(), args[0], req)
			if err != nil {
				return err
			}
			if watch {
				return c.watch(cmd.Context(), reply)
			}
			return c.showWitness(reply)
		},
	}
	cmd.Flags().StringVar(&req.To, "to", "", "the new primary `region`")
	cmd.Flags().BoolVar((*bool)(&req.Force), "force", false, "move now, without waiting for admitted runs")
	cmd.Flags().Int64Var((*int64)(&req.ExpectEpoch), "expect-epoch", 0, "refuse unless the group is at this epoch (default: the present one)")
	cmd.Flags().Var((*seconds)(&req.DrainSeconds), "timeout", "cancel the drain if it has not finished by then (default: the group's drainTimeout)")
	cmd.Flags().BoolVar(&watch, "watch", false, "wait until the drain has finished")
	addReasonFlag(cmd, &req.Reason)
	require(cmd, "to")
	return cmd
}

func (c *cli) failover(ctx context.Context, group string, req api.FailoverRequest) (reply api.WitnessReply, err error) {
	if req.ExpectEpoch == 0 {
		// From the list, which also answers for a group whose primary is no longer configured.
		groups, err := c.groups(ctx, group)
		switch {
		case err != nil:
			return reply, err
		case len(groups) != 1:
			return reply, errors.New("the group's name is empty")
		case groups[0].Epoch == nil:
			return reply, errors.New(orZero(groups[0].Problem))
		}
		req.ExpectEpoch = api.Number(*groups[0].Epoch)
	}
	err = c.post(ctx, groupPath(group, "/failover"), req, &reply)
	return reply, err
}

func (c *cli) cancelCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:     "cancel GROUP --reason WHY",
		Short:   "Cancel a planned failover that is still draining",
		Example: `  signalbox witness cancel sales --reason "maintenance is postponed"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var now api.WitnessReply
			if err := c.get(cmd.Context(), groupPath(args[0], ""), nil, &now); err != nil {
				return err
			}
			if now.Drain == nil {
				return fmt.Errorf("group %s is not draining; its primary is %s", now.Group, now.Primary)
			}
			reply, err := c.failover(cmd.Context(), args[0], api.FailoverRequest{To: now.Primary, ExpectEpoch: api.Number(now.Epoch), Reason: reason})
			if err != nil {
				return err
			}
			return c.showWitness(reply)
		},
	}
	addReasonFlag(cmd, &reason)
	return cmd
}

func (c *cli) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "watch GROUP",
		Short:   "Follow a planned failover until it has moved or been cancelled",
		Example: `  signalbox witness watch sales`,
		RunE: func(cmd *cobra.Command, args []string) error {
			var now api.WitnessReply
			if err := c.get(cmd.Context(), groupPath(args[0], ""), nil, &now); err != nil {
				return err
			}
			return c.watch(cmd.Context(), now)
		},
	}
}

// watch follows a drain to its end, and fails if the primary did not move.
func (c *cli) watch(ctx context.Context, now api.WitnessReply) error {
	target, shown := now.Primary, 0
	for now.Drain != nil {
		target = now.Drain.To
		runs, err := c.runs(ctx, now.Group, witness.Admitted)
		if err == nil && len(runs) > 0 && len(runs) != shown && !c.json {
			c.say("Draining to %s until %s. Waiting for:", target, when(now.Drain.Deadline))
			c.printRuns(runs)
			shown = len(runs)
		}
		if err := store.Sleep(ctx, pollEvery); err != nil {
			return errors.New("stopped watching; the drain goes on")
		}
		var next api.WitnessReply
		if err := c.get(ctx, groupPath(now.Group, ""), nil, &next); err == nil {
			now = next
		} else if !errors.Is(err, errNoAnswer) {
			return err
		}
	}
	if err := c.showWitness(now); err != nil || names.SameRegion(now.Primary, target) {
		return err
	}
	return exitError{exitRefused, fmt.Errorf("the drain ended without a move to %s; 'signalbox witness history' says why", target)}
}

func (c *cli) showWitness(w api.WitnessReply) error {
	return c.show(w, func() {
		c.say("The primary of %s is %s, at epoch %d.", w.Group, w.Primary, w.Epoch)
		if w.Drain != nil {
			c.say("It is draining to %s, and gives up at %s. Follow it with: signalbox witness watch %s", w.Drain.To, when(w.Drain.Deadline), names.Quote(w.Group))
		}
	})
}
