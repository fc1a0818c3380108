package object_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
)

func TestPatterns(t *testing.T) {
	path := object.Path{{Field: "spec"}, {Field: "containers"},
		{Element: true, Index: 1, Key: "name", Value: map[string]any{"name": "web"}}, {Field: "a.io/b"}}
	require.Equal(t, `spec.containers[name=web]["a.io/b"]`, path.String())
	for text, want := range map[string]bool{path.String(): true, "spec": true, ".spec.containers[1]": true, "spec.*[*]": true,
		"spec.containers[0]": false, "spec.containers[name=db]": false, "spec.container": false,
		path.String() + ".deeper": false} {
		pattern, err := object.ParsePattern(text)
		require.NoError(t, err)
		require.Equal(t, want, pattern.Covers(path), text)
	}
}

// FuzzPattern requires that the path in any report can be pasted into an ignore rule.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"a", "a.b", `"`, "[*]", "", "a[name=b]", "\xff\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, field string) {
		_, _ = object.ParsePattern(field)
		path := object.Path{{Field: "data"}, {Field: field}}
		pattern, err := object.ParsePattern(path.String())
		require.NoError(t, err)
		require.True(t, pattern.Covers(path))
		require.False(t, pattern.Covers(object.Path{{Field: "data"}, {Field: field + "x"}}))
	})
}

func FuzzParseRef(f *testing.F) {
	for _, seed := range []string{"Namespace/a", "Pod/a/b", "a", "a//b", "a/b/c/d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ref, err := object.ParseRef(text); err == nil {
			require.Equal(t, text, ref.String())
		}
	})
}
