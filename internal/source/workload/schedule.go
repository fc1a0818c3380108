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
)

// absentNamespaces looks for the namespaces of what is to be created. One that the account may not see is taken to exist.
func absentNamespaces(ctx context.Context, client *cluster.Client, set plan.Set) (map[string]bool, error) {
	targets := cluster.Targets{}
	for _, c := range set.Changes {
		if c.Action == plan.Create && c.Ref.Namespace != "" {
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
// also has the namespaces that belay must make. finished names the workloads that earlier rounds have finished.
func (d declaration) schedule(set plan.Set, absent map[string]bool, finished []string) (plan.Set, error) {
	s := scheduler{declaration: d, set: set, absent: absent, finished: finished,
		waiting: map[*unit]bool{}, waitsFor: map[*unit][]*unit{}}
	for _, c := range set.Changes {
		u := d.unitOf(c)
		if u == nil {
			continue
		}
		if err := s.check(c, u); err != nil {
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
		makesNamespace := c.Ref.IsNamespace() && c.Action == plan.Create
		if makesNamespace && c.ByEngine() {
			c.Deferred = false
		} else if s.heldUp(d.unitOf(c)) {
			c.Deferred = true
		}
	}
	if s.set.Empty() {
		return set, &plan.Blocked{Cause: cmp.Or(s.cause, errors.New("the workloads wait for each other"))}
	}
	return s.set, nil
}

type scheduler struct {
	declaration
	set      plan.Set
	absent   map[string]bool
	finished []string

	// waiting holds the workloads with a change that is deferred, and cause is the error if that wait is in vain.
	waiting map[*unit]bool
	cause   error
	// waitsFor holds those that a workload waits for, apart from its dependsOn.
	waitsFor map[*unit][]*unit
}

func (s *scheduler) check(c *plan.Change, u *unit) error {
	if err := s.checkNamespace(c); err != nil {
		return err
	}
	if err := s.checkKind(c, u); err != nil {
		return err
	}
	return s.checkPorts(c)
}

func (s *scheduler) checkNamespace(c *plan.Change) error {
	namespace := c.Ref.Namespace
	byHook := func(other *plan.Change) bool {
		return other.IsHook() && other.Ref == object.NamespaceRef(namespace)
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
	if !c.Ref.IsService() || c.Desired == nil {
		return nil
	}
	for _, old := range s.set.Changes {
		if old.Action != plan.Delete || !old.Ref.IsService() {
			continue
		}
		for _, port := range object.NodePorts(c.Desired) {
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
	if u.Chart == nil || slices.Contains(s.finished, u.Name) {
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
		s.set.Changes = append(s.set.Changes, &plan.Change{Action: plan.Update, Ref: u.release(),
			Origin: plan.Origin{Workload: u.Name}, Diff: plan.Diff{Quiet: true}, Owner: inventory.Owner{Ownership: inventory.Ours}})
	}
	s.set.Changes[i].Diff.Note += "; rendered again once " + awaited + " is in"
	s.waiting[u] = true
	s.cause = cmp.Or(s.cause, u.failure)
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
		switch {
		case other == nil, other == u:
			continue
		case c.IsHook(), slices.Contains(s.finished, other.Name):
			continue
		}
		// An operator may bring anything at all.
		before := u.asked.Open() && s.needs(u, other)
		isAskedFor := u.asked.Concerns(c.Ref) && !s.needs(other, u)
		if before || isAskedFor {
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
	isUnserved := crd != nil && !object.VersionsOf(crd)[c.Version]
	if isUnserved && s.set.Writes(object.RefOf(crd)) {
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
	if definer == nil || definer.isOtherChartThan(u) {
		c.Diff.Note = "once its kind is installed"
		c.Deferred = true
		s.waiting[u] = true
		s.cause = s.unknownKind(c)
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
		if c.Deferred || !hasChecksum(c) {
			continue
		}
		if slices.ContainsFunc(s.uses[c.Ref], waits) {
			c.Deferred = true
			s.waiting[s.unitOf(c)] = true
			return true
		}
	}
	return false
}

// heldUp reports whether all of a workload's changes wait. A release goes in whole or not at all. u is nil for a removal.
func (s *scheduler) heldUp(u *unit) bool {
	if u == nil {
		return true
	}
	waitsWhole := s.waiting[u] && u.Chart != nil
	return waitsWhole || s.dependsOnWaiting(u)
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
		d.sourceOf(c), c.Desired.GetAPIVersion(), c.Ref.Kind)
	if kind, ok := d.catalog.API.Kinds[c.Ref.GroupKind()]; ok {
		return unknown.WithHint("Change its apiVersion to %s.", path.Join(kind.Group, kind.Versions[0]))
	}
	return unknown.WithHint("Check the spelling. If a workload installs the kind as it runs, name that workload in dependsOn.")
}

func (u *unit) isOtherChartThan(other *unit) bool { return u.Chart != nil && u != other }
