package proof

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// readAnchors returns the UIDs of what outlasts a stack's objects, as far as the account may read any: its namespaces,
// what Kubernetes puts in each, and the service account itself. One that does not exist has an empty UID.
func readAnchors(ctx context.Context, client *cluster.Client, namespaces []string) (map[string]string, error) {
	anchors := map[string]string{}
	for _, namespace := range namespaces {
		for _, ref := range []object.Ref{
			object.NamespaceRef(namespace),
			{Kind: "ServiceAccount", Namespace: namespace, Name: "default"},
			{Kind: "ConfigMap", Namespace: namespace, Name: "kube-root-ca.crt"},
		} {
			live, err := client.Get(ctx, ref, "v1")
			if fault.Is(err, fault.Permissions) {
				continue
			}
			if err != nil {
				return nil, err
			}
			anchors[ref.String()] = object.UID(live)
		}
	}

	// Only a service account's UID is the cluster's own. Older servers cannot be asked.
	name, uid, err := client.Self(ctx)
	cannotAsk := cluster.Forbidden(err) || apierrors.IsNotFound(err)
	if err != nil && !cannotAsk {
		return nil, err
	}
	if strings.HasPrefix(name, "system:serviceaccount:") {
		anchors[name] = uid
	}
	return anchors, nil
}

// compareAnchors reports whether any anchor is as recorded, and else names one that could be read and is not.
func compareAnchors(recorded, seen map[string]string) (same bool, differing string) {
	for _, name := range slices.Sorted(maps.Keys(recorded)) {
		uid, read := seen[name]
		switch {
		case !read || recorded[name] == "":
		case uid == recorded[name]:
			return true, ""
		default:
			differing = name
		}
	}
	return false, differing
}
