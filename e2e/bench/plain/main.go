// Command plain is what a user of the Automation API would write. Its argument is up, preview-up, up-refresh or drift.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/belay/belay/e2e/bench/program"
)

func main() {
	ctx := context.Background()
	stack, err := auto.UpsertStackInlineSource(ctx, "dev", "bench", program.Run, auto.WorkDir("."))
	switch {
	case err != nil:
	case os.Args[1] == "up":
		_, err = stack.Up(ctx)
	case os.Args[1] == "preview-up": // As `pulumi up --yes` does.
		if _, err = stack.Preview(ctx); err == nil {
			_, err = stack.Up(ctx)
		}
	case os.Args[1] == "drift":
		_, err = stack.PreviewRefresh(ctx)
	default:
		_, err = stack.Up(ctx, optup.Refresh())
	}

	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
