package store_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/store"
)

func TestWhichStacksAnUndoOfAllTakesBack(t *testing.T) {
	// Each word is the newest revision of a stack, oldest first, as BATCH/REVISION. The stacks are a, b and c.
	for stacks, want := range map[string]string{
		"/ok /ok /ok":         "abc",
		"x/ok y/ok y/bad":     "bc",
		"x/ok x/ok /ok":       "abc",
		"/ok x/ok x/1:ok":     "b",
		"/ok x/1:ok x/1:bad":  "c",
		"x/ok y/1:ok y/1:ok":  "bc",
		"x/ok x/1:ok y/never": "c",
	} {
		newest := map[string]store.Revision{}
		for i, word := range strings.Fields(stacks) {
			batch, text, _ := strings.Cut(word, "/")
			revision := historyOf(text).Newest()
			revision.Batch, revision.Time = batch, time.Unix(int64(i+1), 0)
			newest[string(rune('a'+i))] = revision
		}

		got := ""
		for _, stack := range []string{"a", "b", "c"} {
			if store.LastBatch(newest).Leaves(newest[stack]) == "" {
				got += stack
			}
		}
		require.Equal(t, want, got, stacks)
	}
}
