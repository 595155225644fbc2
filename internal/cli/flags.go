package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/api"
	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/names"
)

// seconds is a flag that is written as a duration, such as 90s or 7d.
type seconds api.Seconds

func (s *seconds) Type() string { return "duration" }

func (s *seconds) String() string {
	if *s == 0 {
		return ""
	}
	return s.duration().String()
}

func (s *seconds) Set(text string) error {
	d, err := config.ParseDuration(text)
	*s = seconds(api.SecondsOf(d))
	return err
}

func (s *seconds) duration() time.Duration { return time.Duration(*s) * time.Second }

func addReasonFlag(cmd *cobra.Command, reason *string) {
	addNoteFlag(cmd, reason)
	require(cmd, "reason")
}

// addNoteFlag adds a reason that can be left out.
func addNoteFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "why, for the audit log")
}

// addWordFlag adds a flag whose values the shell can complete.
func addWordFlag[Word ~string](cmd *cobra.Command, word *Word, name, usage string, words ...string) {
	cmd.Flags().Var(wordValue[Word]{word}, name, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

type wordValue[Word ~string] struct{ word *Word }

func (wordValue[Word]) Type() string     { return "string" }
func (v wordValue[Word]) String() string { return string(*v.word) }

func (v wordValue[Word]) Set(text string) error {
	*v.word = names.Word(Word(text))
	return nil
}

func require(cmd *cobra.Command, flags ...string) {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
}

// oneName accepts exactly the argument that the command's usage line names.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one name, not %d; usage: %s", len(args), cmd.UseLine())
	}
	return nil
}

// orSubcommand is the argument check of a command that has subcommands and
// takes at most so many names. Anything more is taken for a misspelt subcommand.
func orSubcommand(most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) <= most {
			return nil
		}
		var known []string
		for _, sub := range cmd.Commands() {
			known = append(known, sub.Name())
		}
		return fmt.Errorf("'%s' has no command %s; %s", cmd.CommandPath(), names.Quote(args[0]), names.Hint(args[0], known))
	}
}
