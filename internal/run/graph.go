package run

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/model/plan"
)

// walk performs each operation once those before it have succeeded, side by side. The first failure stops the others, but for
// those of a release that has begun. It returns once none is running.
func walk(ctx context.Context, graph plan.Graph, perform func(context.Context, plan.Operation) error) error {
	group, untilFailure := errgroup.WithContext(ctx)
	nodes := make([]node, len(graph))
	for i := range nodes {
		nodes[i].ended = make(chan struct{})
	}

	for i, op := range graph {
		group.Go(func() error {
			defer close(nodes[i].ended)
			mayStart, running := untilFailure, untilFailure
			if !op.Release.IsZero() {
				running = ctx
			}
			for _, before := range op.After {
				if <-nodes[before].ended; !nodes[before].succeeded {
					return nil // That one has the error.
				}
				if graph[before].Release == op.Release {
					mayStart = running
				}
			}
			if err := mayStart.Err(); err != nil {
				return err
			}

			err := perform(running, op)
			nodes[i].succeeded = err == nil
			return err
		})
	}
	return group.Wait()
}

// node is how far an operation has come. succeeded may be read once ended is closed.
type node struct {
	ended     chan struct{}
	succeeded bool
}
