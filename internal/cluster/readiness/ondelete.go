package readiness

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// updatesOnDelete reports whether a workload's pods get its new template only once someone deletes them.
func updatesOnDelete(live *object.Object) bool {
	ref := object.RefOf(live)
	isSet := ref.Is("apps", "StatefulSet") || ref.Is("apps", "DaemonSet")
	return isSet && object.String(live, "spec", "updateStrategy", "type") == "OnDelete"
}

// podCounts is the pods of a StatefulSet or DaemonSet.
type podCounts struct{ wanted, ready, updated int64 }

func podCountsOf(set *object.Object) podCounts {
	if set.GetKind() == "DaemonSet" {
		return podCounts{
			wanted:  count(set, "status", "desiredNumberScheduled"),
			ready:   count(set, "status", "numberReady"),
			updated: count(set, "status", "updatedNumberScheduled"),
		}
	}
	return podCounts{
		wanted:  count(set, "spec", "replicas"),
		ready:   count(set, "status", "readyReplicas"),
		updated: count(set, "status", "updatedReplicas"),
	}
}

// whyPodsAreNotReady takes pods of any revision, since no wait would bring others.
func whyPodsAreNotReady(set *object.Object) string {
	switch pods := podCountsOf(set); {
	case count(set, "status", "observedGeneration") == 0:
		return "its controller has not seen it yet"
	case pods.ready < pods.wanted:
		return fmt.Sprintf("Ready: %d/%d", pods.ready, pods.wanted)
	default:
		return ""
	}
}

// OldPods says which pods of a workload that is ready still have an earlier template, or returns "". OnDelete leaves those, and
// so does a partition.
func OldPods(ctx context.Context, c *cluster.Client, live *object.Object) string {
	isPartitioned := object.RefOf(live).Is("apps", "StatefulSet") &&
		count(live, "spec", "updateStrategy", "rollingUpdate", "partition") > 0
	if !isPartitioned && !updatesOnDelete(live) {
		return ""
	}
	pods := podCountsOf(live)
	if pods.updated >= pods.wanted {
		return ""
	}

	which := text.Count(int(pods.wanted-pods.updated), "pod")
	if names := namesOfOldPods(ctx, c, live); len(names) > 0 {
		which += ": " + strings.Join(names, ", ")
	}
	if isPartitioned {
		return fmt.Sprintf("%s has a partition, which keeps an earlier template running in %s", object.RefOf(live), which)
	}
	return fmt.Sprintf("%s updates a pod only once you delete it, so an earlier template still runs in %s",
		object.RefOf(live), which)
}

// namesOfOldPods returns none if the pods cannot be listed.
func namesOfOldPods(ctx context.Context, c *cluster.Client, set *object.Object) []string {
	label := appsv1.StatefulSetRevisionLabel
	current := object.String(set, "status", "updateRevision")
	if set.GetKind() == "DaemonSet" {
		label = "pod-template-generation"
		current = set.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	}

	var names []string
	selector, _, _ := unstructured.NestedStringMap(set.Object, "spec", "selector", "matchLabels")
	pods := c.API().Kinds[schema.GroupKind{Kind: "Pod"}]
	_ = c.EachMetadata(ctx, pods, set.GetNamespace(), labels.Set(selector).String(), func(ref object.Ref, pod metav1.Object) {
		if metav1.IsControlledBy(pod, set) && pod.GetLabels()[label] != current {
			names = append(names, ref.Name)
		}
	})
	return names
}
