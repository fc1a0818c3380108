package proof

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
)

// identify proves that the cluster is the expected one.
func identify(ctx context.Context, client *cluster.Client, expect cluster.Expectation) (Cluster, error) {
	uid, err := systemUID(ctx, client)
	if err != nil {
		return Cluster{}, err
	}

	cluster := Cluster{UID: uid}
	host := client.Config.Host
	switch {
	case stored.MatchCluster(expect.Pinned, uid) == stored.Other:
		return cluster, fault.New(fault.WrongCluster, "wrong cluster: %s has the UID %s, and cluster.uid is %s",
			host, uid, expect.Pinned)
	case stored.MatchCluster(expect.Recorded, uid) == stored.Other:
		return cluster, fault.New(fault.WrongCluster, "wrong cluster: %s has the UID %s, and the stack was deployed to %s",
			host, uid, expect.Recorded)
	case stored.MatchCluster(expect.Recorded, uid) == stored.Same:
		return cluster, nil
	}

	if uid == "" || len(expect.Anchors) > 0 {
		if cluster.Anchors, err = readAnchors(ctx, client, expect.Namespaces); err != nil {
			return cluster, err
		}
	}
	return identifyIndirectly(ctx, client, expect, cluster)
}

// systemUID returns "" if the account may not read kube-system.
func systemUID(ctx context.Context, client *cluster.Client) (string, error) {
	var system metav1.PartialObjectMetadata
	err := client.GetPath(ctx, "/api/v1/namespaces/kube-system", &system)
	switch {
	case err != nil && client.Explain(err).Reason == fault.Permissions:
		return "", nil
	case err != nil:
		return "", err
	case system.UID == "":
		return "", fault.New(fault.NotKubernetes, "%s is not a Kubernetes API: its kube-system namespace has no UID",
			client.Config.Host)
	default:
		return string(system.UID), nil
	}
}

// identifyIndirectly goes by anchors and objects. One match is proof. An anchor that differs is no disproof while an
// object matches, since it may have been made again.
func identifyIndirectly(
	ctx context.Context, client *cluster.Client, expect cluster.Expectation, cluster Cluster,
) (Cluster, error) {
	same, differing := compareAnchors(expect.Anchors, cluster.Anchors)
	if same {
		return cluster, nil
	}

	var err error
	needsProof := !expect.Emptied && cmp.Or(expect.Pinned, expect.Recorded) != ""
	switch {
	case len(expect.Objects) > 0:
		err = proveByObjects(ctx, client, expect.Objects)
	case len(expect.Releases) > 0:
		err = proveByReleases(ctx, client, expect.Releases)
	case differing != "":
		err = fault.New(fault.WrongCluster, "wrong cluster: at %s, %s is not the one on record", client.Config.Host, differing)
	case cluster.UID == "" && needsProof:
		err = fault.New(fault.Permissions,
			"cannot prove the cluster: the account may not get the kube-system namespace, and the stack has no objects to go by")
	}

	// This run has deleted the objects that would be the proof, and no anchor speaks against the cluster.
	proofIsGone := expect.Emptied && differing == ""
	if proofIsGone && fault.Is(err, fault.WrongCluster) {
		cluster.Unproved = true
		return cluster, nil
	}
	return cluster, err
}

// proveByObjects needs one match: UIDs are random, so no other cluster has an object with the same one.
func proveByObjects(ctx context.Context, client *cluster.Client, uids map[object.Ref]string) error {
	refs := object.Sorted(uids)
	first := min(len(refs), 3)
	var hidden []object.Ref
	for _, batch := range [][]object.Ref{refs[:first], refs[first:]} {
		targets := cluster.Targets{}
		optional := map[object.Ref]bool{}
		for _, ref := range batch {
			targets[ref] = ""
			optional[ref] = true
		}
		live, unread, err := client.ScanWith(ctx, targets, cluster.ScanOptions{Optional: optional})
		if slices.ContainsFunc(batch, func(ref object.Ref) bool { return object.UID(live[ref]) == uids[ref] }) {
			return nil
		}
		if err != nil {
			return err
		}
		hidden = append(hidden, object.Sorted(unread)...)
	}

	if len(hidden) > 0 {
		return fault.New(fault.Permissions, "cannot prove the cluster: the account may not get the kube-system namespace, nor these:%s",
			text.Bullets(hidden))
	}
	return fault.New(fault.WrongCluster,
		"wrong cluster, or none that can be proved: %s has none of the stack's %s under the UID on record",
		client.Config.Host, text.Count(len(uids), "object"))
}

// proveByReleases is weaker: the state has no UID for a release, so it can only ask for one of the same name.
func proveByReleases(ctx context.Context, client *cluster.Client, releases []object.Ref) error {
	secrets := client.API().Kinds[schema.GroupKind{Kind: "Secret"}]
	for _, ref := range releases {
		records, err := client.List(ctx, secrets, "v1", ref.Namespace, "owner=helm,name="+ref.Name)
		if err != nil || len(records) > 0 {
			return err
		}
	}
	return fault.New(fault.WrongCluster, "wrong cluster, or none that can be proved: %s has none of the stack's %s",
		client.Config.Host, text.Count(len(releases), "Helm release"))
}
