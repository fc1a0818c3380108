package checkpoint_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

const sample = `{"version":4,"features":["future"],"checkpoint":{"stack":"organization/p/s","later":1,
"latest":{"manifest":{"version":"v9.0.0"},"snippets":[1],"resources":[
{"urn":"a","type":"pulumi:pulumi:Stack"},
{"urn":"b","type":"kubernetes:core/v1:ConfigMap","custom":true,"id":"ns/b","parent":"a",
 "outputs":{"metadata":{"uid":"u"},"big":9007199254740993},"unknown":true},
{"urn":"x::y::z::c","type":"aws:s3/bucket:Bucket","custom":true,"id":"c","parent":"b","dependencies":["b"],
 "propertyDependencies":{"p":["b"]},"deletedWith":"b","outputs":{"spec":"text"}}]}}}`

func TestWhatIsNotUnderstoodIsKept(t *testing.T) {
	s, err := checkpoint.Parse([]byte(sample))
	require.NoError(t, err)
	require.JSONEq(t, sample, string(s.Bytes()))
	require.Contains(t, string(s.Export()), "9007199254740993")
	require.Equal(t, "u", s.Resources()[object.Ref{Kind: "ConfigMap", Namespace: "ns", Name: "b"}].UID)
}

func TestDroppingAnEntryDropsTheReferencesToIt(t *testing.T) {
	s, err := checkpoint.Parse([]byte(sample))
	require.NoError(t, err)
	after, err := checkpoint.Parse(s.Without(func(e checkpoint.Entry) bool { return e.URN == "b" }).Bytes())
	require.NoError(t, err)
	require.NotContains(t, string(after.Bytes()), `"b"`)
	require.Equal(t, "a", after.Entries[1].Parent)
	require.Len(t, s.Lost(after), 1)
}

func TestNoPartOfACheckpointPassesForOne(t *testing.T) {
	for end := range len(sample) {
		_, err := checkpoint.Parse([]byte(sample[:end]))
		require.ErrorContains(t, err, "not whole JSON", sample[:end])
	}
	for _, tail := range []string{"}", ",", "\x00", " {}", sample} {
		_, err := checkpoint.Parse([]byte(sample + tail))
		require.ErrorContains(t, err, "not whole JSON", tail)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sample, sample[:200], `{"version":3,"checkpoint":{}}`,
		`{"version":3,"checkpoint":{"latest":null}}`, "null"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := checkpoint.Parse(data)
		if err != nil {
			return
		}
		require.True(t, json.Valid(data))
		again, err := checkpoint.Parse(s.Bytes())
		require.NoError(t, err)
		require.Len(t, again.Entries, len(s.Entries))
	})
}
