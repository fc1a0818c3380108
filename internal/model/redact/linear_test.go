//go:build !race

// The race detector makes regular expressions so slow that this would take minutes.

package redact_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/redact"
)

// processorTime does not grow while a busy machine runs something else.
func processorTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestTheTimeIsLinearInTheText(t *testing.T) {
	timeOf := func(text string) time.Duration {
		var times []time.Duration
		for range 2 {
			start := processorTime(t)
			redact.Passwords(nil, text)
			times = append(times, processorTime(t)-start)
		}
		return slices.Min(times)
	}
	for _, piece := range []string{"a=", "password=", " pwd=a;", "pwd=a;", "pwd=${", "pwd={", `pwd="`, "pwd: |\n", " pwd:\n",
		"tokens=[", "curl ", "mysql -p", "a://a:b/?token=1&", "<a ", "<pwd>", "name: pwd ",
		"-----BEGIN PRIVATE KEY----- Bearer 12345678 "} {
		short := strings.Repeat(piece, 4_000/len(piece))
		// Sixteen times the text would take 256 times as long if the time were quadratic.
		require.Less(t, timeOf(strings.Repeat(short, 16)), 80*timeOf(short)+100*time.Millisecond, piece)
	}
}
