package readiness

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestTroubleOfAPod(t *testing.T) {
	const crashed = "lastState: {terminated: {exitCode: 2, reason: Error, message: private}}"
	for status, want := range map[string]struct {
		cause               string
		lasting, vague, log bool
	}{
		"phase: Succeeded": {},
		"conditions: [{type: Ready, status: 'True'}]": {},
		"phase: Pending": {vague: true},
		"conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable, message: no room}]": {
			cause: "pod p: Unschedulable: no room"},
		"{phase: Failed, reason: Evicted, message: no disk}": {cause: "pod p: Evicted: no disk"},
		"containerStatuses: [{name: c, state: {waiting: {reason: ErrImagePull, message: gone}}}]": {
			cause: "pod p, container c: ErrImagePull: gone", lasting: true},
		"containerStatuses: [{name: c, state: {waiting: {reason: ContainerCreating}}}]": {
			cause: "pod p, container c: ContainerCreating", vague: true},
		"containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}, " + crashed + "}]": {
			cause: "pod p, container c: CrashLoopBackOff after exit code 2", lasting: true, log: true},
		"containerStatuses: [{name: c, state: {running: {}}, " + crashed + "}]": {
			cause: "pod p, container c: restarted after exit code 2", log: true},
		"containerStatuses: [{name: a, state: {running: {}}}, {name: b, state: {terminated: {exitCode: 9}}}]": {
			cause: "pod p, container b: exit code 9", log: true},
		"initContainerStatuses: [{name: i, restartCount: 1, state: {terminated: {exitCode: 1}}}]\n" +
			"containerStatuses: [{name: c, state: {waiting: {reason: PodInitializing}}}]": {
			cause: "pod p, container i: exit code 1", lasting: true, log: true},
	} {
		pod := &corev1.Pod{}
		pod.Name = "p"
		require.NoError(t, yaml.UnmarshalStrict([]byte(status), &pod.Status))

		got := troubleOf(pod)
		require.Equal(t, []any{want.cause, want.lasting, want.vague, want.log},
			[]any{got.cause, got.lasting, got.vague, got.ran}, status)
	}
}
