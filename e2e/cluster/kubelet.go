package cluster

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// Images that the stand-in kubelet treats specially. Pods of any other become ready, or if a Job made them, succeed.
const (
	ImageNeverPulled = "never-pulled"
	ImageFails       = "always-fails"
	ImageCrashes     = "keeps-crashing"
)

// startKubelet registers one large node, and reports on its pods without running anything. Pods get no address.
func startKubelet(ctx context.Context, client kubernetes.Interface) error {
	room := corev1.ResourceList{"cpu": resource.MustParse("10000"), "memory": resource.MustParse("100Ti"),
		"ephemeral-storage": resource.MustParse("100Ti"), "pods": resource.MustParse("100000")}
	node, err := client.CoreV1().Nodes().Create(ctx, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{
			"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "kubernetes.io/hostname": "node",
		}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	// Admission has marked it as not ready.
	untaint := []byte(`{"spec":{"taints":null}}`)
	_, err = client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, untaint, metav1.PatchOptions{})
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, 5*time.Second)
	handle := func(o any) { runPod(ctx, client, o.(*corev1.Pod).DeepCopy()) }
	_, err = factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    handle,
		UpdateFunc: func(_, o any) { handle(o) },
	})
	factory.Start(ctx.Done())
	return err
}

// runPod ignores errors, since the informer brings each pod back.
func runPod(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) {
	pods := client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		_ = pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
		return
	}
	if pod.Spec.NodeName == "" || len(pod.Status.ContainerStatuses) > 0 {
		return
	}
	now, ready := metav1.Now(), corev1.ConditionFalse
	var state, last corev1.ContainerState
	switch image := pod.Spec.Containers[0].Image; {
	case strings.Contains(image, ImageNeverPulled):
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling the image"}
	case strings.Contains(image, ImageCrashes):
		pod.Status.Phase = corev1.PodRunning
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		last.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled", FinishedAt: now}
	case strings.Contains(image, ImageFails):
		pod.Status.Phase = corev1.PodFailed
		state.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: now}
	case pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
		pod.Status.Phase = corev1.PodSucceeded
		state.Terminated = &corev1.ContainerStateTerminated{FinishedAt: now}
	default:
		pod.Status.Phase = corev1.PodRunning
		state.Running = &corev1.ContainerStateRunning{StartedAt: now}
		ready = corev1.ConditionTrue
	}
	pod.Status.StartTime = &now
	pod.Status.Conditions = append(pod.Status.Conditions,
		corev1.PodCondition{Type: corev1.PodReady, Status: ready, LastTransitionTime: now})
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{Name: container.Name,
			Image: container.Image, State: state, LastTerminationState: last, Ready: ready == corev1.ConditionTrue})
	}
	_, _ = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
}
