package adapter

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/relay"
)

// Refresh has the engine read resources, and write what it finds to the stack's own state. It may write to no cluster.
func (e Engine) Refresh(
	ctx context.Context, stack stored.Stack, excluded []string, loan stored.Loan, lease func(context.Context) error,
) error {
	// The journal and the snapshot stand in for checkpoints.
	op := engine.Operation{Key: stack.Key, Loan: loan, SkipCheckpoints: true, Scope: engine.Scope{Excludes: excluded}}
	op, err := e.Route(op, func(on *target.Cluster) (*cluster.Client, relay.Policy, error) {
		policy, err := e.refreshPolicy(ctx, on.View(stack))
		if err != nil {
			return nil, policy, err
		}
		client, err := on.Client.With(cluster.Access{Lease: lease})
		return client, policy, err
	})
	if err != nil {
		return err
	}
	outcome, err := e.Runner.Refresh(ctx, op)
	if err != nil && hasFailedInCloud(outcome, stack.State) {
		return Unread(err)
	}
	return err
}

// hasFailedInCloud reports whether an operation has had an error from another provider than Kubernetes.
func hasFailedInCloud(outcome engine.Outcome, state *checkpoint.State) bool {
	return slices.ContainsFunc(state.Entries, func(e checkpoint.Entry) bool {
		isCloudResource := e.IsResource() && !e.IsKubernetes()
		isOthers := e.IsCloudProvider() || isCloudResource
		return isOthers && outcome.Failed[e.URN]
	})
}

// Unread is the error of a run that cannot read other clouds' resources.
func Unread(err error) error {
	return fault.New(fault.Cloud, "cannot read the resources of other providers: %w", err)
}

func (e Engine) refreshPolicy(ctx context.Context, stack stored.Stack) (policy relay.Policy, err error) {
	policy = relay.Policy{NoSchema: e.Target.Project() == nil, Secrecy: map[object.Ref]relay.Secrecy{}}
	for _, entry := range stack.State.Entries {
		item := stack.Baseline.Items[entry.Ref]
		hasSecret := item.Secret || len(item.HeldSecret) > 0
		switch {
		case entry.Bare:
			policy.Secrecy[entry.Ref] = relay.Bare
		case e.Traits.Rendered && hasSecret:
			policy.Secrecy[entry.Ref] = relay.NoNotes
		case entry.HasSecrets():
			policy.Secrecy[entry.Ref] = relay.NoCopies
		}
	}
	if e.Traits.Rendered {
		policy.Conceal = indigestibleValues(stack.State)
		return policy, nil // It is the baseline that remembers a Job, and that makes an entry secret.
	}

	policy.Conceal = secretsOfFailedWrites(stack)
	policy.Finished, err = checkpoint.FinishedJobs(ctx, stack.State, stack.Key)
	return policy, err
}

// indigestibleValues is for workloads, whose state says only which objects exist. Anyone may have edited a custom resource into
// one that the provider cannot take.
func indigestibleValues(state *checkpoint.State) map[object.Ref]func(*object.Object) {
	conceal := map[object.Ref]func(*object.Object){}
	for ref := range state.Resources() {
		if ref.IsCustom() {
			conceal[ref] = makeDigestible
		}
	}
	return conceal
}

// secretsOfFailedWrites is for a program. The engine keeps the earlier inputs of an update that fails, and goes by those for what
// is secret in the object.
func secretsOfFailedWrites(stack stored.Stack) map[object.Ref]func(*object.Object) {
	conceal := map[object.Ref]func(*object.Object){}
	entries := stack.State.Resources()
	for ref, item := range stack.Baseline.Items {
		// An entry that no provider has filled in yet is that of a create, and has its very inputs.
		knowsSecrets := entries[ref].UID == "" && entries[ref].HasSecrets()
		mayHoldSecret := item.Tainted && len(item.HeldSecret) > 0
		if mayHoldSecret && !knowsSecrets {
			conceal[ref] = func(live *object.Object) {
				live.Object, _ = item.HeldSecret.Hide(nil, live.Object, item.Fields).(map[string]any)
			}
		}
	}
	return conceal
}
