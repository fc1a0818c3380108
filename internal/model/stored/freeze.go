package stored

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/fault"
)

// Freeze keeps deploys and destroys off a stack. It is a stored format. A nil one keeps nothing off.
type Freeze struct {
	Who    string    `json:"who"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
}

func (f *Freeze) String() string {
	return fmt.Sprintf("frozen by %s since %s: %s", f.Who, f.Time.Format(time.RFC3339), f.Reason)
}

// Refusal returns nil unless the stack is frozen.
func (f *Freeze) Refusal() error {
	if f == nil {
		return nil
	}
	return fault.New(fault.Frozen, "the stack is %s", f).
		WithHint("Once that is over, run %s. An undo works meanwhile.", fault.Run("unfreeze"))
}
