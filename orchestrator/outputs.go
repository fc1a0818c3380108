package orchestrator

import (
	"context"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

// OutputsOptions tunes Outputs.
type OutputsOptions struct {
	// ShowSecrets puts secret outputs in the report in clear.
	ShowSecrets bool
}

// Outputs puts the stack's outputs in the report, as the last deploy has left them. It needs no cluster and no program,
// and the stack's key only to show secrets.
func (o *Orchestrator) Outputs(ctx context.Context, options OutputsOptions) (*result.Report, error) {
	typed := report.Command{Verb: "outputs", ReadOnly: true}.WithSwitch("--show-secrets", options.ShowSecrets)
	return o.do(ctx, typed, func(ctx context.Context, s *session) error { return outputs(ctx, s, options) })
}

func outputs(ctx context.Context, s *session, options OutputsOptions) error {
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return err
	}
	stack := stored.Stack{Name: s.name}
	stack.State, err = reader.State(ctx)
	if err == nil {
		err = stack.RequireState()
	}
	if err != nil {
		return err
	}

	s.result.Outputs = stack.State.Outputs()
	s.result.Summarize("%s", text.Count(len(s.result.Outputs), "output"))
	if !options.ShowSecrets || len(s.result.Outputs) == 0 {
		return nil
	}

	key, err := s.backend.keyring.Open(ctx, stack.State.Secrets)
	if err == nil {
		s.result.Outputs, err = stack.State.SecretOutputs(ctx, key)
	}
	return err
}
