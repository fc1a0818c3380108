// Package run has the steps that the verbs are made of:
//
//	open -> prove -> observe -> propose -> gate -> journal -> execute -> observe -> judge -> commit
//
// Each step takes what it needs and returns what it made. Only a step that is given a ledger.Writer stores anything.
package run

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
)

// Pipeline is the steps on one stack. It holds what they work with, and nothing of how far a run has come.
type Pipeline struct {
	Name        checkpoint.Name
	Target      *target.Target
	Engine      engine.Runner
	Ignore      []diff.Ignore
	Protections []inventory.Protection
	// Workloads holds the names of those in the config.
	Workloads []string
	// ReadyWhen holds each workload's own rules for readiness.
	ReadyWhen map[string]cluster.Readiness
	// HandEdits is the stack's setting.
	HandEdits string
	// External is set if plain Pulumi deploys the stack, and belay only guards it.
	External bool
	// Project is set if the stack is of a Pulumi project, which either of the two may deploy.
	Project bool
	// DeleteTimeout bounds the wait for deleted objects to go.
	DeleteTimeout time.Duration
	Log           runlog.Log
	// Redactor knows the run's secrets.
	Redactor *redact.Redactor
}

// shared reports whether plain Pulumi may write the state too, which must then stay as that would have it.
func (p Pipeline) shared() bool { return p.External || p.Project }

// Inventory returns that of the records, with nothing looked at yet.
func (p Pipeline) Inventory(records stored.Stack) inventory.Inventory {
	mark := object.Mark{Manager: object.Manager(p.Name.Project, p.Name.Stack), Backend: records.Identity.Backend}
	return inventory.Inventory{Mark: mark, Entries: records.State.Resources(), Baseline: records.Baseline,
		Protections: inventory.WithRenames(p.Protections, p.Workloads, records.Baseline.Workloads())}
}

// rules returns what says which declared fields are left to others: the config, and a program's ignoreChanges and patches.
func (p Pipeline) rules(inv inventory.Inventory, s *checkpoint.State) diff.Rules {
	rules := diff.Rules{Manager: inv.Mark.Manager, Ignore: p.Ignore, IgnoreChanges: map[object.Ref][]object.Pattern{},
		Patchers: s.Patchers(), Revert: p.HandEdits == "revert"}
	for ref, entry := range inv.Entries {
		for _, path := range entry.IgnoreChanges {
			// The engine has a few forms more. Fields that are named in those are simply not exempt.
			if pattern, err := object.ParsePattern(path); err == nil {
				rules.IgnoreChanges[ref] = append(rules.IgnoreChanges[ref], pattern)
			}
		}
	}
	return rules
}

// Check refuses a state that the engine could damage, or would act on with a provider that belay has not proved. It
// asks for the permission to read what is tracked, and for the given verbs on what is declared.
func (p Pipeline) Check(ctx context.Context, records stored.Stack, verbs ...string) error {
	if err := p.Engine.Check(records.State); err != nil {
		return err
	}

	if p.Project {
		if err := p.Engine.EnsureProviders(ctx, records.State, records.Key); err != nil {
			return err
		}
	}
	if records.State != nil && !p.shared() {
		if unpinned := records.State.Unpinned(); len(unpinned) > 0 {
			return fault.New(fault.NotAdopted, "belay did not make this stack: it has %s on other providers",
				text.Count(len(unpinned), "object")).
				WithHint("To move it onto belay's provider, run %s. To only guard it, set external: true.", fault.Run("adopt"))
		}
	}
	return p.Target.CheckPermissions(ctx, records.State, verbs...)
}

// forEngine returns the state with what the engine needs to act on it: a key, the pinned provider, and API versions
// that are served.
func (p Pipeline) forEngine(current *checkpoint.State, key *seal.Key) *checkpoint.State {
	next := checkpoint.New(p.Name, key.Provider)
	if current != nil {
		next = p.withServedVersions(current)
		next.Secrets = key.Provider
	}
	if p.Target.Client() != nil && !p.Project && !next.HasPinned(p.Name) {
		next = next.Pin(p.Name)
	}
	return next
}

// withServedVersions returns a copy of the state with its entries moved off API versions that the cluster no longer
// serves. The provider would take their objects for gone.
func (p Pipeline) withServedVersions(current *checkpoint.State) *checkpoint.State {
	var kinds map[schema.GroupKind]cluster.Kind
	if client := p.Target.Client(); client != nil && !p.shared() {
		kinds = client.API().Kinds
	}

	return current.Map(func(e checkpoint.Entry) checkpoint.Entry {
		if kind, ok := kinds[e.Ref.GroupKind()]; ok && e.IsKubernetes() && !kind.Serves(e.Version) {
			return e.WithVersion(kind.Version(e.Version))
		}
		return e
	})
}
