// Signalbox decides which data pipeline may run, where and when.
package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/signalbox-hq/signalbox/internal/cli"
)

func main() {
	// The live heap is a few megabytes, so by default it is collected very often.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	exitAfter(func(ctx context.Context) int {
		return cli.Main(ctx, cli.Env{
			Args: os.Args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv,
			Credential: func() (azcore.TokenCredential, error) { return azidentity.NewDefaultAzureCredential(nil) },
		})
	})
}
