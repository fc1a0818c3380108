package orchestrator

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
)

func TestHintsSpeakOfTheAPIWhereTheCommandLineCannotHelp(t *testing.T) {
	program := commandLine{verb: "deploy", args: []string{"--max-deletes", "1"}, file: "belay.yaml", stack: "dev", program: true}
	scoped, inCode := program, commandLine{verb: "destroy", stack: "dev"}
	scoped.scoped = true

	for _, c := range []struct {
		typed   commandLine
		command fault.Command
		want    string
	}{
		{program, fault.Retry("--max-deletes", "3", "--allow-delete", "Namespace/a", "--adopt"),
			`Deploy(ctx, orchestrator.DeployOptions{Allow: orchestrator.Allow{MaxDeletes: "3", Adopt: true, ` +
				`Delete: []string{"Namespace/a"}}})`},
		{program, fault.Run("plan", "--out", "a b"), `Plan(ctx, orchestrator.PlanOptions{Out: "a b"})`},
		{scoped, fault.Run("plan"), `Plan(ctx, orchestrator.PlanOptions{Scope: scope})`},
		{program, fault.Run("rebind"), "belay rebind dev --yes"},
		{inCode, fault.Run("rebind"), "Rebind(ctx)"},
		{inCode, fault.Retry("--allow-delete", "Namespace/a"),
			`Destroy(ctx, orchestrator.DestroyOptions{AllowDelete: []string{"Namespace/a"}})`},
		{inCode, fault.Run("forget", "Job/a/b"), `Forget(ctx, orchestrator.ForgetOptions{Objects: []string{"Job/a/b"}})`},
		{inCode, fault.Run("rollback", "--to", "3", "--max-shrink", "2"),
			`Rollback(ctx, orchestrator.RollbackOptions{To: "3", MaxShrink: "2"})`},
		{inCode, fault.Run("unlock", "--engine"), "Unlock(ctx, orchestrator.UnlockOptions{Engine: true})"},
	} {
		require.Equal(t, "`"+c.want+"`", c.typed.word(c.command))
	}
	require.Equal(t, "`Destroy(ctx, orchestrator.DestroyOptions{})` with `Options.LockTimeout` at 10m",
		inCode.word(fault.Retry("--lock-timeout", "10m")))
}
