package preflight

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/orchestrator/result"
)

// identify proves that the cluster is the expected one, and returns its UID if the account may read it.
func identify(ctx context.Context, client *kube.Client, expect kube.Expectation) (string, error) {
	var system metav1.PartialObjectMetadata
	err := client.GetOnce(ctx, "/api/v1/namespaces/kube-system", &system)
	if err != nil && (!kube.Forbidden(err) || client.Explain(err).Reason != result.ReasonPermissions) {
		return "", err
	}
	uid, host := string(system.UID), client.Config.Host
	switch {
	case err == nil && uid == "":
		return "", result.Errorf(result.ReasonNotKubernetes, "%s is not a Kubernetes API: its kube-system namespace has no UID", host)
	case uid != "" && expect.Pinned != "" && uid != expect.Pinned:
		return uid, result.Errorf(result.ReasonWrongCluster, "wrong cluster: %s has the UID %s, and cluster.uid is %s", host, uid, expect.Pinned)
	case uid != "" && expect.Recorded != "" && uid != expect.Recorded:
		return uid, result.Errorf(result.ReasonWrongCluster, "wrong cluster: %s has the UID %s, and the stack was deployed to %s", host, uid, expect.Recorded)
	case uid != "" && expect.Recorded != "":
		return uid, nil
	case len(expect.Objects) > 0:
		return uid, proveByObjects(ctx, client, expect.Objects)
	case len(expect.Releases) > 0:
		return uid, proveByReleases(ctx, client, expect.Releases)
	case uid == "" && !expect.Emptied && (expect.Pinned != "" || expect.Recorded != ""):
		return "", result.Errorf(result.ReasonPermissions, "cannot prove the cluster: the account may not get the kube-system namespace, and the stack has no objects to go by")
	default:
		return uid, nil
	}
}

// proveByObjects needs one match: UIDs are random, so no other cluster has an object with the same one.
func proveByObjects(ctx context.Context, client *kube.Client, uids map[object.Ref]string) error {
	refs := object.Sorted(uids)
	first := min(len(refs), 3)
	for _, batch := range [][]object.Ref{refs[:first], refs[first:]} {
		targets := kube.Targets{}
		for _, ref := range batch {
			targets[ref] = ""
		}
		live, err := client.Scan(ctx, targets)
		if slices.ContainsFunc(batch, func(ref object.Ref) bool { return live[ref] != nil && string(live[ref].GetUID()) == uids[ref] }) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return result.Errorf(result.ReasonWrongCluster, "wrong cluster, or none that can be proved: %s has none of the stack's %s under the UID on record",
		client.Config.Host, text.Count(len(uids), "object"))
}

// proveByReleases is weaker: the state has no UID for a release, so it can only ask for one of the same name.
func proveByReleases(ctx context.Context, client *kube.Client, releases []object.Ref) error {
	for _, ref := range releases {
		records, err := client.List(ctx, client.API().Kinds[schema.GroupKind{Kind: "Secret"}], "v1", ref.Namespace, "owner=helm,name="+ref.Name)
		if err != nil || len(records) > 0 {
			return err
		}
	}
	return result.Errorf(result.ReasonWrongCluster, "wrong cluster, or none that can be proved: %s has none of the stack's %s",
		client.Config.Host, text.Count(len(releases), "Helm release"))
}
