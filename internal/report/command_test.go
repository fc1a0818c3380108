package report_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/report"
)

func TestHintsNameTheLibraryWhereTheCommandLineCannotHelp(t *testing.T) {
	program := report.Command{Verb: "deploy", Args: []string{"--max-deletes", "1"}, File: "belay.yaml", Stack: "dev", Program: true}
	inCode := report.Command{Verb: "destroy", Stack: "dev"}

	for _, c := range []struct {
		typed   report.Command
		command fault.Command
		want    string
	}{
		{program, fault.Retry("--max-deletes", "3", "--adopt"), "`Deploy` with the options for `--max-deletes 3 --adopt`"},
		{program, fault.Run("plan", "--out", "a b"), "`Plan` with the options for `--out 'a b'`"},
		{program, fault.Run("rebind"), "`belay rebind dev --yes`"},
		{program, fault.Run("destroy"), "`belay destroy dev`"},
		{inCode, fault.Run("rebind"), "`Rebind`"},
		{inCode, fault.Retry("--allow-delete", "Namespace/a"), "`Destroy` with the options for `--allow-delete Namespace/a`"},
	} {
		require.Equal(t, c.want, c.typed.Word(c.command))
	}
}
