package program

import (
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/source/helm"
)

// nameable is a resource that a scope may name.
type nameable struct {
	urn, parent string
	ref         object.Ref
	isComponent bool
}

func (n nameable) isCalled(name string) bool {
	if name == n.urn || name == checkpoint.NameOf(n.urn) {
		return true
	}
	ref, err := object.ParseRef(name)
	if err != nil || n.isComponent {
		return false
	}
	inNamespace := ref.Namespace == "" || ref.Namespace == n.ref.Namespace
	isNamed := strings.EqualFold(ref.Kind, n.ref.Kind) && ref.Name == n.ref.Name
	return isNamed && inNamespace
}

// nameables has each parent before its children.
type nameables []nameable

// called returns the URNs of the resources of a name. A component that is not given by its URN stands for all that is in it.
func (all nameables) called(name string) (urns []string) {
	if isPattern(name) {
		return []string{name}
	}
	inside := map[string]bool{}
	for _, n := range all {
		if n.isCalled(name) || inside[n.parent] {
			urns = append(urns, n.urn)
			isContainer := n.isComponent || inside[n.parent]
			inside[n.urn] = isContainer && name != n.urn
		}
	}
	return urns
}

// isPattern reports whether a name is a URN with wildcards, which the engine matches itself.
func isPattern(name string) bool { return strings.Contains(name, "*") && strings.Contains(name, "::") }

// settle reports whether a name stands for no more than these, whatever else the program has.
func (all nameables) settle(name string) bool {
	isItsComponent := func(n nameable) bool { return n.isComponent && n.urn != name && n.isCalled(name) }
	return len(all.called(name)) > 0 && !slices.ContainsFunc(all, isItsComponent)
}

func (all nameables) resolve(flag string, names []string) (urns []string, _ error) {
	for _, name := range names {
		found := all.called(name)
		if len(found) == 0 {
			var known []string
			for _, n := range all {
				known = append(known, checkpoint.NameOf(n.urn))
			}
			return nil, fault.New(fault.Input, "%s: the program has no resource %s%s", flag, name, text.DidYouMean(name, known)).
				WithHint("Give its name in the program, Kind/[namespace/]name, or its URN.")
		}
		urns = append(urns, found...)
	}
	return slices.Compact(slices.Sorted(slices.Values(urns))), nil
}

// resolveScope finds the URNs for the names in the source's scope. Only if the state does not settle those does it preview the
// whole program, of which the very part that is to be left out may fail.
func (w *work) resolveScope(ctx context.Context) (err error) {
	var all nameables
	for _, e := range checkpoint.Select(w.Stack.State, func(checkpoint.Entry) bool { return true }) {
		all = append(all, nameable{urn: e.URN, parent: e.Parent, ref: e.Ref, isComponent: !e.Custom})
	}
	names := slices.Concat(w.Scope.Targets, w.Scope.Excludes, w.Scope.Replace)
	if slices.ContainsFunc(names, func(name string) bool { return !all.settle(name) }) {
		declared, err := w.previewWhole(ctx)
		all = append(all, declared...)
		if err != nil && slices.ContainsFunc(names, func(name string) bool { return len(all.called(name)) == 0 }) {
			return err
		}
	}

	w.scope = w.Scope
	if w.scope.Targets, err = all.resolve("--target", w.Scope.Targets); err != nil {
		return err
	}
	if w.scope.Excludes, err = all.resolve("--exclude", w.Scope.Excludes); err != nil {
		return err
	}
	w.scope.Replace, err = all.resolve("--replace", w.Scope.Replace)
	return err
}

// previewWhole returns the resources that the program has declared, also if it then fails.
func (w *work) previewWhole(ctx context.Context) (declared nameables, _ error) {
	_, err := w.preview(ctx, w.edit().Of(w.Target.ForEngine(w.Stack, w.key)))
	for _, step := range w.previewed.outcome.Steps {
		if step.New != nil {
			declared = append(declared,
				nameable{urn: step.URN, parent: step.New.Parent, ref: w.sideOf(step.New).ref, isComponent: !step.New.Custom})
		}
	}
	w.previewed = newPinner(w) // The plan is not to compare it with the next.
	return declared, err
}

// covers reports whether the run is known to include a resource.
func (w *work) covers(urn string) bool {
	if len(w.scope.Targets) > 0 {
		return slices.Contains(w.scope.Targets, urn)
	}
	return !slices.Contains(w.scope.Excludes, urn) && !slices.ContainsFunc(w.scope.Excludes, isPattern)
}

// excludeUnseen keeps a plan's preview off the Secrets and releases that the account may not read, at which its refresh would
// fail.
func excludeUnseen(ctx context.Context, w *work) error {
	for _, on := range w.Target.Clusters() {
		unseen := on.Client.Unseen()
		entries := slices.DeleteFunc(on.Entries(w.Stack.State), func(e checkpoint.Entry) bool { return !unseen.Covers(e.Ref) })
		if err := tryReading(ctx, on.Client, entries); err != nil {
			return err
		}
		for _, e := range entries {
			if unseen.Has(e.Ref) && len(w.scope.Targets) == 0 {
				w.scope.Excludes = append(slices.Clip(w.scope.Excludes), e.URN)
			}
		}
	}
	return nil
}

func tryReading(ctx context.Context, client *cluster.Client, entries []checkpoint.Entry) error {
	secrets := cluster.Targets{}
	for _, e := range entries {
		if !e.Ref.IsRelease() {
			secrets[e.Ref] = e.Version
		} else if _, err := helm.LastRevision(ctx, client, e.Ref); err != nil && !client.Unseen().Note(e.Ref, err) {
			return client.ReadFailure("the records of "+e.Ref.String(), err)
		}
	}
	if len(secrets) == 0 {
		return nil
	}
	_, err := client.Scan(ctx, secrets)
	return err
}
