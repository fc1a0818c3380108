package fault_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
)

func word(c fault.Command) string { return "<" + c.Verb + "|" + strings.Join(c.Flags, " ") + ">" }

func TestAnErrorKeepsItsCause(t *testing.T) {
	wrapped := fault.New(fault.Backend, "cannot read: %w", io.EOF)

	for name, c := range map[string]struct {
		err     error
		reason  fault.Reason
		message string
	}{
		"wrapped":            {wrapped, fault.Backend, "cannot read: EOF"},
		"with a hint":        {wrapped.WithHint("Try again."), fault.Backend, "cannot read: EOF"},
		"reworded":           {fault.Because(io.EOF, fault.Input, "%s is empty", "a.yaml"), fault.Input, "a.yaml is empty"},
		"of no known reason": {io.EOF, fault.Failed, "EOF"},
		"inside a plain one": {fmt.Errorf("load: %w", wrapped), fault.Backend, "load: cannot read: EOF"},
		"inside another":     {fault.New(fault.Lease, "lost: %w", wrapped), fault.Lease, "lost: cannot read: EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			known := fault.Of(c.err)
			require.Equal(t, c.reason, known.Reason)
			require.EqualError(t, known, c.message)
			require.ErrorIs(t, known, io.EOF)
			require.True(t, fault.Is(c.err, fault.DNS, c.reason))
			require.False(t, fault.Is(c.err, fault.DNS))
		})
	}

	require.False(t, fault.Is(nil, fault.Failed))
}

func TestAHintWordsItsCommands(t *testing.T) {
	bare := fault.New(fault.MaxDeletes, "too many")
	hinted := bare.WithHint("Run %s, or for all %d, %s.", fault.Run("plan", "--diff"), 3, fault.Retry("--max-deletes", "3"))

	require.Equal(t, "Run <plan|--diff>, or for all 3, <|--max-deletes 3>.", fault.Of(fmt.Errorf("gate: %w", hinted)).Hint(word))
	require.Empty(t, bare.Hint(word), "the hint goes on a copy")
}

func TestAfterChangesNoReasonPromisesThatNothingHasChanged(t *testing.T) {
	for before, after := range map[fault.Reason]fault.Reason{
		fault.Input: fault.Failed, fault.Passphrase: fault.Failed, fault.Connection: fault.Failed,
		fault.WrongCluster: fault.Failed, fault.Permissions: fault.Failed,
		fault.NotReady: fault.NotReady, fault.Lease: fault.Lease,
	} {
		cause := fault.New(before, "cause")
		require.Equal(t, after, fault.Of(fault.AfterChanges(cause)).Reason, before)
		require.ErrorIs(t, fault.AfterChanges(cause), cause)
	}

	require.NoError(t, fault.AfterChanges(nil))
}

func TestAListHasEachErrorOnce(t *testing.T) {
	var list fault.List
	require.NoError(t, list.Add(nil))
	require.Equal(t, io.EOF, list.Or(io.EOF))

	for range 2 {
		require.Error(t, list.Add(fault.New(fault.Conflict, "taken")))
	}
	require.EqualError(t, list.Or(io.EOF), "taken")
	require.True(t, fault.Is(list.Or(nil), fault.Conflict))

	for i := range 22 {
		require.Error(t, list.Add(fmt.Errorf("error %d", i)))
	}
	require.ErrorContains(t, list.Or(nil), "error 18\nand 3 more")
}
