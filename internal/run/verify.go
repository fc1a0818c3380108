package run

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
)

const (
	soakPause = 2 * time.Second
	// soakPatience is how long a soak tries on for its last look, if the cluster does not answer.
	soakPatience = 30 * time.Second
)

// Checks is what follows a deploy that is as declared. The zero value has none.
type Checks struct {
	HelmTests bool
	// Timeout bounds each test.
	Timeout time.Duration
	Soak    time.Duration
	// ReadyWhen holds each workload's own rules.
	ReadyWhen map[string]readiness.Rules
	Command   Command
}

// Check is one of them in a result. The values are those of orchestrator/result.
type Check struct {
	Kind, Subject string
	// Result is empty until it has ended.
	Result string
}

// planned returns the checks as a plan shows them.
func (c Checks) planned() (checks []Check) {
	if c.HelmTests {
		checks = append(checks, Check{Kind: "helmTests"})
	}
	if c.Soak > 0 {
		checks = append(checks, Check{Kind: "soak", Subject: c.Soak.String()})
	}
	if c.Command != nil {
		checks = append(checks, Check{Kind: "command", Subject: c.Command.String()})
	}
	return checks
}

// needs returns the permissions without which a soak could not see a restart.
func (c Checks) needs(part *plan.Part) (needs []cluster.Need) {
	for ref := range part.Declared {
		runsPods := ref.Group == "apps" || ref.Is("", "Pod")
		isWatched := runsPods && !part.Untouched[ref]
		if c.Soak > 0 && isWatched {
			needs = append(needs, cluster.Needs(object.Ref{Kind: "Pod", Namespace: ref.Namespace}, "list")...)
		}
	}
	return needs
}

// verification is the checks of one deploy. They run even if it has changed nothing: that may be the retry of one that failed
// them.
type verification struct {
	*deployment
	stack stored.Stack
}

// verify stops at the first check that fails.
func (d *deployment) verify(ctx context.Context, stack stored.Stack) error {
	if !d.isDeploy() || len(d.Checks.planned()) == 0 {
		return nil
	}
	d.User.Phase("verify")
	d.Result.Checks = nil
	v := verification{deployment: d, stack: stack}

	// What restarts under the tests counts too.
	soaks, err := v.beginSoaks(ctx)
	if err != nil {
		return v.ended("soak", d.Checks.Soak.String(), err)
	}
	if err := v.runTests(ctx); err != nil {
		return err
	}
	if d.Checks.Soak > 0 {
		if err := v.ended("soak", d.Checks.Soak.String(), v.soak(ctx, soaks)); err != nil {
			return err
		}
	}
	if command := d.Checks.Command; command != nil {
		revision := cmp.Or(d.history.entry.ID, d.history.past.Newest().ID) // A deploy with no change makes none.
		d.User.Progress("running " + command.String())
		return v.ended("command", command.String(), command.Run(ctx, stack, d.Target.Proved(), revision))
	}
	return nil
}

// ended puts a check in the result, and returns its error as that of the deploy.
func (v verification) ended(kind, subject string, err error) error {
	check := Check{Kind: kind, Subject: subject, Result: "passed"}
	if err != nil {
		check.Result = "failed"
	}
	v.Result.Checks = append(v.Result.Checks, check)

	if err == nil {
		return nil
	}
	// A later deploy of other things runs the command again, but neither the tests nor the soak of these.
	if kind != "command" {
		v.history.failed.addSteps(v.history.steps)
	}
	failure := fault.New(fault.VerifyFailed, "verify.%s has failed: %w", kind, err)
	if hint := v.User.Hint(err); hint != "" {
		return failure.WithHint("%s", hint)
	}
	return failure
}

// selected returns what the run has deployed on a cluster.
func (v verification) selected(on *target.Cluster) (items []inventory.Item) {
	baseline := on.View(v.stack).Baseline
	for _, ref := range object.Sorted(baseline.Items) {
		item := baseline.Items[ref]
		if len(v.Revision.Only) == 0 || slices.Contains(v.Revision.Only, item.Workload) {
			items = append(items, item)
		}
	}
	return items
}

func (v verification) runTests(ctx context.Context) error {
	if !v.Checks.HelmTests {
		return nil
	}

	for _, on := range v.Target.Clusters() {
		for _, item := range v.selected(on) {
			if !item.Ref.IsRelease() {
				continue
			}
			if err := v.testRelease(ctx, on, item.Ref); err != nil {
				return err
			}
		}
	}
	if len(v.Result.Checks) == 0 && len(v.Revision.Only) == 0 {
		v.User.Warn("verify.helmTests is on, and no release of the stack has a test")
	}
	return nil
}

func (v verification) testRelease(ctx context.Context, on *target.Cluster, release object.Ref) error {
	tests, err := v.Helm.Tests(ctx, on.Client, release)
	if err == nil && len(tests) == 0 {
		return nil
	}
	if err == nil {
		err = v.runHooks(ctx, on, release, tests)
	}
	return v.ended("helmTests", release.ID(), err)
}

// runHooks takes tests through the gate and the executor like any hook, so one replaces only what an earlier test has left. They
// need no journal, since the state has no entry for a hook.
func (v verification) runHooks(ctx context.Context, on *target.Cluster, release object.Ref, tests []object.Hook) (err error) {
	part := target.Inputs{Stack: v.stack, Guards: v.Guards}.PartOn(on)
	targets := cluster.Targets{}
	for _, test := range tests {
		targets[object.RefOf(test.Object)] = test.GroupVersionKind().Version
		if object.SelfDeleting(test.Object) {
			part.Jobs = append(part.Jobs, object.RefOf(test.Object))
		}
	}
	if part.Inventory, err = observe.Objects(ctx, on.Client, part.Inventory, targets); err != nil {
		return err
	}

	var step plan.RunHooks
	part.Changes, step = plan.Tests(release, tests, part.Inventory)
	step.Timeout = v.Checks.Timeout
	if err := observeEffects(ctx, on.Client, part.Set, part.Inventory, v.User); err != nil {
		return err
	}

	p := &plan.Plan{Parts: []*plan.Part{part}, Operations: plan.Graph{{Step: step, Cluster: part.Cluster}}}
	allowed := policy.Allow{Delete: v.Limits.Allow.Delete, Namespaces: v.Limits.Allow.Namespaces}
	granted, err := gate(p, Limits{Allow: allowed, Deletes: "0"})
	if err != nil {
		return fault.Of(err).WithHint("Give the test a name that nothing else has, or name what it may delete with --allow-delete.")
	}
	return v.execute(ctx, p, v.stack, granted).Err
}

func (v verification) beginSoaks(ctx context.Context) (soaks []*readiness.Soak, _ error) {
	if v.Checks.Soak == 0 {
		return nil, nil
	}

	for _, on := range v.Target.Clusters() {
		watched := map[object.Ref]readiness.Watched{}
		for _, item := range v.selected(on) {
			if item.Ref.IsJob() || item.InCRDs {
				continue
			}
			if o := item.Object(); o != nil && object.Has(o, "spec") {
				watched[item.Ref] = readiness.Watched{Version: o.GroupVersionKind().Version, Standstill: object.StandstillOf(o),
					Rules: v.Checks.ReadyWhen[item.Workload]}
			}
		}
		soak, err := readiness.BeginSoak(ctx, on.Client, watched)
		if err != nil {
			return nil, err
		}
		soaks = append(soaks, soak)
	}
	return soaks, nil
}

// soak passes over a look that fails, since the counts of restarts still tell at the next. The last must succeed.
func (v verification) soak(ctx context.Context, soaks []*readiness.Soak) error {
	v.User.Progress("watching for " + v.Checks.Soak.String())
	end := time.Now().Add(v.Checks.Soak)
	return wait.PollUntilContextCancel(ctx, min(soakPause, v.Checks.Soak), false, func(ctx context.Context) (bool, error) {
		late := time.Since(end)
		for _, soak := range soaks {
			switch err := soak.Look(ctx); {
			case fault.Is(err, fault.NotReady, fault.Permissions), err != nil && late > soakPatience:
				return false, err
			case err != nil:
				return false, nil
			}
		}
		return late >= 0, nil
	})
}
