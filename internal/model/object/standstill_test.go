package object_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestStandstillOf(t *testing.T) {
	for text, want := range map[string]object.Standstill{
		"{apiVersion: apps/v1, kind: Deployment, spec: {}}":                          object.Running,
		"{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1}}":               object.Running,
		"{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0, paused: true}}": object.NoPods,
		"{apiVersion: apps/v1, kind: Deployment, spec: {paused: true}}":              object.Paused,
		"{apiVersion: apps/v1, kind: StatefulSet, spec: {replicas: 0.0}}":            object.NoPods,
		"{apiVersion: batch/v1, kind: Job, spec: {suspend: true}}":                   object.Suspended,
		"{apiVersion: batch/v1, kind: Job, spec: {suspend: false}}":                  object.Running,
		"{apiVersion: example.com/v1, kind: Deployment, spec: {replicas: 0}}":        object.Running,
	} {
		o := ot.Parse(t, text)
		require.Equal(t, want, object.StandstillOf(o), text)
		require.Equal(t, o.GetKind() == "Job" && want == object.Running, object.RunsToEnd(o), text)
	}
}

func TestScalesToZero(t *testing.T) {
	for text, want := range map[string]bool{
		"{kind: HorizontalPodAutoscaler, spec: {}}":                                           false,
		"{kind: HorizontalPodAutoscaler, spec: {minReplicas: 0}}":                             true,
		"{kind: HorizontalPodAutoscaler, metadata: {labels: {scaledobject.keda.sh/name: a}}}": true,
		"{kind: ScaledObject}": true,
	} {
		require.Equal(t, want, object.ScalesToZero(ot.Parse(t, text)), text)
	}
}
