package workload

import (
	"cmp"
	"context"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/source"
)

// absentNamespaces looks for the namespaces of what is to be created. One that the account may not see is taken to exist.
func absentNamespaces(ctx context.Context, client *kube.Client, set change.Set) (map[string]bool, error) {
	targets := kube.Targets{}
	for _, c := range set.Changes {
		if c.Op == change.Create && c.Ref.Namespace != "" {
			targets[object.NamespaceRef(c.Ref.Namespace)] = "v1"
		}
	}

	live, err := client.Scan(ctx, targets)
	if fault.Is(err, fault.Permissions) {
		return nil, nil
	}

	absent := map[string]bool{}
	for ref := range targets {
		absent[ref.Name] = live[ref] == nil
	}
	return absent, err
}

// schedule defers the changes that must wait for a later round, because a chart or an operator has yet to bring their
// kind or namespace. Deletes wait with them: nothing goes until all that is declared is in. It returns the namespaces
// that belay must make.
func (d declaration) schedule(set change.Set, absent map[string]bool) ([]string, error) {
	s := scheduler{declaration: d, absent: absent, waiting: map[*unit]bool{}}
	for _, c := range set.Changes {
		u := d.unitOf(c)
		if u == nil {
			continue
		}
		if err := cmp.Or(s.checkNamespace(c, u), s.checkKind(c, u)); err != nil {
			return nil, err
		}
	}
	if s.cause == nil {
		return s.namespaces, nil
	}

	for _, c := range set.Changes {
		c.Deferred = c.Deferred || s.heldUp(d.unitOf(c))
	}
	if set.Empty() {
		return nil, &source.Blocked{Cause: s.cause}
	}
	return s.namespaces, nil
}

type scheduler struct {
	declaration
	absent map[string]bool

	namespaces []string
	// waiting holds the workloads with a change that is deferred, and cause is the error if that wait is in vain.
	waiting map[*unit]bool
	cause   error
}

func (s *scheduler) wait(c *change.Change, u *unit, cause error) {
	c.Deferred, s.waiting[u], s.cause = true, true, cause
}

func (s *scheduler) checkNamespace(c *change.Change, u *unit) error {
	namespace := c.Ref.Namespace
	declarer := s.places[object.NamespaceRef(namespace)].unit
	switch {
	case !s.absent[namespace] || declarer != nil && declarer.Chart == nil:
	case declarer != nil && declarer != u:
		s.wait(c, u, fault.New(fault.Input, "%s: the namespace %s comes with the workload %s, which has to wait for this one",
			u.Source, namespace, declarer.Name))
	case slices.ContainsFunc(s.units, func(u *unit) bool { return u.Namespace == namespace }):
		if !slices.Contains(s.namespaces, namespace) {
			s.namespaces = append(s.namespaces, namespace)
		}
	case declarer == nil:
		return fault.New(fault.Input, "%s: the namespace %s does not exist, and the stack does not declare it",
			s.places[c.Ref].source, namespace).
			WithHint("Add a Namespace to the manifests, or name it as the workload's namespace.")
	}
	return nil
}

func (s *scheduler) checkKind(c *change.Change, u *unit) error {
	if c.Ref.IsRelease() || s.served(c) {
		return nil
	}

	definer := s.definer(c)
	if definer == nil && len(u.DependsOn) == 0 {
		return s.unknownKind(c)
	}
	if definer == nil || definer.Chart != nil && definer != u {
		c.Note = "once its kind is installed"
		s.wait(c, u, s.unknownKind(c))
	}
	return nil
}

// heldUp reports whether all of a workload's changes wait. A release goes in whole or not at all. u is nil for a removal.
func (s *scheduler) heldUp(u *unit) bool {
	return u == nil || s.waiting[u] && u.Chart != nil || s.dependsOnWaiting(u)
}

func (s *scheduler) dependsOnWaiting(u *unit) bool {
	return slices.ContainsFunc(s.units, func(needed *unit) bool {
		return slices.Contains(u.DependsOn, needed.Name) && (s.waiting[needed] || s.dependsOnWaiting(needed))
	})
}

func (d declaration) served(c *change.Change) bool {
	return d.catalog.API.Kinds[c.Ref.GroupKind()].Serves(c.Version)
}

// definer returns the workload whose CustomResourceDefinition serves a change's kind and version, or nil.
func (d declaration) definer(c *change.Change) *unit {
	crd, ok := d.catalog.Defined[c.Ref.GroupKind()]
	if !ok {
		return nil
	}

	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	list, _ := versions.([]any)
	for _, v := range list {
		if fields, ok := v.(map[string]any); ok && fields["name"] == c.Version && fields["served"] == true {
			return d.definers[c.Ref.GroupKind()]
		}
	}
	return nil
}

func (d declaration) unknownKind(c *change.Change) error {
	unknown := fault.New(fault.Input, "%s: the cluster does not serve %s %s, and nothing in the stack has installed it",
		d.places[c.Ref].source, c.Declared.GetAPIVersion(), c.Ref.Kind)
	if kind, ok := d.catalog.API.Kinds[c.Ref.GroupKind()]; ok {
		return unknown.WithHint("Change its apiVersion to %s.", path.Join(kind.Group, kind.Versions[0]))
	}
	return unknown.WithHint("Check the spelling. If a workload installs the kind as it runs, name that workload in dependsOn.")
}
