package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/signalbox-hq/signalbox/internal/auth"
	"github.com/signalbox-hq/signalbox/internal/config"
	"github.com/signalbox-hq/signalbox/internal/fault"
	"github.com/signalbox-hq/signalbox/internal/names"
)

func (c *cli) keyCommand() *cobra.Command {
	var entry config.Key
	create := &cobra.Command{
		Use:   "create --role ROLE",
		Short: "Print a new API key, and the hash to configure",
		Example: `  signalbox key create --role operator --name on-call
  signalbox key create --role pipeline --name sales-east --region eastus`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return c.createKey(entry) },
	}
	addWordFlag(create, &entry.Role, "role", "reader, pipeline or operator", string(config.Reader), string(config.Pipeline), string(config.Operator))
	create.Flags().StringVar(&entry.Name, "name", "", "what the audit log calls this caller (default: the role and the end of the hash)")
	create.Flags().StringVar(&entry.Region, "region", "", "the only region that this caller may speak for")

	cmd := &cobra.Command{Use: "key", Short: "Make API keys", Example: create.Example, Args: orSubcommand(0)}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(create)
	return cmd
}

func (c *cli) createKey(entry config.Key) error {
	if err := fault.First(entry.Role.Check(), names.Optional("--name", entry.Name)); err != nil {
		return err
	}
	secret := auth.NewKey()
	entry.Hash = auth.HashKey(secret)
	entry.Name = cmp.Or(entry.Name, string(entry.Role)+"-"+entry.Hash[len(entry.Hash)-6:])
	return c.show(struct {
		Secret string `json:"key"`
		config.Key
	}{secret, entry}, func() {
		c.say("The key is shown only now. Callers send it as 'Authorization: Bearer KEY'.")
		c.say("")
		c.say("%s", secret)
		c.say("")
		c.say("Add its hash to the configuration:")
		c.say("")
		c.say("auth:")
		c.say("  keys:")
		c.say("    - name: %s", strconv.Quote(entry.Name))
		c.say("      role: %s", entry.Role)
		c.say("      hash: %s", entry.Hash)
		if entry.Region != "" {
			c.say("      region: %s", strconv.Quote(entry.Region))
		}
	})
}
