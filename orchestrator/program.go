package orchestrator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/relay"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
	"github.com/belay/belay/preflight"
	"github.com/belay/belay/programs"
)

// deployProgram is the deploy of a Go program, whose objects belay knows only from the engine's preview. The engine
// works on the stack's own state and keeps its checkpoints, since an auto-named object has no name ahead of time.
func (r *run) deployProgram(ctx context.Context) error {
	if len(r.state.Resources()) > 0 {
		if err := r.refresh(ctx); err != nil {
			return err
		}
	}
	r.phase("plan")
	preview, err := r.preview(ctx)
	if err != nil {
		return err
	}
	if r.saved != nil {
		if err := r.stale("the program or the cluster has", r.saved.Steps, preview.Digest()); err != nil {
			return err
		}
	}
	return r.applyProgram(ctx, preview, func(job engine.Job) error {
		return r.withProgram(ctx, job, func(job engine.Job) error { return r.work.UpAsPreviewed(ctx, job) })
	})
}

// preview runs the program, and again with what the first run shows it should be told.
func (r *run) preview(ctx context.Context) (preview *plan.Preview, err error) {
	if r.state == nil && r.lease == nil && r.isLocal() {
		// A plan must not leave a key behind, and nothing is kept that this one encrypts.
		if r.key, err = (&secrets.Keyring{Passphrase: func(bool) (string, error) { return rand.Text(), nil }}).Create(ctx, ""); err != nil {
			return nil, err
		}
		defer func() { r.key = nil }()
	} else if err := r.openKey(ctx); err != nil {
		return nil, err
	}
	for again := true; again; again = r.hints.Add(preview.Hints) {
		var steps []apitype.StepEventMetadata
		err := r.withEngine(relay.Policy{}, func(job engine.Job) (err error) {
			// A program may refer to other stacks, so it gets the real backend whenever that has the state it needs.
			if ready := r.engineReady(); ready.Digest() != r.stored || r.state.Secrets.Type == "" {
				var scratch state.Store
				if job.Backend, scratch, err = r.work.Scratch(ctx, r.name, ready); err != nil {
					return err
				}
				scratch.Bucket.Close()
			}
			return r.withProgram(ctx, job, func(job engine.Job) (err error) {
				steps, err = r.work.Preview(ctx, job, r.lease == nil)
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		if preview, err = plan.FromPreview(ctx, r.planInput(), steps); err != nil {
			return nil, err
		}
	}
	return preview, nil
}

func (r *run) withProgram(ctx context.Context, job engine.Job, operation func(engine.Job) error) error {
	if r.stack.GKE != nil {
		job.Program = programs.GKE(*r.stack.GKE)
		return operation(job)
	}
	var refusal atomic.Pointer[result.Error]
	job.ForceApply = true // The gate has judged the conflicts.
	job.Program = programs.Pinned(r.options.Program, plan.Pinning{Manager: r.manager(), Hints: r.hints,
		Moved: func(resource plan.Key, provider string) { r.movedFrom.Store(resource, provider) },
		Check: func(name string, settings map[string]string) error {
			err := r.checkProvider(ctx, settings)
			if err != nil {
				refusal.Store(result.Errorf(result.ReasonForeignProvider, "the program's provider %s %v", name, err).
					WithHint("Remove that provider, and the resources land on the stack's cluster. Another cluster needs a stack of its own."))
			}
			return err
		}})
	if err := operation(job); refusal.Load() == nil {
		return err
	}
	return refusal.Load()
}

// withProviderOrder makes each resource depend on the provider that it had named, and so on what that waited for.
// The engine takes no dependencies from a transform on the stack.
func (r *run) withProviderOrder(s *state.State) *state.State {
	seen := map[string]bool{}
	return s.Map(func(e state.Entry) state.Entry {
		seen[e.URN] = true
		named, _ := r.movedFrom.Load(plan.Key{Type: e.Type, Name: state.NameOf(e.URN)})
		if provider, _ := named.(string); seen[provider] && provider != e.ProviderURN() && !slices.Contains(e.Dependencies, provider) {
			return e.After(append(slices.Clone(e.Dependencies), provider))
		}
		return e
	})
}

// checkProvider returns nil if a provider's settings lead to the stack's cluster, or name none.
func (r *run) checkProvider(ctx context.Context, settings map[string]string) error {
	if namespace := settings["namespace"]; namespace != "" && namespace != r.namespace() {
		return fmt.Errorf("has the namespace %s, and the stack has %s", namespace, r.namespace())
	}
	if settings["renderYamlToDirectory"] != "" {
		return errors.New("renders to a folder")
	}
	// The SDK fills the setting in from KUBECONFIG, which is no choice of the program's.
	if source := settings["kubeconfig"]; source == "" || source == os.Getenv("KUBECONFIG") {
		if settings["kubeconfig"] = ""; settings["context"] == "" {
			return nil
		}
	}
	client, err := r.providerClient(settings)
	if err != nil {
		return fmt.Errorf("cannot be checked: %w", err)
	}
	if client.Config.Host == r.client().Config.Host {
		return nil
	}
	cluster, err := preflight.Run(ctx, client, kube.Expectation{}, 0, r.progress)
	if err != nil {
		return fmt.Errorf("cannot be checked: %s", err.Error())
	}
	if cluster.UID == "" || cluster.UID != r.report.Cluster.UID {
		return fmt.Errorf("leads to %s, which is not the stack's cluster", cluster.Server)
	}
	return nil
}

// applyProgram gates a preview, runs the operation that carries it out, and records the result.
func (r *run) applyProgram(ctx context.Context, preview *plan.Preview, operation func(engine.Job) error) error {
	if err := r.gate(ctx, &preview.Plan); err != nil {
		return err
	}
	if !preview.Empty() {
		if err := r.confirm(ctx, "%s", r.tally(false)); err != nil {
			return err
		}
	}
	if err := r.openApply(ctx, preview.Touches()); err != nil {
		return err
	}
	r.phase("apply")
	r.changedCluster = !preview.Empty()
	if err := preview.Prepare(); err != nil {
		return err
	}
	engineErr, err := r.inBackend(ctx, preview.Policy(r.mayDelete), operation)
	if err != nil {
		return err
	}
	r.phase("record")
	ctx, done := windUp(ctx)
	defer done()
	absent, err := r.recordProgram(ctx, engineErr == nil)
	if err != nil && engineErr != nil {
		r.warn("could not record the apply: %v", err)
	}
	return afterChanges(cmp.Or(engineErr, err, absent))
}

func (r *run) recordProgram(ctx context.Context, complete bool) (absent, err error) {
	if r.state, err = r.readState(ctx); err != nil {
		return nil, err
	}
	r.stored, r.report.Outputs = r.state.Digest(), r.state.Outputs()
	if err := r.prove(ctx, 5*time.Second); err != nil {
		return nil, err
	}
	if r.stack.GKE != nil {
		if err := r.setIdentity(ctx, r.report.Cluster.UID); err != nil {
			return nil, err
		}
	}
	touches, baseline := r.intent.Touches, r.baseline.Clone()
	if complete && r.client() != nil {
		if baseline, absent, err = r.baselineOfState(ctx); err != nil {
			return nil, err
		}
		touches = nil
	}
	if err := r.settle(ctx, touches, r.withProviderOrder(r.state), baseline); err != nil {
		return nil, err
	}
	return absent, r.snapshot(ctx, "after "+r.report.Command)
}

// baselineOfState takes the state's inputs for what was deployed. absent names the objects that do not exist.
func (r *run) baselineOfState(ctx context.Context) (baseline journal.Baseline, absent, err error) {
	baseline = journal.Baseline{Items: map[object.Ref]journal.Item{}}
	items, err := plan.Recorded(ctx, r.client(), r.entriesAt(r.sites[0]), r.key)
	if err != nil {
		return baseline, nil, err
	}
	live, rules, err := r.scan(ctx, r.client(), items)
	if err != nil {
		return baseline, nil, err
	}
	expected := kube.Targets{}
	for _, item := range items {
		if found := live[item.Ref]; found != nil && r.report.Command != "adopt" {
			item.Fields, item.UID = rules.AsStored(item.Object(), found).Object, string(found.GetUID())
		}
		if baseline.Items[item.Ref] = item; item.Fields != nil && !object.SelfDeleting(item.Object()) {
			expected[item.Ref] = ""
		}
	}
	return baseline, r.client().Wait(ctx, kube.Wait{Targets: expected, Known: live, Until: kube.Exists}), nil
}
