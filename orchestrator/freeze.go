package orchestrator

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// FreezeOptions tunes Freeze.
type FreezeOptions struct {
	// Reason is shown to whoever is refused. It is required.
	Reason string
}

// Freeze has Deploy and Destroy refuse until Unfreeze. Undo, Drift and Refresh still work. It needs no cluster and no passphrase,
// and does not wait for the lease.
func (o *Orchestrator) Freeze(ctx context.Context, options FreezeOptions) (*result.Report, error) {
	typed := report.Command{Verb: "freeze", ReadOnly: true}.WithFlag("--reason", options.Reason)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error { return freeze(ctx, s, strings.TrimSpace(options.Reason)) })
}

func freeze(ctx context.Context, s *session, reason string) error {
	if reason == "" {
		return fault.New(fault.Input, "a freeze needs a reason, for whoever it stops").WithHint("Give one with --reason.")
	}
	reader, earlier, err := openToFreeze(ctx, s)
	if err != nil {
		return err
	}
	if earlier != nil {
		s.Warn("this takes the place of an earlier freeze: the stack was %s", earlier)
	}

	frozen := &stored.Freeze{Who: s.who(), Time: time.Now().UTC().Truncate(time.Second), Reason: reason}
	if err := reader.Records.SetFreeze(ctx, frozen); err != nil {
		return err
	}
	s.result.Freeze = frozen
	s.result.Summarize("frozen; deploy and destroy are refused until it is unfrozen")

	// A run that takes the lease from now on sees the freeze.
	holder, err := reader.Locks.Holder(ctx)
	if holder != nil && slices.Contains([]string{"deploy", "destroy"}, holder.Command) {
		s.Warn("the stack is held by %s. If that has begun to change the cluster, it goes on", holder)
	}
	return err
}

// Unfreeze ends a freeze. It needs no cluster and no passphrase.
func (o *Orchestrator) Unfreeze(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, report.Command{Verb: "unfreeze", ReadOnly: true}, func(ctx context.Context, s *session) error {
		reader, earlier, err := openToFreeze(ctx, s)
		if err != nil {
			return err
		}
		if earlier == nil {
			s.result.Summarize("it was not frozen")
			return nil
		}
		s.result.Summarize("unfrozen; it was %s", earlier)
		return reader.Records.SetFreeze(ctx, nil)
	})
}

// openToFreeze refuses a stack that the backend does not have: to freeze that of a misspelt backend would stop nothing.
func openToFreeze(ctx context.Context, s *session) (*store.Reader, *stored.Freeze, error) {
	if err := s.requireOwn(); err != nil {
		return nil, nil, err
	}
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	earlier, err := reader.Records.Freeze(ctx)
	if err != nil {
		return nil, nil, err
	}

	state, err := reader.State(ctx)
	if err == nil && earlier == nil {
		err = stored.Stack{Name: s.name, State: state}.RequireState()
	}
	if err != nil && !fault.Is(err, fault.DamagedState) {
		return nil, nil, err
	}
	reader, err = s.backend.open(ctx, true)
	return reader, earlier, err
}
