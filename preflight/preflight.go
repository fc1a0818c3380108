// Package preflight proves a cluster before a run: that it answers steadily, that it is the stack's own, that the
// API groups in use work, and that the account may do what the run needs.
//
// Check is for anyone's use. The others take the evidence from a stack's state, so other modules reach them through
// the orchestrator's Preflight.
package preflight

import (
	"context"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/orchestrator/result"
)

// Run returns once the cluster has passed several times in a row. It waits at most timeout for one that does not
// answer, and not at all for what waiting cannot cure. With no timeout it gives the cluster one full try.
// Its errors match result.ErrPreflight.
func Run(
	ctx context.Context, client *cluster.Client, expect cluster.Expectation, timeout time.Duration, progress func(string),
) (result.Cluster, error) {
	cluster, err := proof.Run(ctx, client, expect, timeout, progress)
	return result.Cluster{Server: cluster.Server, Version: cluster.Version, UID: cluster.UID}, public(err)
}

// Permissions asks the cluster whether the account has each permission, and lists all that are missing.
// It passes over kinds that are not served yet.
func Permissions(ctx context.Context, client *cluster.Client, needs []cluster.Need) error {
	return public(proof.Permissions(ctx, client, needs))
}

func public(err error) error {
	if err == nil {
		return nil
	}
	return result.Errorf(result.Reason(fault.Of(err).Reason), "%v", err).WithCause(err)
}
