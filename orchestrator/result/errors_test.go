package result_test

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRunbookHasAnEntryForEachReason(t *testing.T) {
	names := func(file, pattern string) (found []string) {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
			found = append(found, string(match[1]))
		}
		return found
	}
	reasons := names("errors.go", `Reason = "(.*)"`)
	require.NotEmpty(t, reasons)
	require.ElementsMatch(t, reasons, names("../../docs/runbook.md", `(?m)^### (.*)$`))
}
