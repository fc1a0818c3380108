package plan

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/orchestrator/result"
)

// schedule finds the steps that must wait for a later round, because a chart or an operator has yet to bring their
// kind or namespace. Deletes wait with them: nothing goes until all that is declared is in.
func (s *Survey) schedule(ctx context.Context, p *Plan) error {
	absent, err := s.absentNamespaces(ctx, p)
	if err != nil {
		return err
	}
	waiting := map[*unit]bool{}
	var first error
	for _, st := range p.steps {
		namespace, u := st.Ref.Namespace, s.unitOf(st)
		if u == nil {
			continue
		}
		declarer := s.items[object.NamespaceRef(namespace)]
		switch {
		case !absent[namespace] || declarer != nil && declarer.unit.release == nil:
		case declarer != nil && declarer.unit != u:
			st.deferred = true
			first = result.Errorf(result.ReasonInput, "%s: the namespace %s comes with the workload %s, which has to wait for this one", u.Source, namespace, declarer.unit.Name)
		case slices.ContainsFunc(s.units, func(u *unit) bool { return u.Namespace == namespace }):
			if !slices.Contains(p.Namespaces, namespace) {
				p.Namespaces = append(p.Namespaces, namespace)
			}
		case declarer == nil:
			return result.Errorf(result.ReasonInput, "%s: the namespace %s does not exist, and the stack does not declare it", st.item.Source, namespace).
				WithHint("Add a Namespace to the manifests, or name it as the workload's namespace.")
		}
		if st.item != nil && !s.catalog.served(st.item) {
			definer := s.catalog.definer(st.item)
			if definer == nil && len(u.DependsOn) == 0 {
				return s.catalog.unknownKind(st.item)
			}
			if definer == nil || definer.release != nil && definer != u {
				st.deferred, st.note, first = true, "once its kind is installed", s.catalog.unknownKind(st.item)
			}
		}
		waiting[u] = waiting[u] || st.deferred
	}
	if first == nil {
		return nil
	}
	for _, st := range p.steps {
		u := s.unitOf(st)
		st.deferred = st.deferred || u == nil || waiting[u] && u.release != nil || s.dependsOnAny(u, waiting)
	}
	if p.Empty() {
		return &Blocked{first}
	}
	return nil
}

// Blocked is the error of a plan whose every step waits for something that no step brings.
type Blocked struct{ error }

func (b *Blocked) Unwrap() error { return b.error }

// unitOf returns the workload that declares a step's object or release, or nil for a removal.
func (s *Survey) unitOf(st *step) *unit {
	if st.item != nil {
		return st.item.unit
	}
	if r := s.releases[st.Ref]; r != nil {
		return r.unit
	}
	return nil
}

func (s *Survey) dependsOnAny(u *unit, others map[*unit]bool) bool {
	return slices.ContainsFunc(s.units, func(needed *unit) bool {
		return slices.Contains(u.DependsOn, needed.Name) && (others[needed] || s.dependsOnAny(needed, others))
	})
}

// absentNamespaces looks for the namespaces of what is to be created. One that the account may not see is taken to exist.
func (s *Survey) absentNamespaces(ctx context.Context, p *Plan) (map[string]bool, error) {
	targets := kube.Targets{}
	for _, st := range p.steps {
		if st.Op == result.Create && st.Ref.Namespace != "" {
			targets[object.NamespaceRef(st.Ref.Namespace)] = "v1"
		}
	}
	live, err := s.Client.Scan(ctx, targets)
	if err != nil {
		if s.Client.Explain(err).Reason == result.ReasonPermissions {
			return nil, nil
		}
		return nil, err
	}
	absent := map[string]bool{}
	for ref := range targets {
		absent[ref.Name] = live[ref] == nil
	}
	s.absent = absent
	return absent, nil
}

// tier orders the objects of a workload. Each tier is applied before the next, and deleted after it.
func tier(ref object.Ref) int {
	switch ref.Kind {
	case "Namespace", "CustomResourceDefinition":
		return 0
	case "ServiceAccount", "Secret", "ConfigMap", "Role", "ClusterRole", "StorageClass", "PriorityClass", "RuntimeClass",
		"IngressClass", "ResourceQuota", "LimitRange", "NetworkPolicy", "PersistentVolume":
		return 1
	case "RoleBinding", "ClusterRoleBinding", "PersistentVolumeClaim", "Service":
		return 2
	case "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService":
		return 5 // These would turn other requests away while their own server is starting.
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Pod", "Release":
		return 3
	default:
		return 4
	}
}

const tiers = 6

// wave orders deletes across the stack.
func wave(ref object.Ref, depth int) int {
	if tier(ref) == 0 {
		return 0
	}
	return depth*tiers + tier(ref)
}
