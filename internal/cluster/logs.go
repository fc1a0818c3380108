package cluster

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

const (
	logLines = 15
	// logBytes bounds what is read, and logWidth what is shown of one line.
	logBytes = 1 << 20
	logWidth = 400
)

// lastLines returns the end of the log of a container that is in trouble, under a heading, or nothing.
func (d diagnoser) lastLines(ctx context.Context, t trouble) []string {
	ctx, cancel := context.WithTimeout(ctx, diagnosisTime)
	defer cancel()

	answer := d.client.Typed.CoreV1().Pods(t.pod.Namespace).GetLogs(t.pod.Name, &corev1.PodLogOptions{
		Container: t.container, Previous: t.previous, TailLines: ptr.To[int64](logLines), LimitBytes: ptr.To[int64](logBytes),
	}).Do(ctx)
	if Forbidden(answer.Error()) {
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
	return append([]string{"Its log ends with:"}, excerpt(string(log), secrets)...)
}

// excerpt masks a log before it cuts its lines, since half of a secret would not be recognised.
func excerpt(log string, secrets []string) []string {
	var mask redact.Redactor
	mask.Add(redact.Printed(secrets)...)

	lines := strings.Split(strings.TrimRight(mask.Redact(strings.ToValidUTF8(log, "?")), "\r\n"), "\n")
	lines = lines[max(len(lines)-logLines, 0):]
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		if len(line) > logWidth {
			// A cut at a space leaves whole the secrets that only the run as a whole knows of.
			line = line[:strings.LastIndexAny(line[:logWidth], " \t,")+1] + "(cut short)"
		}
		lines[i] = "| " + line
	}
	return lines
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
