package checkpoint_test

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	st "github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func dependingOn(t *testing.T, e checkpoint.Entry, others ...checkpoint.Entry) checkpoint.Entry {
	t.Helper()
	var urns []string
	for _, other := range others {
		urns = append(urns, other.URN)
	}
	encoded, err := json.Marshal(urns)
	require.NoError(t, err)
	return st.With(e, "dependencies", string(encoded))
}

func TestWhichResourcesAreTheClusterOfAnObject(t *testing.T) {
	typed := func(name, token string) checkpoint.Entry {
		return st.With(st.Cloud(name, name), "type", strconv.Quote(token))
	}
	bucket, cluster := st.Cloud("bucket", "id"), typed("cluster", "aws:eks/cluster:Cluster")
	component := st.With(typed("component", "eks:index:Platform"), "custom", "false")
	inside := st.With(typed("inside", "aws:ec2/instance:Instance"), "parent", strconv.Quote(component.URN))
	provider := typed("provider", "pulumi:providers:kubernetes")
	object := st.With(st.Entry(ot.ConfigMap("a"), "uid"), "provider", strconv.Quote(provider.URN+"::id"))

	for name, c := range map[string]struct {
		provider, object checkpoint.Entry
		want             []checkpoint.Entry
	}{
		"one that is only in the same stack":  {provider, object, nil},
		"a bucket that the object depends on": {provider, dependingOn(t, object, bucket), nil},
		"a cluster that it depends on":        {provider, dependingOn(t, object, cluster), []checkpoint.Entry{cluster}},
		"what its provider is made from":      {dependingOn(t, provider, component), object, []checkpoint.Entry{inside}},
	} {
		s := checkpoint.State{Entries: []checkpoint.Entry{bucket, cluster, component, inside, c.provider, c.object}}
		require.ElementsMatch(t, c.want, checkpoint.Hosts(&s, []checkpoint.Entry{c.object}), name)
	}
}

func TestWhichJobsHaveRunAndGone(t *testing.T) {
	job := func(name, outputs string) checkpoint.Entry {
		return st.With(st.Entry(ot.Job(name), ""), "outputs", `{"apiVersion": "batch/v1", "kind": "Job", "__inputs": {}, `+outputs+`}`)
	}
	const autoDeleted = `"spec": {"ttlSecondsAfterFinished": 0}`
	s := st.New(
		job("done", autoDeleted),
		job("lasting", `"spec": {}`),
		job("failed", autoDeleted+`, "status": {"conditions": [{"type": "Failed", "status": "True"}]}`),
		st.With(job("unseen", autoDeleted), "initErrors", `["timed out"]`),
	)

	jobs, err := checkpoint.FinishedJobs(t.Context(), s, st.Keyring.Key())
	require.NoError(t, err)
	require.Len(t, jobs, 1)
	require.NotContains(t, jobs[ot.Job("done")].Object, "__inputs")
}
