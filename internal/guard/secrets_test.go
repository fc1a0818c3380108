package guard_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/guard"
	ot "github.com/belay/belay/internal/object/objecttest"
	"github.com/belay/belay/internal/redact"
)

func TestTheBaselineRemembersWhereASecretWasWhateverBecameOfTheWrite(t *testing.T) {
	a := ot.ConfigMap("a")
	for _, answered := range []bool{true, false} {
		r := newRun()
		r.had(a, "old")
		earlier := r.After.Baseline.Items[a]
		earlier.HeldSecret = redact.Places{"earlier"}
		r.After.Baseline.Items[a] = earlier

		if answered {
			r.write(a)
		} else {
			r.announce(change.Update, a)
			r.Claims = guard.Claims{}
		}
		r.Pending[0].HeldSecret = redact.Places{"now"}
		require.Equal(t, redact.Places{"earlier", "now"}, guard.JudgeApply(r.Apply).Baseline.Items[a].HeldSecret)
	}
}
