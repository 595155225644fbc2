package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/names"
)

func (c *cli) checkpointCommand() *cobra.Command {
	var work string
	cmd := &cobra.Command{
		Use:   "checkpoint LOCK",
		Short: "Show and save a lock's watermark and steps",
		Example: `  signalbox checkpoint nightly-load --work 2027-01-04
  signalbox checkpoint save --step extract      # under 'signalbox lock run'`,
		Args:              oneName,
		ValidArgsFunction: c.completeLock,
		RunE: func(cmd *cobra.Command, args []string) error {
			if names.Same(args[0], c.Getenv("SIGNALBOX_LOCK")) {
				work = cmp.Or(work, c.Getenv("SIGNALBOX_WORK"))
			}
			var reply api.Checkpoint
			if err := c.get(cmd.Context(), "/checkpoints", queryOf("lock", args[0], "work", work), &reply); err != nil {
				return err
			}
			return c.show(reply, func() { c.printCheckpoint(reply) })
		},
	}
	cmd.Flags().StringVar(&work, "work", "", "also show the steps of this window or business date")
	cmd.AddCommand(c.saveCommand(), c.discardCommand())
	return cmd
}

func (c *cli) saveCommand() *cobra.Command {
	var req api.SaveRequest
	cmd := &cobra.Command{
		Use:   "save [LOCK]",
		Short: "Save a step, a watermark or the completion of some work",
		Long:  "Save a step, a watermark or the completion of some work.\n\nUnder 'signalbox lock run' the lock, owner and token come from the environment.",
		Example: `  signalbox checkpoint save --step extract --value 1200
  signalbox checkpoint save --watermark 2027-01-05T00:00:00Z --complete`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: c.completeLock,
		RunE: func(cmd *cobra.Command, args []string) error {
			inherited, _ := strconv.ParseInt(c.Getenv("SIGNALBOX_TOKEN"), 10, 64)
			req.Proof = api.Proof{
				Lock:  cmp.Or(strings.Join(args, ""), c.Getenv("SIGNALBOX_LOCK")),
				Owner: cmp.Or(req.Owner, c.Getenv("SIGNALBOX_OWNER")),
				Token: cmp.Or(req.Token, api.Number(inherited)),
			}
			if req.Lock == "" || req.Owner == "" || req.Token == 0 {
				return errors.New("only a holder can save: give the lock's name, --owner and --token, or hold it with 'signalbox lock run'")
			}
			return ask(cmd.Context(), c, "/checkpoints/save", req, func(reply api.SaveReply) (bool, string) {
				return reply.Saved, reply.Reason
			})
		},
	}
	addProofFlags(cmd, &req.Proof)
	cmd.Flags().StringVar(&req.Work, "work", "", "the window or business date (default: the one that the lock was taken for)")
	cmd.Flags().StringVar(&req.Step, "step", "", "the name of a step that is done")
	cmd.Flags().StringVar(&req.Value, "value", "", "text to keep with the step")
	cmd.Flags().StringVar(&req.Watermark, "watermark", "", "how far the source has been loaded")
	cmd.Flags().BoolVar((*bool)(&req.Complete), "complete", false, "the work is finished: drop its steps")
	return cmd
}

func (c *cli) discardCommand() *cobra.Command {
	var req api.DiscardRequest
	cmd := &cobra.Command{
		Use:               "discard LOCK --work WORK --reason WHY",
		Short:             "Forget an unfinished window, so that its next run starts afresh",
		Example:           `  signalbox checkpoint discard nightly-load --work 2027-01-04 --reason "cleaned up by hand"`,
		Args:              oneName,
		ValidArgsFunction: c.completeLock,
		RunE: func(cmd *cobra.Command, args []string) error {
			req.Lock = args[0]
			return ask(cmd.Context(), c, "/checkpoints/discard", req, func(reply api.DiscardReply) (bool, string) {
				if !reply.Discarded {
					return false, fmt.Sprintf("%s has no unfinished window %s.", req.Lock, req.Work)
				}
				return true, fmt.Sprintf("Discarded %s.", req.Work)
			})
		},
	}
	cmd.Flags().StringVar(&req.Work, "work", "", "the window or business date")
	require(cmd, "work")
	addReasonFlag(cmd, &req.Reason)
	return cmd
}

func (c *cli) printCheckpoint(saved api.Checkpoint) {
	c.say("Watermark: %s", cmp.Or(orZero(saved.Watermark), "none"))
	c.say("")
	var windows, steps [][]string
	for _, w := range saved.Unfinished {
		windows = append(windows, []string{w.Work, w.Owner, when(w.Since), number(w.Steps)})
	}
	c.table("UNFINISHED\tLAST OWNER\tSINCE\tSTEPS", windows, "No work is unfinished.")
	if saved.Work == "" {
		return
	}
	for _, name := range saved.Steps {
		steps = append(steps, []string{name, saved.Values[name]})
	}
	c.say("")
	c.table("STEP\tVALUE", steps, "No step of "+saved.Work+" is saved.")
}
