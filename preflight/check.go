package preflight

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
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

	cluster, err := Run(ctx, client, cluster.Expectation{Pinned: expected.UID}, cmp.Or(expected.Timeout, time.Minute), func(string) {})
	if err == nil && expected.UID != "" && cluster.UID != expected.UID {
		err = public(fault.New(fault.Permissions, "the account may not get the namespace kube-system, whose UID is to be checked"))
	}
	return cluster, err
}
