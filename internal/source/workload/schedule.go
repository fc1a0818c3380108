package workload

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source"
)

// absentNamespaces looks for the namespaces of what is to be created. One that the account may not see is taken to exist.
func absentNamespaces(ctx context.Context, client *cluster.Client, set plan.Set) (map[string]bool, error) {
	targets := cluster.Targets{}
	for _, c := range set.Changes {
		if c.Op == plan.Create && c.Ref.Namespace != "" {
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
// kind, or what their chart asks for. Deletes wait with them: nothing goes until all that is declared is in. The result
// also has the namespaces that belay must make. applied holds the workloads that earlier rounds have finished.
func (d declaration) schedule(set plan.Set, absent, applied map[string]bool) (plan.Set, error) {
	s := scheduler{declaration: d, set: set, absent: absent, applied: applied,
		waiting: map[*unit]bool{}, waitsFor: map[*unit][]*unit{}}
	for _, c := range set.Changes {
		u := d.unitOf(c)
		if u == nil {
			continue
		}
		if err := cmp.Or(s.checkNamespace(c), s.checkKind(c, u), s.checkPorts(c)); err != nil {
			return set, err
		}
	}
	for _, u := range d.units {
		if err := s.checkQuestions(u); err != nil {
			return set, err
		}
	}
	if len(s.waiting) == 0 {
		return s.set, nil
	}

	for s.deferRestart() {
	}
	for _, c := range s.set.Changes {
		makesNamespace := c.Ref.IsNamespace() && c.Op == plan.Create && c.ByEngine()
		c.Deferred = !makesNamespace && (c.Deferred || s.heldUp(d.unitOf(c)))
	}
	if s.set.Empty() {
		return set, &source.Blocked{Cause: cmp.Or(s.cause, errors.New("the workloads wait for each other"))}
	}
	return s.set, nil
}

type scheduler struct {
	declaration
	set             plan.Set
	absent, applied map[string]bool

	// waiting holds the workloads with a change that is deferred, and cause is the error if that wait is in vain.
	waiting map[*unit]bool
	cause   error
	// waitsFor holds those that a workload waits for, apart from its dependsOn.
	waitsFor map[*unit][]*unit
}

func (s *scheduler) checkNamespace(c *plan.Change) error {
	namespace := c.Ref.Namespace
	byHook := func(other *plan.Change) bool {
		return other.Hook != "" && other.Ref == object.NamespaceRef(namespace)
	}
	switch {
	case !s.absent[namespace] || s.places[object.NamespaceRef(namespace)].unit != nil:
	case slices.ContainsFunc(s.units, func(u *unit) bool { return u.Namespace == namespace }):
		if !slices.Contains(s.set.Namespaces, namespace) {
			s.set.Namespaces = append(s.set.Namespaces, namespace)
		}
	case !slices.ContainsFunc(s.set.Changes, byHook):
		return fault.New(fault.Input, "%s: the namespace %s does not exist, and the stack does not declare it",
			s.sourceOf(c), namespace).
			WithHint("Add a Namespace to the manifests, or name it as the workload's namespace.")
	}
	return nil
}

// checkPorts refuses a node port that a Service still holds which goes only once all that is declared is in.
func (s *scheduler) checkPorts(c *plan.Change) error {
	if !c.Ref.IsService() || c.Declared == nil {
		return nil
	}
	for _, old := range s.set.Changes {
		if old.Op != plan.Delete || !old.Ref.IsService() {
			continue
		}
		for _, port := range object.NodePorts(c.Declared) {
			if slices.Contains(object.NodePorts(old.Live), port) {
				return fault.New(fault.Input, "%s: %s needs the node port %d, and %s holds that until the end of the deploy",
					s.sourceOf(c), c.Ref, port, old.Ref).
					WithHint("Deploy once with neither Service, or with another port on the new one, and then again as it is now.")
			}
		}
	}
	return nil
}

// checkQuestions holds a chart back while this round may change an answer that it has had from the cluster.
func (s *scheduler) checkQuestions(u *unit) error {
	if u.Chart == nil || s.applied[u.Name] {
		return nil
	}
	awaited := s.awaitedBy(u)
	if awaited == "" {
		return u.failure
	}

	i := slices.IndexFunc(s.set.Changes, func(c *plan.Change) bool { return c.Ref == u.release() })
	if i < 0 {
		// It has no change as things stand, and this one only brings on the round in which it is rendered again.
		i = len(s.set.Changes)
		s.set.Changes = append(s.set.Changes, &plan.Change{Op: plan.Update, Ref: u.release(), Workload: u.Name,
			Account: plan.Account{Quiet: true}, Risk: plan.Risk{Owner: inventory.Owner{Whose: inventory.Ours}}})
	}
	s.set.Changes[i].Note += "; rendered again once " + awaited + " is in"
	s.waiting[u], s.cause = true, cmp.Or(s.cause, u.failure)
	return nil
}

// awaitedBy names what a chart has to wait for, or returns "". It never closes a circle of waits.
func (s *scheduler) awaitedBy(u *unit) string {
	awaited := ""
	for _, name := range s.set.Namespaces {
		if u.asked.Concerns(object.NamespaceRef(name)) {
			awaited = "the namespace " + name
		}
	}
	for _, c := range s.set.Changes {
		other := s.unitOf(c)
		if other == nil || other == u || s.applied[other.Name] || c.Hook != "" {
			continue
		}
		// An operator may bring anything at all.
		before := u.asked.Open() && s.needs(u, other)
		if before || u.asked.Concerns(c.Ref) && !s.needs(other, u) {
			awaited = "the workload " + other.Name
			if !slices.Contains(s.waitsFor[u], other) {
				s.waitsFor[u] = append(s.waitsFor[u], other)
			}
		}
	}
	return awaited
}

// needs reports whether one workload comes after another, at any remove.
func (s *scheduler) needs(u, other *unit) bool {
	seen, queue := map[*unit]bool{}, []*unit{u}
	for ; len(queue) > 0; queue = queue[1:] {
		if next := queue[0]; !seen[next] {
			seen[next] = true
			queue = append(queue, s.waitsFor[next]...)
			for _, name := range next.DependsOn {
				queue = append(queue, s.named[name])
			}
		}
	}
	return other != u && seen[other]
}

func (s *scheduler) checkKind(c *plan.Change, u *unit) error {
	if c.Ref.IsRelease() {
		return nil
	}
	crd := s.catalog.Defined[c.Ref.GroupKind()]
	if crd != nil && !object.VersionsOf(crd)[c.Version] && s.set.Writes(object.RefOf(crd)) {
		return fault.New(fault.Input, "%s: %s has the version %s, which the stack's own %s does not serve",
			s.sourceOf(c), c.Ref, c.Version, object.RefOf(crd)).
			WithHint("Change its apiVersion to %s.", path.Join(c.Ref.Group, servedVersion(crd, "")))
	}
	if s.served(c) {
		return nil
	}

	definer := s.definer(c)
	if definer == nil && len(u.DependsOn) == 0 {
		return s.unknownKind(c)
	}
	if definer == nil || definer.Chart != nil && definer != u {
		c.Note, c.Deferred = "once its kind is installed", true
		s.waiting[u], s.cause = true, s.unknownKind(c)
		if definer != nil {
			s.waitsFor[u] = append(s.waitsFor[u], definer)
		}
	}
	return nil
}

// deferRestart holds back one object whose checksum is of what waits itself, and reports whether there was any.
func (s *scheduler) deferRestart() bool {
	waits := func(ref object.Ref) bool { return s.heldUp(s.places[ref].unit) && s.set.Writes(ref) }
	for _, c := range s.set.Changes {
		if c.Declared != nil && !c.Deferred && object.Has(c.Declared, checksumPath()...) && slices.ContainsFunc(s.uses[c.Ref], waits) {
			c.Deferred, s.waiting[s.unitOf(c)] = true, true
			return true
		}
	}
	return false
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

func (d declaration) served(c *plan.Change) bool {
	return d.catalog.API.Kinds[c.Ref.GroupKind()].Serves(c.Version)
}

// definer returns the workload whose CustomResourceDefinition serves a change's kind and version, or nil.
func (d declaration) definer(c *plan.Change) *unit {
	if crd, ok := d.catalog.Defined[c.Ref.GroupKind()]; ok && object.VersionsOf(crd)[c.Version] {
		return d.definers[c.Ref.GroupKind()]
	}
	return nil
}

func (d declaration) unknownKind(c *plan.Change) error {
	unknown := fault.New(fault.Input, "%s: the cluster does not serve %s %s, and nothing in the stack has installed it",
		d.sourceOf(c), c.Declared.GetAPIVersion(), c.Ref.Kind)
	if kind, ok := d.catalog.API.Kinds[c.Ref.GroupKind()]; ok {
		return unknown.WithHint("Change its apiVersion to %s.", path.Join(kind.Group, kind.Versions[0]))
	}
	return unknown.WithHint("Check the spelling. If a workload installs the kind as it runs, name that workload in dependsOn.")
}
