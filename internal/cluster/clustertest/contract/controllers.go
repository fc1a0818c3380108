package contract

import (
	"fmt"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
)

func isReady(s *session, o *object.Object) bool {
	computed, err := status.Compute(s.get(o))
	s.NoError(err)
	return computed.Status == status.CurrentStatus
}

func awaitReady(s *session, o *object.Object) {
	s.await(object.RefOf(o).String()+" is ready", func() bool { return isReady(s, o) })
}

func servesCustomResources(s *session) {
	group := s.namespace + ".example.com"
	version := "served: true, subresources: {status: {}}, " +
		"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	crd := s.object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets."+group, fmt.Sprintf(`
spec:
  group: %s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1beta1, storage: false, %[2]s}, {name: v1, storage: true, %[2]s}]`, group, version))
	crd.SetNamespace("")
	widget := s.object(group+"/v1", "Widget", "a", "spec: {size: 1, colour: red}")
	s.refusal(errorOf(s.tryCreate(widget)), metav1.StatusReasonNotFound)

	s.Equal("WidgetList", at(s.apply(us, crd), "spec.names.listKind"))
	awaitReady(s, crd)
	s.await("discovery has the kind", func() bool { return servedResource(s, group+"/v1", "widgets").Kind == "Widget" })

	created := s.apply(us, widget)
	s.EqualValues(1, created.GetGeneration())
	older := s.apply(us, s.object(group+"/v1beta1", "Widget", "a", "spec: {size: 2}"))
	s.Equal(created.GetUID(), older.GetUID())
	s.Equal(group+"/v1beta1", older.GetAPIVersion())
	s.Equal(map[string]any{"size": int64(2)}, at(s.get(widget), "spec"))

	phase := []byte(`{"status": {"phase": "Up"}}`)
	s.Nil(at(s.merge(widget, string(phase)), "status"))
	updated := s.must(s.resource(widget).Patch(s.ctx, "a", types.MergePatchType, phase, metav1.PatchOptions{}, "status"))
	s.Equal("Up", at(updated, "status.phase"))
	s.EqualValues(2, updated.GetGeneration())

	s.delete(crd, metav1.DeletePropagationBackground)
	s.awaitGone(crd)
	s.Nil(s.get(widget))
	s.await("discovery has lost the kind", func() bool { return servedResource(s, group+"/v1", "widgets").Kind == "" })
}

func readiesWorkloads(s *session) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		o := s.workload(kind, "a", "web:1")
		o = with(with(o, "spec.selector.matchLabels.app", kind), "spec.template.metadata.labels.app", kind)
		s.NotEqual(int64(1), at(s.apply(us, o), "status.observedGeneration"), "the answer comes before the controller")
		awaitReady(s, o)
	}
}

func showsPodTrouble(s *session) {
	o := s.apply(us, s.workload("Deployment", "a", clustertest.ImageNeverPulled))
	cannotPull := func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(container corev1.ContainerStatus) bool {
			return container.State.Waiting != nil && container.State.Waiting.Reason == "ImagePullBackOff"
		})
	}
	hasTrouble := func() bool {
		pods, err := s.typed.CoreV1().Pods(s.namespace).List(s.ctx, metav1.ListOptions{LabelSelector: "app=a"})
		s.NoError(err)
		return slices.ContainsFunc(pods.Items, cannotPull)
	}
	s.await("a pod shows the trouble", hasTrouble)
	s.False(isReady(s, o))

	awaitReady(s, s.apply(us, s.workload("Deployment", "a", "web:1")))
	s.await("that pod has gone", func() bool { return !hasTrouble() })
}

func hasCondition(job *batchv1.Job, wanted batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == wanted && c.Status == corev1.ConditionTrue
	})
}

func endsJobs(s *session) {
	for end, o := range map[batchv1.JobConditionType]*object.Object{
		batchv1.JobComplete:  s.job("good", "task:1"),
		batchv1.JobFailed:    s.job("bad", clustertest.ImageFails),
		batchv1.JobSuspended: with(s.job("suspended", "task:1"), "spec.suspend", true),
	} {
		s.NotNil(at(s.apply(us, o), "spec.selector"))
		s.await("a Job is "+string(end), func() bool {
			job, err := s.typed.BatchV1().Jobs(s.namespace).Get(s.ctx, o.GetName(), metav1.GetOptions{})
			s.NoError(err)
			return hasCondition(job, end)
		})
	}
}

// cleansUpJobs checks that a watch sees the end of a Job that no read may find.
func cleansUpJobs(s *session) {
	jobs := s.typed.BatchV1().Jobs(s.namespace)
	list, err := jobs.List(s.ctx, metav1.ListOptions{Limit: 1})
	s.NoError(err)
	watcher, err := jobs.Watch(s.ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	s.NoError(err)
	defer watcher.Stop()

	o := s.apply(us, with(s.job("a", "task:1"), "spec.ttlSecondsAfterFinished", int64(0)))
	event := nextEvent(s, watcher)
	s.Equal(watch.Added, event.Type)
	for event.Type != watch.Deleted {
		event = nextEvent(s, watcher)
	}
	s.True(hasCondition(event.Object.(*batchv1.Job), batchv1.JobComplete))
	s.Nil(s.get(o))
}
