package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
)

// trouble is why an object is not ready, as far as the cluster tells. The zero value is that it does not.
type trouble struct {
	cause string
	// vague is set if the cause only says what is so, and an event may say why.
	vague bool
	// lasting is set on a cause that seldom mends itself. subject tells it from the same cause in another pod.
	lasting bool
	subject string
	advice  string

	pod       *corev1.Pod
	container string
	// ran is set if the container has a log, and previous if that of its last run is the one that tells.
	ran, previous bool
}

// after puts the cause behind what an object's own status says.
func (t trouble) after(why string) string {
	if t.cause == "" {
		return why
	}
	return why + " (" + t.cause + ")"
}

// command returns the kubectl command that shows most of an object's trouble.
func (t trouble) command(ref object.Ref) string {
	switch {
	case t.ran && t.previous:
		return kubectl(ref.Namespace, "logs", t.pod.Name, "-c", t.container, "--previous")
	case t.ran:
		return kubectl(ref.Namespace, "logs", t.pod.Name, "-c", t.container)
	case t.pod != nil:
		return kubectl(ref.Namespace, "describe", "pod", t.pod.Name)
	case ref.IsCustom():
		return kubectl(ref.Namespace, "describe", strings.ToLower(ref.GroupKind().String()), ref.Name)
	default:
		return kubectl(ref.Namespace, "describe", strings.ToLower(ref.Kind), ref.Name)
	}
}

func kubectl(namespace string, args ...string) string {
	if namespace != "" {
		args = append(args, "-n", namespace)
	}
	for i, arg := range args {
		args[i] = text.ShellQuote(arg)
	}
	return "`kubectl " + strings.Join(args, " ") + "`"
}

// gravest returns the trouble that tells most, and of equals the first.
func gravest(troubles []trouble) trouble {
	for _, tells := range []func(trouble) bool{
		func(t trouble) bool { return t.lasting },
		func(t trouble) bool { return t.cause != "" && !t.vague },
		func(t trouble) bool { return t.pod != nil },
	} {
		if i := slices.IndexFunc(troubles, tells); i >= 0 {
			return troubles[i]
		}
	}
	return trouble{}
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// troubleOf goes by a pod's own status.
func troubleOf(pod *corev1.Pod) trouble {
	if pod.Status.Phase == corev1.PodSucceeded || pod.DeletionTimestamp != nil {
		return trouble{}
	}

	var troubles []trouble
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
		troubles = append(troubles, trouble{cause: joined(pod.Status.Reason, pod.Status.Message)})
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		troubles = append(troubles, troubleIn(status))
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			troubles = append(troubles, trouble{cause: joined(c.Reason, c.Message)})
		}
	}

	troubles = slices.DeleteFunc(troubles, func(t trouble) bool { return t.cause == "" })
	if !isReady(pod) {
		troubles = append(troubles, trouble{vague: true})
	}
	for i := range troubles {
		troubles[i].pod = pod
		troubles[i].subject = string(pod.UID)
	}
	return gravest(troubles).located()
}

// located puts the pod's and the container's name before the cause.
func (t trouble) located() trouble {
	switch {
	case t.cause == "":
	case t.container == "":
		t.cause = fmt.Sprintf("pod %s: %s", t.pod.Name, t.cause)
	default:
		t.cause = fmt.Sprintf("pod %s, container %s: %s", t.pod.Name, t.container, t.cause)
	}
	return t
}

func troubleIn(status corev1.ContainerStatus) trouble {
	t, state, last := trouble{container: status.Name}, status.State, status.LastTerminationState.Terminated
	switch {
	case state.Terminated != nil && state.Terminated.ExitCode != 0:
		t.cause = exitOf(state.Terminated)
		t.ran = true
		t.lasting = status.RestartCount > 0
	case state.Waiting != nil && state.Waiting.Reason == "CrashLoopBackOff":
		t.cause = "CrashLoopBackOff"
		t.ran = true
		t.previous = true
		t.lasting = true
		if last != nil {
			t.cause += " after " + exitOf(last)
		}
	case state.Waiting != nil:
		t.cause = joined(state.Waiting.Reason, state.Waiting.Message)
		t.vague = state.Waiting.Reason == "ContainerCreating" || state.Waiting.Reason == "PodInitializing"
		t.lasting = slices.Contains([]string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull",
			"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}, state.Waiting.Reason)
	case state.Running == nil || status.Ready:
	case last != nil:
		t.cause = "restarted after " + exitOf(last)
		t.ran = true
		t.previous = true
	default:
		t.cause = "running, and not ready"
		t.ran = true
		t.vague = true
	}
	return t
}

func exitOf(ended *corev1.ContainerStateTerminated) string {
	exit := fmt.Sprint("exit code ", ended.ExitCode)
	if ended.Reason != "" && ended.Reason != "Error" {
		exit += ", " + ended.Reason
	}
	// The message of a container that has run is what it wrote, and so may hold secrets that only its log is searched for.
	if ended.Reason == "StartError" || ended.Reason == "ContainerCannotRun" {
		return joined(exit, ended.Message)
	}
	return exit
}

// joined makes one line of a reason and its message.
func joined(reason, message string) string {
	message = strings.Join(strings.Fields(message), " ")
	if reason == "" || message == "" {
		return cmp.Or(reason, message)
	}
	return reason + ": " + message
}

// blocking adds what to do about a pod that holds a StatefulSet up. Its controller rolls on only once that pod is ready,
// even if the template has been mended since.
func (t trouble) blocking(set *object.Object) trouble {
	observed, _, _ := unstructured.NestedInt64(set.Object, "status", "observedGeneration")
	isOfPod := t.pod != nil && t.cause != ""
	if !isOfPod || observed != set.GetGeneration() {
		return t
	}

	if t.pod.Labels[appsv1.ControllerRevisionHashLabelKey] != object.String(set, "status", "updateRevision") {
		t.advice = "That pod is of an earlier template, and the StatefulSet does not replace it while it is not ready. " +
			"Its volumes stay if you run " + kubectl(t.pod.Namespace, "delete", "pod", t.pod.Name)
	}
	return t
}

// refusal is the trouble of a controller that may not make its pods. A quota frees up as old pods go.
func refusal(owner *object.Object, message string) trouble {
	denied := strings.Contains(message, "is forbidden") || strings.Contains(message, "denied")
	return trouble{cause: joined("FailedCreate", message), subject: object.UID(owner),
		lasting: denied && !strings.Contains(message, "exceeded quota")}
}
