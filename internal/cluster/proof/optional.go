package proof

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// optional is a permission that a run can do without, and the check that it then goes without.
type optional struct {
	check string
	needs []cluster.Need
}

// optionalFor returns those that matter to a stack which has an object.
func optionalFor(ref object.Ref) []optional {
	beside := func(group, kind string, verbs ...string) []cluster.Need {
		return cluster.Needs(object.Ref{Group: group, Kind: kind, Namespace: ref.Namespace}, verbs...)
	}
	if ref.Namespace == "" {
		return nil
	}

	const cause = "tell why pods are not ready"
	wanted := []optional{{
		"tell whether a delete takes a claim or a StatefulSet with it",
		slices.Concat(beside("", "PersistentVolumeClaim", "list"), beside("apps", "StatefulSet", "list")),
	}}
	switch {
	case ref.Is("apps", "Deployment"):
		wanted = append(wanted,
			optional{cause, slices.Concat(beside("apps", "ReplicaSet", "list"), beside("", "Pod", "list"))},
			optional{"be sure whether an autoscaler owns the replicas", beside("autoscaling", "HorizontalPodAutoscaler", "list")})
	case ref.Is("apps", "StatefulSet"), ref.Is("apps", "DaemonSet"):
		wanted = append(wanted, optional{cause, beside("", "Pod", "list")})
	case ref.IsJob():
		wanted = append(wanted, optional{"deploy a Job that deletes itself",
			beside("batch", "Job", "list", "watch")})
	}
	return wanted
}

// LostChecks words each check that a stack with the given objects goes without, for want of a permission.
func LostChecks(ctx context.Context, client *cluster.Client, refs []object.Ref) ([]string, error) {
	needs := map[string][]cluster.Need{}
	for _, ref := range refs {
		for _, wanted := range optionalFor(ref) {
			needs[wanted.check] = append(needs[wanted.check], wanted.needs...)
		}
	}

	var lost []string
	for _, check := range slices.Sorted(maps.Keys(needs)) {
		missing, err := lacking(ctx, client, needs[check])
		if err != nil {
			return nil, err
		}
		for _, permission := range missing {
			lost = append(lost, fmt.Sprintf("without %s, belay cannot %s", permission, check))
		}
	}
	return lost, nil
}
