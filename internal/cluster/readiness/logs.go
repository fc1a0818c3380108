package readiness

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// logBytes bounds what is read of a log.
const logBytes = 1 << 20

// lastLines returns the end of the log of a container that is in trouble, under a heading, or nothing.
func (d diagnoser) lastLines(ctx context.Context, t trouble) []string {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTime)
	defer cancel()

	answer := d.client.Typed.CoreV1().Pods(t.pod.Namespace).GetLogs(t.pod.Name, &corev1.PodLogOptions{
		Container: t.container, Previous: t.previous,
		TailLines: ptr.To[int64](redact.ExcerptLines), LimitBytes: ptr.To[int64](logBytes),
	}).Do(ctx)
	if cluster.Forbidden(answer.Error()) {
		return []string{"The account may not read its log."}
	}
	log, err := answer.Raw()
	if err != nil || strings.TrimSpace(string(log)) == "" {
		return nil
	}

	secrets := redact.InText(string(log))
	for _, name := range secretsOf(t.pod) {
		// One that the account may not read is masked only as far as the stack declares it, or the log gives it away.
		if secret, err := d.client.Typed.CoreV1().Secrets(t.pod.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil {
			for _, value := range secret.Data {
				secrets = append(secrets, string(value))
			}
		}
	}
	return append([]string{"Its log ends with:"}, redact.Excerpt(string(log), secrets)...)
}

// secretsOf names the Secrets that a pod's containers can read.
func secretsOf(pod *corev1.Pod) []string {
	var names []string
	for _, used := range object.UsedBy(&pod.Spec) {
		if used.IsSecret() {
			names = append(names, used.Name)
		}
	}
	return names
}
