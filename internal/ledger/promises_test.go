package ledger_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/bucket/buckettest"
)

func TestAForgetThatIsCutShortAfterADeadDeployStillForgets(t *testing.T) {
	eachCut(t, func(t *testing.T, cut *buckettest.Cut) {
		s := newStack(t, deploy("a", "b"), func(s session) error {
			defer func() { s.live = newStack(t, deploy("a", "b")).live }() // It died before its delete of a.
			return deadDeploy("b")(s)
		})
		s.runCut(cut, forget("a"))

		s.must(forget("a"), deploy("b"))
		require.Len(t, s.live, 2, "what was forgotten stays in the cluster")
	})
}
