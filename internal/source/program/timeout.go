package program

import (
	"cmp"
	"fmt"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/engine"
)

// The provider's own wait comes before belay's, so the run's timeout has to reach that too.

const annotationTimeout = "pulumi.com/timeoutSeconds"

// giveTimeout leaves an object the timeout that the program has given it.
func giveTimeout(r *engine.Registration, timeout time.Duration) {
	switch {
	case timeout == 0, !r.Custom, !r.ResourceType().IsKubernetes():
		return
	case r.Type == checkpoint.ReleaseType, object.Has(objectIn(r.Inputs), "metadata", "annotations", annotationTimeout):
		return
	}

	timeouts := cmp.Or(r.Options.GetCustomTimeouts(), &pulumirpc.RegisterResourceRequest_CustomTimeouts{})
	whole := max(timeout, time.Second).String() // The provider takes less for none at all.
	timeouts.Create = cmp.Or(timeouts.GetCreate(), whole)
	timeouts.Update = cmp.Or(timeouts.GetUpdate(), whole)
	r.Options.CustomTimeouts = timeouts
}

// refuseLateRead ends Helm's wait for an object of a Release, which then fails as it would by its own timeout. That one is an
// input, so to set it would be to upgrade the release.
func (g *lateGate) refuseLateRead(ref object.Ref) error {
	switch since, isAwaited := g.upgrades.awaitedSince(ref); {
	case !isAwaited:
		return nil
	case g.Timeout > 0 && time.Since(since) > g.Timeout:
		return fmt.Errorf("%s is not ready after %s", ref, g.Timeout)
	default:
		return g.watch.stuck()
	}
}
