package orchestrator

import (
	"fmt"

	"github.com/belay/belay/orchestrator/result"
)

// invalid is the error of a call that is wrong before any run has begun.
func invalid(format string, args ...any) *result.Error {
	return &result.Error{Reason: result.ReasonInput, Message: fmt.Sprintf(format, args...)}
}
