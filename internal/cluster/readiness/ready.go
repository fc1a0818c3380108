// Package readiness tells whether objects are ready and why not, and waits for them.
package readiness

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/cluster"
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

// WhyNotReady is the rule of readiness, for the objects of every source. declared is the standstill that the files ask for, and
// any other is a reason. A rule of the user's for the kind has the last word.
func WhyNotReady(
	ctx context.Context, c *cluster.Client, live *object.Object, declared object.Standstill, own Rules,
) (why string, final bool) {
	if why, final := Exists(object.Ref{}, live); why != "" {
		return why, final
	}
	ref := object.RefOf(live)
	if rule, found := own.of(ref); found {
		return rule.whyNotReady(live)
	}

	switch found := object.StandstillOf(live); {
	case found == object.NoPods && declared != object.NoPods:
		return whyNoPods(ctx, c, live)
	case found == declared && slices.Contains([]object.Standstill{object.Suspended, object.Paused}, found):
		return "", false
	case found == object.Paused:
		return whyPaused(live), false
	}

	why, final = Ready(ref, live)
	isPendingClaim := why != "" && ref.IsClaim()
	if isPendingClaim && awaitsConsumer(ctx, c, live) {
		return "", false // It cannot be waited for before the pod that uses it, which waits for it in its turn.
	}
	return why, final
}

func whyNoPods(ctx context.Context, c *cluster.Client, live *object.Object) (why string, final bool) {
	ref := object.RefOf(live)
	switch scaled, err := c.Autoscaled(ctx, cluster.Live{ref: live}); {
	case err != nil:
		return "has no pods, and belay cannot tell why: " + err.Error(), false
	case scaled[ref]:
		return Ready(ref, live)
	default:
		return fmt.Sprintf("someone has scaled it to no pods. Run `kubectl scale %s/%s -n %s --replicas=1`, "+
			"or if that is meant, declare `replicas: 0`", strings.ToLower(ref.Kind), ref.Name, ref.Namespace), true
	}
}

// whyPaused is for a Deployment that someone else has paused. That is no fault as long as it has nothing to roll out.
func whyPaused(live *object.Object) string {
	replicas := count(live, "spec", "replicas")
	isRolledOut := count(live, "status", "updatedReplicas") == replicas && count(live, "status", "availableReplicas") == replicas
	if isRolledOut && whyOutdated(live) == "" {
		return ""
	}
	return fmt.Sprintf("someone has paused its rollout. To go on, run `kubectl rollout resume deployment/%s -n %s`",
		live.GetName(), live.GetNamespace())
}

// Ready is the Condition that an object's status says so, of this generation. It is kstatus's, but for what that lets pass
// unseen.
func Ready(ref object.Ref, live *object.Object) (string, bool) {
	if why, final := Exists(ref, live); why != "" {
		return why, final
	}
	if ref.IsJob() {
		return jobStateOf(live)
	}
	live = withNumericGeneration(live)
	if why := whyOutdated(live); why != "" {
		return why, false
	}
	if updatesOnDelete(live) {
		return whyPodsAreNotReady(live), false
	}

	computed, err := status.Compute(live)
	switch {
	case err != nil:
		return fmt.Sprintf("its status cannot be read: %v. Give its kind a readyWhen, or do not wait for it", err), false
	case computed.Status == status.CurrentStatus:
		return whyConditionIsUnclear(live), false
	default:
		// Only Kubernetes' own kinds are known not to recover from a failure by themselves.
		return cmp.Or(computed.Message, "is "+computed.Status.String()), computed.Status == status.FailedStatus && !ref.IsCustom()
	}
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
		case c.Type == batchv1.JobComplete:
			return "", false
		}
	}
	if ptr.Deref(job.Spec.Suspend, false) {
		return "is suspended, and has not finished", false
	}
	return "has not finished", false
}

// WhyUnhealthy says why an object that exists is not ready, or returns "". A Job that is still running is no fault.
func WhyUnhealthy(ctx context.Context, c *cluster.Client, live *object.Object, declared object.Standstill, own Rules) string {
	switch why, final := WhyNotReady(ctx, c, live, declared, own); {
	case why == "", object.Terminating(live):
		return ""
	case object.RefOf(live).IsJob() && !final:
		return ""
	default:
		return diagnoser{c}.diagnose(ctx, live).after(why)
	}
}

// awaitsConsumer reports whether a claim is pending only because no pod uses it yet. Where the account may not read its
// class, it goes by the claim's events.
func awaitsConsumer(ctx context.Context, c *cluster.Client, claim *object.Object) bool {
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
	if !cluster.Forbidden(err) {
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
