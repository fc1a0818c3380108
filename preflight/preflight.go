// Package preflight proves that a client's settings lead to the expected cluster, for programs that run under plain Pulumi.
// A stack's fuller proof is the orchestrator's Preflight.
package preflight

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/proof"
	"github.com/belay/belay/orchestrator/result"
)

// Expected is the cluster that Check looks for.
type Expected struct {
	// UID is that of the cluster's kube-system namespace. With none, any cluster that answers steadily passes, and the
	// result has the UID to expect from then on.
	UID string
	// Timeout bounds the wait for a cluster that does not answer. The default is a minute.
	Timeout time.Duration
}

// Check returns nil once config has led to the expected cluster several times in a row. It only reads, and needs no
// stack. Its errors match result.ErrPreflight.
func Check(ctx context.Context, config *rest.Config, expected Expected) (result.Cluster, error) {
	client, err := cluster.New(config, cluster.Options{QPS: int(config.QPS), Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return result.Cluster{}, public(fault.New(fault.Connection, "the settings for %s are not usable: %w", config.Host, err))
	}

	timeout := cmp.Or(expected.Timeout, time.Minute)
	proved, err := proof.Run(ctx, client, cluster.Expectation{Pinned: expected.UID}, timeout, func(string) {})
	seen := result.Cluster{Server: proved.Server, Version: proved.Version, UID: proved.UID}
	if err != nil {
		return seen, public(err)
	}
	if expected.UID != "" && seen.UID != expected.UID {
		err := fault.New(fault.Permissions, "the account may not get the namespace kube-system, whose UID is to be checked")
		return seen, public(err)
	}
	return seen, nil
}

func public(err error) error {
	return &result.Error{Reason: result.Reason(fault.Of(err).Reason), Message: err.Error(), Cause: err}
}
