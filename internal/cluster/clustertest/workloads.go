package clustertest

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/object"
)

// A pod whose first container has one of these in its image's name does not get ready. Any other does, or succeeds if it
// is not to be restarted. The stand-in kubelet of the end-to-end tests knows the same names.
const (
	// ImageNeverPulled keeps a pod in ImagePullBackOff, and so a Job running for ever.
	ImageNeverPulled = "never-pulled"
	// ImageFails has a pod fail, and its Job with it.
	ImageFails = "always-fails"
	// ImageCrashes keeps a pod in CrashLoopBackOff.
	ImageCrashes = "keeps-crashing"
)

// badImageOf returns which of the bad images a pod has, or "".
func badImageOf(spec corev1.PodSpec) string {
	if len(spec.Containers) == 0 {
		return ""
	}
	for _, bad := range []string{ImageNeverPulled, ImageFails, ImageCrashes} {
		if strings.Contains(spec.Containers[0].Image, bad) {
			return bad
		}
	}
	return ""
}

func podStatus(pod *corev1.Pod) *corev1.PodStatus {
	status := &corev1.PodStatus{Phase: corev1.PodRunning}
	ready := corev1.ConditionFalse
	var state corev1.ContainerState
	switch bad := badImageOf(pod.Spec); {
	case bad == ImageNeverPulled:
		status.Phase = corev1.PodPending
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling the image"}
	case bad == ImageCrashes:
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
	case bad == ImageFails:
		status.Phase = corev1.PodFailed
		state.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1}
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
		status.Phase = corev1.PodSucceeded
		state.Terminated = &corev1.ContainerStateTerminated{}
	default:
		ready = corev1.ConditionTrue
		state.Running = &corev1.ContainerStateRunning{}
	}

	status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: state, Ready: state.Running != nil})
	}
	return status
}

// runPods returns how many of a workload's pods are ready. While its image is bad, it keeps one pod that shows why.
func runPods(s *state, owner object.Ref, template corev1.PodTemplateSpec, replicas int32) int32 {
	workload := s.objects[owner]
	wanted := object.Ref{Kind: "Pod", Namespace: owner.Namespace,
		Name: fmt.Sprintf("%s-%.5s-%d", owner.Name, workload.GetUID(), workload.GetGeneration())}
	terminateAll(s, s.find(func(ref object.Ref, o *object.Object) bool {
		isOther := ref.Kind == "Pod" && ref != wanted
		return isOther && metav1.IsControlledBy(o, workload)
	}))
	if replicas == 0 || badImageOf(template.Spec) == "" {
		return replicas
	}

	if s.objects[wanted] == nil {
		s.plant(untyped(&corev1.Pod{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
			ObjectMeta: metav1.ObjectMeta{Namespace: wanted.Namespace, Name: wanted.Name, Labels: template.Labels,
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(workload, workload.GroupVersionKind())}},
			Spec: template.Spec,
		}))
	}
	return 0
}

func runDeployment(s *state, ref object.Ref, deployment *appsv1.Deployment) {
	replicas := *deployment.Spec.Replicas
	ready := runPods(s, ref, deployment.Spec.Template, replicas)
	conditions := []appsv1.DeploymentCondition{
		{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
		{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
	}
	if ready < replicas {
		conditions = []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionFalse, Reason: "MinimumReplicasUnavailable"},
			{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "ReplicaSetUpdated"},
		}
	}
	setStatus(s, ref, &appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Conditions: conditions,
		Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: ready, AvailableReplicas: ready})
}

func runStatefulSet(s *state, ref object.Ref, set *appsv1.StatefulSet) {
	replicas := *set.Spec.Replicas
	ready := runPods(s, ref, set.Spec.Template, replicas)
	setStatus(s, ref, &appsv1.StatefulSetStatus{ObservedGeneration: set.Generation,
		Replicas: replicas, CurrentReplicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: ready, AvailableReplicas: ready})
}

func runReplicaSet(s *state, ref object.Ref, set *appsv1.ReplicaSet) {
	replicas := *set.Spec.Replicas
	ready := runPods(s, ref, set.Spec.Template, replicas)
	setStatus(s, ref, &appsv1.ReplicaSetStatus{ObservedGeneration: set.Generation,
		Replicas: replicas, FullyLabeledReplicas: replicas, ReadyReplicas: ready, AvailableReplicas: ready})
}

// runDaemonSet takes the cluster to have one node.
func runDaemonSet(s *state, ref object.Ref, set *appsv1.DaemonSet) {
	ready := runPods(s, ref, set.Spec.Template, 1)
	setStatus(s, ref, &appsv1.DaemonSetStatus{ObservedGeneration: set.Generation,
		DesiredNumberScheduled: 1, CurrentNumberScheduled: 1, UpdatedNumberScheduled: 1, NumberReady: ready, NumberAvailable: ready})
}

// runJob ends a Job at once. Of the times to live, it honours only 0.
func runJob(s *state, ref object.Ref, job *batchv1.Job) {
	is := func(condition batchv1.JobConditionType, reason, message string) []batchv1.JobCondition {
		return []batchv1.JobCondition{{Type: condition, Status: corev1.ConditionTrue, Reason: reason, Message: message}}
	}
	if *job.Spec.Suspend {
		setStatus(s, ref, &batchv1.JobStatus{Conditions: is(batchv1.JobSuspended, "JobSuspended", "Job suspended")})
		return
	}

	runPods(s, ref, job.Spec.Template, 1)
	switch badImageOf(job.Spec.Template.Spec) {
	case "":
		setStatus(s, ref, &batchv1.JobStatus{Succeeded: 1, Conditions: is(batchv1.JobComplete, "CompletionsReached", "")})
	case ImageFails:
		setStatus(s, ref, &batchv1.JobStatus{Failed: 1,
			Conditions: is(batchv1.JobFailed, "BackoffLimitExceeded", "Job has reached the specified backoff limit")})
	default:
		setStatus(s, ref, &batchv1.JobStatus{Active: 1})
		return
	}

	if ptr.Deref(job.Spec.TTLSecondsAfterFinished, -1) == 0 {
		terminateAll(s, []object.Ref{ref})
	}
}
