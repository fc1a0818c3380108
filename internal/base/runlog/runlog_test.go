package runlog_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/runlog"
)

// counted counts how often it is worded.
type counted struct{ times int }

func (c *counted) String() string {
	c.times++
	return "worded"
}

func TestSilentWordsNothing(t *testing.T) {
	var log runlog.Log = runlog.Silent{}
	argument := &counted{}
	log.Warn("%s", argument)
	require.Zero(t, argument.times)
}
