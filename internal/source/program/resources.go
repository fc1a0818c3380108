package program

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// resource sums up the engine's steps on one resource.
type resource struct {
	urn, token  string
	op          apitype.OpType
	old, new    *side
	keys        []string
	deleteFirst bool
	// isImported is set for a replacement whose new side is imported, which has a resource of its own.
	isImported bool
}

type side struct {
	// key is that of the state's entry, and id its ID.
	key, id string
	// provider is the URN of the resource's.
	provider     string
	resourceType checkpoint.ResourceType
	ref          object.Ref
	version      string
	// shown has words in place of secret and unknown inputs. known leaves them out.
	shown, known *object.Object

	protect, retainOnDelete bool
}

func (r *resource) isKubernetes() bool { return r.sides()[0].resourceType.IsKubernetes() }

func (r *resource) isPatch() bool { return r.sides()[0].resourceType.IsPatch() }

// isAppliedOver reports whether a replacement leaves the old object, and so only writes to that.
func (r *resource) isAppliedOver() bool {
	isSameObject := r.isKubernetes() && r.old.ref == r.new.ref
	isRetained := isSameObject && r.old.retainOnDelete
	return r.isPatch() || isRetained
}

// changes reports whether the engine would do anything to the resource.
func (r *resource) changes() bool {
	return !slices.Contains([]apitype.OpType{apitype.OpSame, apitype.OpRead, apitype.OpReadDiscard}, r.op)
}

// declares reports whether the program has the whole of the resource's object, under a name that is known.
func (r *resource) declares() bool {
	switch {
	case r.new == nil, r.new.ref.Name == object.UnknownName:
		return false
	default:
		return r.op != apitype.OpRead && !r.isPatch()
	}
}

func (r *resource) sides() []*side {
	return slices.DeleteFunc([]*side{r.old, r.new}, func(s *side) bool { return s == nil })
}

// placeBlindly is for a resource whose provider has settings that are not known yet, and so has given it no namespace.
func (r *resource) placeBlindly() {
	if r.old == nil {
		r.new.ref.Name = object.UnknownName
	} else {
		r.new.ref.Namespace = r.old.ref.Namespace
	}
}

func (s *side) autoNamed() bool {
	return s.ref.IsRelease() || object.String(s.shown, "metadata", "annotations", object.AnnotationAutoNamed) == "true"
}

// teardown returns the resources of a state, each to be deleted.
func teardown(s *checkpoint.State) []*resource {
	var resources []*resource
	for _, e := range s.Entries {
		if e.IsResource() {
			old := &side{key: e.Key(), id: e.ID, provider: e.ProviderURN(), resourceType: e.ResourceType, ref: e.Ref,
				version: e.Version, shown: &object.Object{}}
			resources = append(resources, &resource{urn: e.URN, token: e.Type, op: apitype.OpDelete, old: old})
		}
	}
	return resources
}

func (w *work) collect(steps []apitype.StepEventMetadata) []*resource {
	var resources []*resource
	deleted := map[string]bool{}
	// A resource may have several entries, of which all but the last wait to be deleted. So replaced has their keys too.
	replaced := map[string]bool{}
	imported := map[string]*resource{}
	for _, s := range steps {
		if s.Op == apitype.OpReplace {
			replaced[s.URN] = true
			replaced[formerKey(s)] = true
		}
	}

	for _, s := range steps {
		either := cmp.Or(s.New, s.Old)
		isCustom := either != nil && either.Custom
		if !isCustom || strings.HasPrefix(s.Type, "pulumi:") {
			continue
		}

		r := &resource{urn: s.URN, token: s.Type, op: s.Op, keys: s.Keys, deleteFirst: deleted[s.URN] || deleted[formerURN(s)],
			old: w.sideOf(s.Old), new: w.sideOf(s.New), isImported: imported[s.URN] != nil}
		switch {
		case s.Op == apitype.OpImport || s.Op == apitype.OpImportReplacement:
			r.op = apitype.OpImport
			r.old = nil
			w.placeByID(r.new)
			imported[s.URN] = r
		case imported[s.URN] != nil && s.Op == apitype.OpUpdate:
			imported[s.URN].old = r.old
			imported[s.URN].new = r.new
			continue
		case s.Op == apitype.OpRead, s.Op == apitype.OpReadReplacement:
			w.placeByID(r.new)
		case s.Op == apitype.OpDeleteReplaced && !replaced[formerKey(s)]:
			r.op = apitype.OpDelete // Left over from a replacement that an earlier run did not finish.
		case s.Op == apitype.OpCreateReplacement && !replaced[s.URN]:
			r.op = apitype.OpCreate
		case s.Op == apitype.OpDeleteReplaced:
			deleted[s.URN] = true
			continue
		case s.Op == apitype.OpCreateReplacement, s.Op == apitype.OpRefresh:
			continue
		}
		resources = append(resources, r)
	}
	slices.SortStableFunc(resources, func(a, b *resource) int { return strings.Compare(a.urn, b.urn) })
	return resources
}

// formerURN is another than the step's own if the resource has an alias. The delete of a replacement goes by it.
func formerURN(s apitype.StepEventMetadata) string {
	if s.Old == nil {
		return s.URN
	}
	return s.Old.URN
}

// formerKey is that of the entry that a step starts from.
func formerKey(s apitype.StepEventMetadata) string {
	if s.Old == nil {
		return s.URN
	}
	return checkpoint.KeyOf(s.Old.URN, s.Old.ID)
}

func blind(v, secret, unknown any) any {
	switch v := v.(type) {
	case map[string]any:
		if v[sig.Key] != nil {
			return secret
		}
		out := make(map[string]any, len(v))
		for name, value := range v {
			if !strings.HasPrefix(name, "__") {
				out[name] = blind(value, secret, unknown)
			}
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, element := range v {
			out[i] = blind(element, secret, unknown)
		}
		return out
	case string:
		switch {
		case v == plugin.UnknownStringValue:
			return unknown
		case secret == nil && strings.Contains(v, redact.Mask): // The engine blanks a secret setting wherever it occurs.
			return nil
		}
	}
	return v
}
