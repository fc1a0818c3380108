package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/stored"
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
	typed := commandLine{verb: "outputs", readOnly: true}
	if options.ShowSecrets {
		typed = typed.with("--show-secrets")
	}
	return o.do(ctx, typed, func(ctx context.Context, r *session) error { return o.outputs(ctx, r, options) })
}

func (o *Orchestrator) outputs(ctx context.Context, r *session, options OutputsOptions) error {
	storage, err := o.openToRead(ctx, r)
	if err != nil {
		return err
	}
	records := stored.Stack{Name: o.name}
	records.State, err = storage.State(ctx)
	if err := cmp.Or(err, records.RequireState()); err != nil {
		return err
	}

	r.report.Outputs = records.State.Outputs()
	r.summarize("%s", text.Count(len(r.report.Outputs), "output"))
	if !options.ShowSecrets || len(r.report.Outputs) == 0 {
		return nil
	}

	key, err := r.keyring.Open(ctx, records.State.Secrets)
	if err == nil {
		r.report.Outputs, err = records.State.SecretOutputs(ctx, key)
	}
	return err
}
