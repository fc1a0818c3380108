package readiness_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

func TestReadyWhen(t *testing.T) {
	rules, err := readiness.Rules{}.With(plan.ReadyRule{Kind: "Widget", Ready: "status.up >= self.spec.size",
		Failed: "status.broken"})
	require.NoError(t, err)

	for status, want := range map[string]struct {
		why   string
		final bool
	}{
		"{up: 2}":                        {"^$", false},
		"{up: 1}":                        {"^not yet status.up", false},
		"null":                           {"no such key: up", false},
		"{up: 2, broken: true}":          {"^has failed", true},
		"{up: 2, observedGeneration: 1}": {"has not seen the change", false},
	} {
		live := &object.Object{}
		require.NoError(t, yaml.Unmarshal(
			[]byte("{kind: Widget, metadata: {generation: 2}, spec: {size: 2}, status: "+status+"}"), live))

		why, final := readiness.WhyNotReady(t.Context(), &cluster.Client{}, live, object.Running, rules)
		require.Regexp(t, want.why, why, status)
		require.Equal(t, want.final, final, status)
	}

	for expression, want := range map[string]string{"a b": "column 3", "1 + 1": "true or false", "stauts.up": "undeclared"} {
		_, err := rules.With(plan.ReadyRule{Kind: "Widget", Ready: expression})
		require.ErrorContains(t, err, want)
	}
}
