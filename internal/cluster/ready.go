package cluster

import (
	"cmp"
	"context"
	"fmt"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/object"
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

// Ready is kstatus's Condition. But a Job is ready only once it is complete, and a paused Deployment always, as for Helm.
func Ready(ref object.Ref, live *object.Object) (string, bool) {
	if why, final := Exists(ref, live); why != "" {
		return why, final
	}
	if ref.IsJob() {
		return jobStateOf(live)
	}
	if paused, _, _ := unstructured.NestedBool(live.Object, "spec", "paused"); paused && ref.Is("apps", "Deployment") {
		return "", false
	}

	computed, err := status.Compute(live)
	if err != nil || computed.Status == status.CurrentStatus {
		return "", false // A status in no known form says nothing against the object.
	}
	// Only Kubernetes' own kinds are known not to recover from a failure by themselves.
	return cmp.Or(computed.Message, "is "+computed.Status.String()), computed.Status == status.FailedStatus && !ref.IsCustom()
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
func (c *Client) WhyUnhealthy(ctx context.Context, live *object.Object, own Readiness) string {
	ref := object.RefOf(live)
	why, final := own.Ready(ref, live)
	switch {
	case why == "", object.Terminating(live):
		return ""
	case ref.IsJob() && !final:
		return ""
	case ref.IsClaim() && c.AwaitsConsumer(ctx, live):
		return ""
	default:
		return diagnoser{c}.diagnose(ctx, live).after(why)
	}
}

// AwaitsConsumer reports whether a claim is pending only because no pod uses it yet. Where the account may not read its
// class, it goes by the claim's events.
func (c *Client) AwaitsConsumer(ctx context.Context, claim *object.Object) bool {
	name := object.String(claim, "spec", "storageClassName")
	placed := claim.GetAnnotations()["volume.kubernetes.io/selected-node"] != ""
	pending := object.String(claim, "status", "phase") == string(corev1.ClaimPending)
	if !pending || object.Terminating(claim) {
		return false
	}
	if name == "" || placed {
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
