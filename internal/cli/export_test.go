package cli

import "github.com/spf13/cobra"

// Commands returns the tree of commands, for reading only.
func Commands() *cobra.Command { return newRoot(new(cli)) }
