package readiness

import (
	"context"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

const diagnosisTime = 5 * time.Second

// diagnoser finds out why objects are not ready. That is a courtesy: whatever it cannot read, for want of a right or of
// time, it does without.
type diagnoser struct{ client *cluster.Client }

// diagnoseAll looks into the first few of some objects.
func (d diagnoser) diagnoseAll(ctx context.Context, refs []object.Ref, live cluster.Live) map[object.Ref]trouble {
	var mu sync.Mutex
	var searches sync.WaitGroup
	troubles := map[object.Ref]trouble{}
	for _, ref := range refs[:min(len(refs), mostShown)] {
		if live[ref] == nil || object.Terminating(live[ref]) {
			continue
		}
		searches.Go(func() {
			t := d.diagnose(ctx, live[ref])
			mu.Lock()
			defer mu.Unlock()
			troubles[ref] = t
		})
	}
	searches.Wait()
	return troubles
}

// diagnose looks for the cause of an unready object: in its pods, in its conditions, and in its events.
func (d diagnoser) diagnose(ctx context.Context, live *object.Object) trouble {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTime)
	defer cancel()

	ref := object.RefOf(live)
	inPods := d.diagnosePods(ctx, live)
	switch {
	case ref.Is("apps", "StatefulSet"):
		inPods = inPods.blocking(live)
	case ref.IsJob() && inPods.ran:
		inPods.lasting = false // It has its own backoffLimit.
	}
	if inPods.cause != "" {
		return inPods
	}

	// A Deployment has its ReplicaSet's event as a condition, which takes no further right to read.
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	for _, condition := range conditions {
		fields, _ := condition.(map[string]any)
		if message, _ := fields["message"].(string); fields["type"] == "ReplicaFailure" && fields["status"] == "True" {
			return refusal(live, message)
		}
	}

	switch event := d.lastEvent(ctx, live, ref.IsClaim()); {
	case event == nil || event.time.Before(lastWritten(live)):
		return inPods
	case event.reason == "FailedCreate":
		return refusal(live, event.message)
	default:
		return trouble{cause: joined(event.reason, event.message)}
	}
}

// lastWritten is the time before which an event is about an earlier version of an object. Clocks differ a little.
func lastWritten(live *object.Object) time.Time {
	var last time.Time
	for _, entry := range live.GetManagedFields() {
		if entry.Time == nil || object.StackOf(entry.Manager) == "" {
			continue
		}
		if entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last.Add(-5 * time.Second)
}

func (d diagnoser) diagnosePods(ctx context.Context, live *object.Object) trouble {
	var troubles []trouble
	for _, pod := range d.podsOf(ctx, live) {
		troubles = append(troubles, troubleOf(&pod))
	}

	t := gravest(troubles)
	if t.pod == nil {
		return t
	}
	if t.vague {
		if event := d.lastEvent(ctx, t.pod, false); event != nil {
			t.cause = joined(event.reason, event.message)
			t = t.located()
		}
	}
	if t.pod.Spec.NodeName == "" && t.cause != "" {
		t.cause += d.claimTrouble(ctx, t.pod)
	}
	return t
}

// claimTrouble says why a claim of a pod is not bound. The scheduler says only that one is not.
func (d diagnoser) claimTrouble(ctx context.Context, pod *corev1.Pod) string {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := d.client.Typed.CoreV1().PersistentVolumeClaims(pod.Namespace).
			Get(ctx, volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
		if err != nil || claim.Status.Phase != corev1.ClaimPending {
			continue
		}
		if event := d.lastEvent(ctx, claim, true); event != nil {
			return "; claim " + claim.Name + ": " + joined(event.reason, event.message)
		}
	}
	return ""
}

// podsOf returns the pods that an object stands for now. Of a Deployment, those are the ones that it is rolling out.
func (d diagnoser) podsOf(ctx context.Context, live *object.Object) []corev1.Pod {
	ref := object.RefOf(live)
	if ref.Is("", "Pod") {
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod) != nil {
			return nil
		}
		return []corev1.Pod{pod}
	}

	selector := selectorOf(live)
	if selector == "" {
		return nil
	}
	if hash := d.newestHash(ctx, live, selector); hash != "" {
		selector += "," + appsv1.DefaultDeploymentUniqueLabelKey + "=" + hash
	}
	pods, err := d.client.Typed.CoreV1().Pods(ref.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector, Limit: 500})
	if err != nil {
		return nil
	}

	ownsPods := !ref.IsCustom() && !ref.Is("apps", "Deployment")
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return ownsPods && !metav1.IsControlledBy(&pod, live) })
}

func selectorOf(live *object.Object) string {
	fields, _, _ := unstructured.NestedMap(live.Object, "spec", "selector")
	var declared metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &declared) != nil {
		return ""
	}
	selector, err := metav1.LabelSelectorAsSelector(&declared)
	if err != nil {
		return ""
	}
	return selector.String()
}

// newestHash returns the label that tells the pods which a Deployment is rolling out from those that they replace.
func (d diagnoser) newestHash(ctx context.Context, workload *object.Object, selector string) (hash string) {
	const revision = "deployment.kubernetes.io/revision"
	kind, served := d.client.API().Kinds[schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}]
	if !served || !object.RefOf(workload).Is("apps", "Deployment") {
		return ""
	}

	// Without it, any of the pods has to do.
	_ = d.client.EachMetadata(ctx, kind, workload.GetNamespace(), selector, func(_ object.Ref, set metav1.Object) {
		if metav1.IsControlledBy(set, workload) && set.GetAnnotations()[revision] == workload.GetAnnotations()[revision] {
			hash = set.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]
		}
	})
	return hash
}

type event struct {
	reason, message string
	time            time.Time
	warning         bool
}

// lastEvent returns an object's latest warning, or else, if any will do, its latest event. It may return nil.
func (d diagnoser) lastEvent(ctx context.Context, about metav1.Object, anyWillDo bool) *event {
	selector := "involvedObject.uid=" + string(about.GetUID())
	list, err := d.client.Typed.CoreV1().Events(about.GetNamespace()).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil
	}

	var last *event
	for _, e := range list.Items {
		next := &event{reason: e.Reason, message: e.Message, time: timeOf(e), warning: e.Type == corev1.EventTypeWarning}
		willDo := next.warning || anyWillDo
		if willDo && next.outranks(last) {
			last = next
		}
	}
	return last
}

// outranks puts a warning before any other event, and else the later first. other may be nil.
func (e *event) outranks(other *event) bool {
	switch {
	case other == nil:
		return true
	case e.warning != other.warning:
		return e.warning
	default:
		return !e.time.Before(other.time)
	}
}

func timeOf(e corev1.Event) time.Time {
	times := []time.Time{e.CreationTimestamp.Time, e.LastTimestamp.Time}
	if e.Series != nil {
		times = append(times, e.Series.LastObservedTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}
