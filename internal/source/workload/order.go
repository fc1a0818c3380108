package workload

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// order puts the changes of a round into a graph of operations.
type order struct {
	*round
	draft plan.Draft
	// now holds this round's changes.
	now []*plan.Change
	// applied holds those of them that the engine writes.
	applied  map[object.Ref]*plan.Change
	deferred map[object.Ref]bool
	// contents holds what each workload's release is to record.
	contents map[string]json.RawMessage
}

func newOrder(r *round, draft plan.Draft, workloads []plan.Workload) order {
	o := order{round: r, draft: draft, now: draft.Now(), deferred: deferredIn(draft.Set), contents: map[string]json.RawMessage{}}
	for _, w := range workloads {
		o.contents[w.Name] = w.Release
	}
	o.applied = map[object.Ref]*plan.Change{}
	for _, c := range o.now {
		if c.Writes() && c.ByEngine() {
			o.applied[c.Ref] = c
		}
	}
	return o
}

// graph applies the workloads in the order of dependsOn, and waits for each. Deletes come last.
func (o order) graph() plan.Graph {
	var graph plan.Graph
	if o.draft.Empty() {
		for _, u := range o.units {
			wait := o.wait(u)
			wait.Scanned = true
			graph.Then(plan.Operation{}, wait)
		}
		return graph
	}

	// Nothing is written for a release to be emptied that someone has changed since the plan.
	var first []plan.Step
	for _, c := range o.now {
		if c.Action == plan.Delete && c.Ref.IsRelease() {
			first = append(first, plan.RecordOf(plan.CheckUnchanged, c.Ref, o.part.Inventory))
		}
	}
	if len(o.draft.Namespaces) > 0 {
		first = append(first, plan.CreateNamespaces{Names: o.draft.Namespaces})
	}
	after := graph.Then(plan.Operation{}, first...)

	for i, pass := range o.passes() {
		run := plan.EngineRun{Deletes: o.deletions(pass.deletes)}
		if i == 0 {
			run.Operations = o.applies()
		}
		after = forEachRelease(&graph, after, pass.starting, o.startUninstall)
		after = graph.Then(plan.Operation{After: after}, run)
		after = forEachRelease(&graph, after, pass.ending, o.endUninstall)
	}
	return graph
}

// applies returns all that comes before the deletes: namespaces and definitions, and then the workloads side by side.
func (o order) applies() plan.Graph {
	var foundation []*plan.Change
	objects := map[*unit][]*plan.Change{}
	revised := map[*unit]bool{}
	for _, c := range o.now {
		switch u := o.unitOf(c); {
		case u != nil && c.Ref.IsRelease():
			revised[u] = true
		case u == nil, !c.ByEngine():
		case isFoundation(c):
			foundation = append(foundation, c)
		default:
			objects[u] = append(objects[u], c)
		}
	}

	var graph plan.Graph
	founded := graph.Then(plan.Operation{}, o.sideBySide(foundation)...)
	ready := map[string][]int{}
	for _, u := range slices.SortedStableFunc(slices.Values(o.units), byDepth) {
		first := plan.Operation{After: slices.Clone(founded)}
		for _, name := range u.DependsOn {
			first.After = append(first.After, ready[name]...) // One that has been set aside has none.
		}

		steps := o.manifestSteps(u, objects[u])
		if revised[u] {
			first.Release = u.release()
			steps = o.releaseSteps(u, objects[u])
		}
		ready[u.Name] = graph.Then(first, steps...)
	}
	return graph
}

func byDepth(a, b *unit) int { return cmp.Compare(a.Depth, b.Depth) }

// isFoundation holds back a chart's definitions and its changes to a namespace, since those come after its hooks.
func isFoundation(c *plan.Change) bool {
	if c.InRelease() {
		return c.Ref.IsNamespace() && c.Action == plan.Create
	}
	return plan.Tier(c.Ref) == 0
}

func (o order) manifestSteps(u *unit, changes []*plan.Change) []plan.Step {
	var tiers [plan.Tiers][]*plan.Change
	for _, c := range changes {
		tier := plan.Tier(c.Ref)
		if !accountOf(c).IsZero() {
			tier++
		}
		tiers[tier] = append(tiers[tier], c)
	}

	var steps []plan.Step
	for _, tier := range tiers {
		steps = append(steps, o.sideBySide(tier)...)
	}
	return append(steps, o.wait(u))
}

// releaseSteps installs or upgrades a release in Helm's order: the crds folder, a pending revision, the hooks before,
// the objects kind by kind, the wait, and the hooks after. Only then is the revision the deployed one.
func (o order) releaseSteps(u *unit, members []*plan.Change) []plan.Step {
	release := u.release()
	begin := plan.RecordOf(plan.BeginRevision, release, o.part.Inventory)
	begin.Content = o.contents[u.Name]
	hooks := o.draft.Hooks[release]

	steps := append(o.crdSteps(u), begin)
	steps = append(steps, o.hookSteps(release, "pre-"+hooks.Operation, hooks.Before, u.Timeout)...)
	for _, kind := range inInstallOrder(u, members) {
		steps = append(steps, o.sideBySide(kind)...)
	}
	steps = append(steps, o.wait(u))
	steps = append(steps, o.hookSteps(release, "post-"+hooks.Operation, hooks.After, u.Timeout)...)
	return append(steps, plan.Record{Action: plan.SucceedRevision, Release: release})
}

// crdSteps writes what is in a chart's crds folder, as belay's own requests: with an entry, the engine could delete it.
func (o order) crdSteps(u *unit) []plan.Step {
	patches := plan.Patches{Manager: o.part.Inventory.Mark.CRDManager()}
	for _, crd := range u.fromCRDs {
		if crd.Write != nil {
			patches.Objects = append(patches.Objects, crd.Write)
		}
	}
	if len(patches.Objects) == 0 {
		return nil
	}
	return thenServed(patches, patches.Objects)
}

// inInstallOrder groups changes by kind, as Helm has sorted the manifest. What would turn other requests away while its
// own server is starting goes last, as it does among manifests.
func inInstallOrder(u *unit, members []*plan.Change) [][]*plan.Change {
	ranks := map[string]int{}
	for _, o := range u.objects {
		if _, ranked := ranks[o.Ref.Kind]; !ranked {
			ranks[o.Ref.Kind] = len(ranks)
		}
	}

	kinds := make([][]*plan.Change, len(ranks)+1)
	for _, c := range members {
		rank := ranks[c.Ref.Kind]
		if plan.Tier(c.Ref) == plan.Tiers-1 && c.Ref.Kind != "APIService" {
			rank = len(ranks)
		}
		kinds[rank] = append(kinds[rank], c)
	}
	return kinds
}

// sideBySide applies some objects.
func (o order) sideBySide(changes []*plan.Change) []plan.Step {
	if len(changes) == 0 {
		return nil
	}

	var applies plan.Applies
	for _, c := range changes {
		apply := o.draft.Applies[c]
		apply.Needs = o.needsOf(c)
		applies.Objects = append(applies.Objects, apply)
		applies.Timeout = max(applies.Timeout, o.unitOf(c).Timeout)
	}
	return thenServed(applies, applies.Objects)
}

// thenServed follows a step with a wait for the kinds that its objects define, if any.
func thenServed(step plan.Step, objects []*plan.Apply) []plan.Step {
	var await plan.AwaitServed
	for _, apply := range objects {
		if apply.Ref.IsCRD() {
			await.Definitions = append(await.Definitions, apply.Declared)
		}
	}
	if len(await.Definitions) == 0 {
		return []plan.Step{step}
	}
	return []plan.Step{step, await}
}

// accountOf returns the ServiceAccount that a Secret is the token of, or the zero Ref. The token controller deletes a token whose
// account does not exist.
func accountOf(c *plan.Change) object.Ref {
	if !c.Ref.IsSecret() || c.Desired == nil {
		return object.Ref{}
	}
	name := c.Desired.GetAnnotations()[corev1.ServiceAccountNameKey]
	if name == "" {
		return object.Ref{}
	}
	return object.Ref{Kind: "ServiceAccount", Namespace: c.Ref.Namespace, Name: name}
}

// needsOf returns what other workloads write in this round, and an object must follow: what its checksum is of, or its account.
func (o order) needsOf(c *plan.Change) []object.Ref {
	needs := []object.Ref{accountOf(c)}
	if len(o.uses[c.Ref]) > 0 && hasChecksum(c) {
		needs = slices.Clone(o.uses[c.Ref])
	}
	return slices.DeleteFunc(needs, func(ref object.Ref) bool {
		other := o.applied[ref]
		return other == nil || other.Origin.Workload == c.Origin.Workload
	})
}

// wait is until a workload's objects exist and, unless it says not to wait, are ready.
func (o order) wait(u *unit) plan.Wait {
	wait := plan.Wait{Objects: map[object.Ref]plan.Awaited{}, Ready: u.Wait, Rules: u.ReadyWhen.Written(), Timeout: u.Timeout,
		FailFast: o.FailFast}
	for _, declared := range u.objects {
		if !o.deferred[declared.Ref] {
			wait.Objects[declared.Ref] = plan.Await(declared.Object)
		}
	}
	return wait
}

// hookSteps runs those of some hooks that have a change.
func (o order) hookSteps(release object.Ref, event string, hooks []object.Hook, timeout time.Duration) []plan.Step {
	planned := map[object.Ref]*plan.Change{}
	ofOthers := map[object.Ref]bool{}
	for _, c := range o.now {
		if c.IsHook() && c.Origin.Release == release {
			planned[c.Ref] = c
		} else if c.IsHook() {
			ofOthers[c.Ref] = true
		}
	}

	run := plan.RunHooks{Release: release, Event: event, Timeout: timeout, FailFast: o.FailFast}
	for _, hook := range hooks {
		if c := planned[object.RefOf(hook.Object)]; c != nil {
			run.Hooks = append(run.Hooks, plan.HookRun{Hook: hook, Change: c})
			run.Shared = run.Shared || ofOthers[c.Ref]
		}
	}
	if len(run.Hooks) == 0 {
		return nil
	}
	return []plan.Step{run}
}
