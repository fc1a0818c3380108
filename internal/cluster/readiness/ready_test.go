package readiness_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestReadyMeansSeenReady(t *testing.T) {
	const (
		widget   = "apiVersion: example.com/v1\nkind: Widget\nstatus: "
		onDelete = "apiVersion: apps/v1\nkind: StatefulSet\nspec: {replicas: 2, updateStrategy: {type: OnDelete}}\nstatus: "
		paused   = "apiVersion: apps/v1\nkind: Deployment\nspec: {replicas: 1, paused: true}\nstatus: "
	)
	for text, want := range map[string]string{
		widget + "{conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}": "^$",
		widget + "{conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}": "has not seen the change",
		widget + "{conditions: [{type: Ready, status: Maybe}]}":                         "Maybe",
		widget + "{conditions: [{type: Ready, status: false}]}":                         ".",
		widget + "{conditions: broken}":                                                 ".",
		widget + "{observedGeneration: '2'}":                                            "^$",
		widget + "{observedGeneration: '1'}":                                            "has not seen the change",
		onDelete + "{}":                                                                 "has not seen it",
		onDelete + "{observedGeneration: 2, readyReplicas: 1}":                          "1/2",
		onDelete + "{observedGeneration: 2, readyReplicas: 2}":                          "^$",
		paused + "{observedGeneration: 2, updatedReplicas: 1, availableReplicas: 1}":    "^$",
		paused + "{observedGeneration: 2, availableReplicas: 1}":                        "rollout resume",
	} {
		live := ot.Parse(t, text+"\nmetadata: {name: a, generation: 2}")
		why, _ := readiness.WhyNotReady(t.Context(), &cluster.Client{}, live, object.Running, readiness.Rules{})
		require.Regexp(t, want, why, text)
	}
}
