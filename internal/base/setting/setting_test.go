package setting_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/setting"
)

func TestBudgetRoundsUp(t *testing.T) {
	for _, c := range []struct {
		budget        string
		objects, want int
	}{{"", 20, 4}, {"", 1, 1}, {"", 0, 0}, {"20%", 21, 5}, {"0", 9, 0}, {"0%", 9, 0}, {"15", 3, 15}} {
		got, err := setting.Budget(c.budget, c.objects)
		require.NoError(t, err)
		require.Equal(t, c.want, got, c)
	}

	for _, bad := range []string{"-1", "101%", "%", "a few"} {
		_, err := setting.Budget(bad, 1)
		require.ErrorContains(t, err, "is not a count", bad)
	}
}

func TestExpand(t *testing.T) {
	type settings struct {
		Name   string            `yaml:"name"`
		Labels map[string]string `yaml:"labels"`
		File   string            `yaml:"-"`
	}
	written := settings{Name: "${var.a}-${var.b}", Labels: map[string]string{"${var.a}": "$${var.a}"}, File: "${var.a}"}

	expanded, uses, faults := setting.Expand(written, map[string]setting.Value{"a": {Text: "1"}})
	require.Equal(t, settings{Name: "1-${var.b}", Labels: map[string]string{"${var.a}": "${var.a}"}, File: "${var.a}"}, expanded)
	require.Equal(t, []setting.Use{{Setting: "name", Var: "a"}, {Setting: "name", Var: "b"}}, uses)
	require.Equal(t, setting.Faults{{Setting: "labels.${var.a}", Message: "a key takes no variable"}}, faults)
	require.Equal(t, "$${var.a}", written.Labels["${var.a}"], "what was written stays")
}

func TestFaultsAreListedOnceAndUpToALimit(t *testing.T) {
	var faults setting.Faults
	for i := range 200 {
		faults = append(faults, setting.Fault{Where: fmt.Sprint("f:", i/2), Message: "bad"})
	}
	lines := strings.Split(faults.Error(), "\n")
	require.Len(t, lines, 50)
	require.Equal(t, []string{"f:0: bad", "f:1: bad"}, lines[:2])
}
