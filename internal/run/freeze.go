package run

import (
	"context"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/model/stored"
)

// refuseIfFrozen asks once more just before the first change, since the plan and the question may have taken any time.
func refuseIfFrozen(ctx context.Context, l leased) (err error) {
	if l.Result.Freeze, err = l.writer.Records.Freeze(ctx); err != nil {
		return err
	}
	return l.Result.Freeze.Refusal()
}

// warnIfFrozen is for the verbs that say what a deploy would do. Changes still need their review during a freeze.
func warnIfFrozen(log runlog.Log, stack stored.Stack) {
	if stack.Freeze != nil {
		log.Warn("the stack is frozen, so a deploy is refused until someone runs %s", fault.Run("unfreeze"))
	}
}
