// Package grace gives an interrupted run the time to record what it has done.
package grace

import (
	"context"
	"time"
)

const period = 2 * time.Minute

// After returns a context that is cancelled only a while after ctx is.
func After(ctx context.Context) (context.Context, context.CancelFunc) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(period):
			cancel()
		case <-detached.Done():
		}
	})
	return detached, func() { stop(); cancel() }
}
