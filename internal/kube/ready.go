package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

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

// podTrouble looks for the cause of an unready workload in its pods. It is a courtesy, so it ignores errors.
func (c *Client) podTrouble(ctx context.Context, workload *object.Object) string {
	selector, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	if len(selector) == 0 {
		return ""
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
