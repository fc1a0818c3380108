package state_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/state"
	st "github.com/belay/belay/internal/state/statetest"
)

func TestDroppingAParentThatHasNoneLeavesNoReference(t *testing.T) {
	s := st.New(entry("a"), st.With(entry("b"), "parent", strconv.Quote(entry("a").URN)))
	require.NoError(t, s.Without(func(e state.Entry) bool { return e.ID == "ns/a" }).Verify())
}

func TestDroppingAReplacedEntryKeepsTheReferencesToItsSuccessor(t *testing.T) {
	dependent := st.With(entry("b"), "dependencies", fmt.Sprintf("[%q]", entry("a").URN))
	s := st.New(entry("a"), entry("a", "delete"), dependent).Without(func(e state.Entry) bool { return e.Delete })

	require.Equal(t, dependent.Dependencies, s.Resources()[dependent.Ref].Dependencies)
}
