package readiness

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// Watched is one object of a soak.
type Watched struct {
	Version    string
	Standstill object.Standstill
	Rules      Rules
}

// Soak watches that some objects stay as well as they were when it began.
type Soak struct {
	client  *cluster.Client
	watched map[object.Ref]Watched
	// first holds the objects as the first look has found them, and wasReady those that any look has found ready.
	first    cluster.Live
	wasReady map[object.Ref]bool
	// pods holds how each was when it was last seen.
	pods map[types.UID]health
	// serving holds the pods that each object had when it was last found ready, unless it has been rescaled.
	serving  map[object.Ref][]corev1.Pod
	rescaled map[object.Ref]bool
}

// BeginSoak takes the first look.
func BeginSoak(ctx context.Context, c *cluster.Client, watched map[object.Ref]Watched) (*Soak, error) {
	s := &Soak{client: c, watched: watched, wasReady: map[object.Ref]bool{}, pods: map[types.UID]health{},
		serving: map[object.Ref][]corev1.Pod{}, rescaled: map[object.Ref]bool{}}
	return s, s.Look(ctx)
}

// Look returns an Unready if anything has got worse since the last look. Any other error is of a read.
func (s *Soak) Look(ctx context.Context) error {
	targets := cluster.Targets{}
	for ref, watched := range s.watched {
		targets[ref] = watched.Version
	}
	live, err := s.client.Scan(ctx, targets)
	if err != nil {
		return err
	}
	pods, err := s.listPods(ctx, live)
	if err != nil {
		return err
	}

	reasons := map[object.Ref]string{}
	for _, ref := range object.Sorted(s.watched) {
		own := podsIn(pods[ref.Namespace], live[ref])
		why := cmp.Or(s.whyPodsAreWorse(own), s.whyWorse(ctx, ref, live[ref]), s.whyReplaced(ref, live[ref], own))
		if why != "" {
			reasons[ref] = why
		}
	}
	if s.first == nil {
		s.first = live
	}
	if len(reasons) == 0 {
		return nil
	}
	return diagnoser{s.client}.notReady(ctx, "did not stay well", reasons, live)
}

func (s *Soak) listPods(ctx context.Context, live cluster.Live) (map[string][]corev1.Pod, error) {
	pods := map[string][]corev1.Pod{}
	for ref, o := range live {
		if _, isListed := pods[ref.Namespace]; isListed || !runsPods(o) {
			continue
		}
		list, err := s.client.Typed.CoreV1().Pods(ref.Namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, s.client.ReadFailure("the pods in "+ref.Namespace, err)
		}
		pods[ref.Namespace] = list.Items
	}
	return pods, nil
}

// runsPods reports whether an object is a pod, or keeps some running. Those of a Job are meant to end.
func runsPods(o *object.Object) bool {
	ref := object.RefOf(o)
	if ref.IsJob() {
		return false
	}
	if ref.Is("", "Pod") {
		return true
	}
	return object.Has(o, "spec", "template") && selectorOf(o) != ""
}

// podsIn returns those that an object stands for, and that are not on their way out.
func podsIn(all []corev1.Pod, live *object.Object) []corev1.Pod {
	if live == nil || !runsPods(live) {
		return nil
	}
	selector, _ := labels.Parse(selectorOf(live)) // It has been printed from one.

	return slices.DeleteFunc(slices.Clone(all), func(pod corev1.Pod) bool {
		switch controller := metav1.GetControllerOf(&pod); {
		case pod.DeletionTimestamp != nil:
			return true
		case object.RefOf(live).Is("", "Pod"):
			return pod.UID != live.GetUID()
		case controller == nil, controller.Kind == "Job":
			return true
		default:
			isOwn := controller.UID == live.GetUID() || strings.HasPrefix(controller.Name, live.GetName()+"-")
			return !isOwn || !selector.Matches(labels.Set(pod.Labels))
		}
	})
}

func (s *Soak) whyWorse(ctx context.Context, ref object.Ref, live *object.Object) string {
	first := s.first[ref]
	if first != nil && object.UID(live) != object.UID(first) {
		return "it has been deleted"
	}

	why, _ := WhyNotReady(ctx, s.client, live, s.watched[ref].Standstill, s.watched[ref].Rules)
	switch {
	case why == "":
		s.wasReady[ref] = true
		return ""
	case !s.wasReady[ref], isRescaled(first, live):
		return ""
	default:
		return "it has stopped being ready: " + why
	}
}

// isRescaled reports whether an autoscaler may be at work. Pods that have yet to start are then no fault, and are watched one
// by one.
func isRescaled(first, live *object.Object) bool {
	if first == nil || object.StandstillOf(live) == object.NoPods {
		return false
	}
	return count(first, "spec", "replicas") != count(live, "spec", "replicas")
}

// whyReplaced sees a pod that has gone, although its successor is ready by now. Those of a DaemonSet come and go with the nodes.
func (s *Soak) whyReplaced(ref object.Ref, live *object.Object, pods []corev1.Pod) string {
	if live != nil && isRescaled(s.first[ref], live) {
		s.rescaled[ref] = true
	}
	podsMayGo := s.rescaled[ref] || ref.Kind == "DaemonSet"
	if podsMayGo || !s.wasReady[ref] {
		return ""
	}

	stays := map[types.UID]bool{}
	for _, pod := range pods {
		stays[pod.UID] = true
	}
	before := s.serving[ref]
	s.serving[ref] = pods
	if i := slices.IndexFunc(before, func(pod corev1.Pod) bool { return isReady(&pod) && !stays[pod.UID] }); i >= 0 {
		return "its pod " + before[i].Name + " has gone"
	}
	return ""
}

func (s *Soak) whyPodsAreWorse(pods []corev1.Pod) (why string) {
	for _, pod := range pods {
		now := healthOf(&pod)
		before, wasSeen := s.pods[pod.UID]
		if !wasSeen && s.first == nil {
			before = now
		}
		s.pods[pod.UID] = now

		if worse := now.since(before); worse != "" {
			why = cmp.Or(why, "its pod "+pod.Name+" "+worse)
		}
	}
	return why
}

// health is what a soak keeps of a pod. The zero value is that of a new one.
type health struct {
	restarts         int32
	isReady, isStuck bool
	// readySince shows a lapse between two looks.
	readySince time.Time
}

func healthOf(pod *corev1.Pod) health {
	if pod.Status.Phase == corev1.PodSucceeded {
		return health{isReady: true}
	}

	h := health{isReady: isReady(pod), isStuck: troubleOf(pod).lasting}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		h.restarts += status.RestartCount
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			h.readySince = condition.LastTransitionTime.Time
		}
	}
	return h
}

// since says how a pod has got worse, or returns "".
func (h health) since(before health) string {
	hasLapsed := !before.readySince.IsZero() && h.readySince.After(before.readySince)
	switch {
	case h.restarts > before.restarts:
		return "has restarted"
	case before.isReady && !h.isReady:
		return "has stopped being ready"
	case before.isReady && hasLapsed:
		return "was not ready for a while"
	case h.isStuck:
		return "cannot start"
	default:
		return ""
	}
}
