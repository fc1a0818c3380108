package text_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	"github.com/belay/belay/internal/base/text"
)

func TestDecode(t *testing.T) {
	for name, written := range map[string]string{
		"plain":           "a\nb\n",
		"Windows":         "\uFEFFa\r\nb\r\n",
		"old Mac":         "a\rb\r",
		"joined with cat": "\uFEFFa\n\uFEFFb\n",
		"UTF-16, little":  "\xFF\xFEa\x00\n\x00b\x00\n\x00",
		"UTF-16, big":     "\xFE\xFF\x00a\x00\n\x00b\x00\n",
	} {
		decoded, err := text.Decode([]byte(written))
		require.NoError(t, err, name)
		require.Equal(t, "a\nb\n", string(decoded), name)
	}

	for _, written := range []string{"a\ncaf\xE9\n", "a\nb\x00\n"} {
		_, err := text.Decode([]byte(written))
		require.ErrorContains(t, err, "line 2: the text is neither UTF-8 nor UTF-16")
	}
}

func TestReadFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "f.yaml")
	_, err := text.ReadFile(file)
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NotContains(t, err.Error(), "f.yaml")

	require.NoError(t, os.WriteFile(file, []byte("a\r\n"), 0o600))
	content, err := text.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, "a\n", string(content))

	require.NoError(t, os.Truncate(file, text.MaxFileSize+1))
	_, err = text.ReadFile(file)
	require.ErrorContains(t, err, "larger than the limit")
}

func TestDidYouMean(t *testing.T) {
	known := []string{"deploy", "destroy", "snapshots", "db"}
	for word, meant := range map[string]string{"depoly": "deploy", "DESTROY": "destroy", "snap": "snapshots"} {
		require.Equal(t, `; did you mean "`+meant+`"?`, text.DidYouMean(word, known))
	}
	for _, word := range []string{"zebra", "x", ""} {
		require.Empty(t, text.DidYouMean(word, known), word)
	}
	require.Empty(t, text.DidYouMean("deploy", nil))
}

func TestWords(t *testing.T) {
	require.Equal(t, "1 entry", text.Count(1, "entry"))
	require.Equal(t, "2 entries", text.Count(2, "entry"))
	require.Equal(t, "0 objects", text.Count(0, "object"))

	require.Equal(t, "\n  - a\n    b\n  - c", text.Bullets([]string{"a\nb", "c"}))
	require.Equal(t, strings.Repeat("\n  - 0", 20)+"\n  - and 3 more", text.Bullets(make([]int, 23)))

	for word, quoted := range map[string]string{"Job/ns/a": "Job/ns/a", "": "''", "a *": "'a *'", "it's": `'it'\''s'`} {
		require.Equal(t, quoted, text.ShellQuote(word))
	}
}

func TestExplainNamesLineAndCauseAndQuotesNoValue(t *testing.T) {
	for written, want := range map[string]string{
		"a:\n\tb: hunter2\n":            "f:11: there is a tab in the indentation",
		"a: 1\nb: *hunter2\n":           "f:11: an alias (*) names no anchor",
		"a: !!int hunter2\n":            "f:10: a key or value has the wrong form",
		"a: 1\nb:\u00A0hunter2\nc: 1\n": "f:11: there is an invisible character (U+00A0)",
	} {
		var value any
		err := yaml.Unmarshal([]byte(written), &value)
		require.Error(t, err, written)

		message := text.Where("f", text.Explain(err, []byte(written), 10))
		require.Contains(t, message, want)
		require.NotContains(t, message, "hunter2")
	}
	require.Equal(t, "f: no line", text.Where("f", errors.New("no line")))
}

func TestCheckYAML(t *testing.T) {
	check := func(written string) error {
		var root yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(written), &root))
		return new(text.Checker).Check(&root)
	}
	require.NoError(t, check("a: &shared {b: [1, 2]}\nc: *shared"))

	tenfold := "a0: &a0 [x]\n"
	for i := range 7 {
		tenfold += fmt.Sprintf("a%[1]d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 10))
	}
	deep := strings.Repeat("[", text.MaxDepth+1) + strings.Repeat("]", text.MaxDepth+1)
	for _, written := range []string{tenfold, deep, "&itself [*itself]"} {
		require.ErrorIs(t, check(written), text.ErrLimit)
	}

	err := check("a:\n\u00A0\u00A0b: 1")
	require.ErrorContains(t, err, "line 2: there is an invisible character")
	require.NotErrorIs(t, err, text.ErrLimit)
}
