package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/object"
)

// Exists is the Condition that an object is there, and not on its way out.
func Exists(_ object.Ref, live *object.Object) (string, bool) {
	switch {
	case live == nil:
		return "does not exist", true
	case live.GetDeletionTimestamp() != nil:
		return "is being deleted", true
	default:
		return "", false
	}
}

// Ready is kstatus's Condition, except that a Job is ready only once it is complete.
func Ready(ref object.Ref, live *object.Object) (string, bool) {
	if why, final := Exists(ref, live); why != "" {
		return why, final
	}
	if ref.IsJob() {
		return jobStateOf(live)
	}

	computed, err := status.Compute(live)
	if err != nil || computed.Status == status.CurrentStatus {
		return "", false // A status in no known form says nothing against the object.
	}
	// Only Kubernetes' own kinds are known not to recover from a failure by themselves.
	return computed.Message, computed.Status == status.FailedStatus && !strings.Contains(ref.Group, ".")
}

func jobStateOf(live *object.Object) (string, bool) {
	var job batchv1.Job
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &job); err != nil {
		return err.Error(), true
	}
	return jobState(&job)
}

func jobState(job *batchv1.Job) (string, bool) {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobFailed:
			return fmt.Sprintf("has failed: %s: %s", c.Reason, c.Message), true
		case c.Type == batchv1.JobComplete, c.Type == batchv1.JobSuspended:
			return "", false
		}
	}
	return "has not finished", false
}

// WhyUnhealthy says why an object that exists is not ready, or returns "". A Job that is still running is no fault.
func (c *Client) WhyUnhealthy(ctx context.Context, live *object.Object) string {
	ref := object.RefOf(live)
	why, final := Ready(ref, live)
	if why == "" || object.Terminating(live) || ref.IsJob() && !final || ref.IsClaim() && c.AwaitsConsumer(ctx, live) {
		return ""
	}
	return why + c.podTrouble(ctx, live)
}

// podTrouble looks for the cause of an unready workload in its pods. It is a courtesy, so it ignores errors.
func (c *Client) podTrouble(ctx context.Context, workload *object.Object) string {
	selector, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	if len(selector) == 0 {
		return ""
	}

	if hash := c.newestHash(ctx, workload, selector); hash != "" {
		selector[appsv1.DefaultDeploymentUniqueLabelKey] = hash
	}
	options := metav1.ListOptions{LabelSelector: labels.FormatLabels(selector), Limit: 100}
	pods, err := c.Typed.CoreV1().Pods(workload.GetNamespace()).List(ctx, options)
	if err != nil {
		return ""
	}
	for _, pod := range pods.Items {
		if trouble := troubleOf(&pod); trouble != "" {
			return " (" + trouble + ")"
		}
	}
	return ""
}

// newestHash returns the label that tells the pods which a Deployment is rolling out from those that they replace.
func (c *Client) newestHash(ctx context.Context, workload *object.Object, selector map[string]string) (hash string) {
	const revision = "deployment.kubernetes.io/revision"
	kind, served := c.API().Kinds[schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}]
	if !served || !object.RefOf(workload).Is("apps", "Deployment") {
		return ""
	}

	// Without it, any of the pods has to do.
	_ = c.EachMetadata(ctx, kind, workload.GetNamespace(), labels.FormatLabels(selector), func(_ object.Ref, set metav1.Object) {
		if metav1.IsControlledBy(set, workload) && set.GetAnnotations()[revision] == workload.GetAnnotations()[revision] {
			hash = set.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]
		}
	})
	return hash
}

func troubleOf(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		where := fmt.Sprintf("pod %s, container %s: ", pod.Name, container.Name)
		if waiting := container.State.Waiting; waiting != nil {
			return where + strings.TrimSpace(waiting.Reason+" "+waiting.Message)
		}
		if ended := container.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return where + fmt.Sprint("exit code ", ended.ExitCode)
		}
	}

	for _, condition := range pod.Status.Conditions {
		if condition.Status == corev1.ConditionFalse && condition.Message != "" {
			return fmt.Sprintf("pod %s: %s", pod.Name, condition.Message)
		}
	}
	return ""
}

// AwaitsConsumer reports whether a claim is pending only because no pod uses it yet. Where the account may not read its
// class, it goes by the claim's events.
func (c *Client) AwaitsConsumer(ctx context.Context, claim *object.Object) bool {
	name := object.String(claim, "spec", "storageClassName")
	placed := claim.GetAnnotations()["volume.kubernetes.io/selected-node"] != ""
	if name == "" || placed || object.Terminating(claim) || object.String(claim, "status", "phase") != string(corev1.ClaimPending) {
		return false
	}

	class, err := c.Typed.StorageV1().StorageClasses().Get(ctx, name, metav1.GetOptions{})
	if !Forbidden(err) {
		return err == nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	}

	selector := "reason=WaitForFirstConsumer,involvedObject.uid=" + object.UID(claim)
	events, err := c.Typed.CoreV1().Events(claim.GetNamespace()).List(ctx, metav1.ListOptions{FieldSelector: selector})
	return err == nil && len(events.Items) > 0
}

// Finished is the Condition that a Job or a Pod has run to its end.
func Finished(ref object.Ref, live *object.Object) (string, bool) {
	if !ref.Is("", "Pod") || live == nil {
		return Ready(ref, live)
	}
	switch phase := corev1.PodPhase(object.String(live, "status", "phase")); phase {
	case corev1.PodSucceeded:
		return "", false
	case corev1.PodFailed:
		return "has failed", true
	default:
		return "has not finished", false
	}
}
