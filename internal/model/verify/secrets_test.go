package verify_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/verify"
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
			r.announce(plan.Update, a)
			r.Claims = verify.Claims{}
		}
		r.Pending[0].HeldSecret = redact.Places{"now"}
		require.Equal(t, redact.Places{"earlier", "now"}, verify.JudgeApply(r.Apply).Baseline.Items[a].HeldSecret)
	}
}
