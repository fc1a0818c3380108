package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
)

const (
	// unknownValue is what the engine puts for a value that a preview cannot know.
	unknownValue = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
	unknownName  = "(known after apply)"
)

// Key names a resource as a transform sees it.
type Key struct{ Type, Name string }

// Pinning is what it takes to run someone's own program on the stack's provider.
type Pinning struct {
	Manager string
	Hints   Hints
	// Check judges the settings of each provider that the program makes itself.
	Check func(name string, settings map[string]string) error
	// Moved is told the URN of the provider that a resource had named.
	Moved func(resource Key, provider string)
}

// Hints is what a preview has shown that the program should be run with.
type Hints struct {
	// Aliases gives the old URN of a resource that was renamed or has a new parent.
	Aliases map[Key]string
	// Ignore lists the fields that others are left to set.
	Ignore map[Key][]string
	// Stale holds the URNs of entries whose object another entry has too. They must leave the state, not be deleted.
	Stale []string
}

// Add takes in more hints, and reports whether any was new.
func (h *Hints) Add(more Hints) bool {
	before := len(h.Aliases) + len(h.Ignore) + len(h.Stale)
	aliases, ignore := map[Key]string{}, map[Key][]string{}
	maps.Copy(aliases, h.Aliases)
	maps.Copy(aliases, more.Aliases)
	maps.Copy(ignore, more.Ignore)
	maps.Copy(ignore, h.Ignore)
	h.Aliases, h.Ignore, h.Stale = aliases, ignore, slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.Stale, more.Stale))))
	return len(aliases)+len(ignore)+len(h.Stale) > before
}

func (h *Hints) ignore(key Key, path object.Path) {
	path = slices.Clone(path)
	for i := range path {
		path[i].Key = "" // The engine takes indexes only.
	}
	if h.Ignore == nil {
		h.Ignore = map[Key][]string{}
	}
	h.Ignore[key] = append(h.Ignore[key], path.String())
}

// resource sums up the engine's steps on one resource.
type resource struct {
	urn, token  string
	op          apitype.OpType
	old, new    *side
	keys        []string
	deleteFirst bool
	retained    bool
}

type side struct {
	ref     object.Ref
	version string
	// shown has words in place of secret and unknown inputs. known leaves them out.
	shown, known *object.Object
}

func (r *resource) key() Key { return Key{r.token, state.NameOf(r.urn)} }

func (r *resource) isKubernetes() bool { return strings.HasPrefix(r.token, "kubernetes:") }

func collect(steps []apitype.StepEventMetadata) []*resource {
	var resources []*resource
	deleted, replaced := map[string]bool{}, map[string]bool{}
	for _, s := range steps {
		replaced[s.URN] = replaced[s.URN] || s.Op == apitype.OpReplace
	}
	for _, s := range steps {
		either := s.New
		if either == nil {
			either = s.Old
		}
		if either == nil || !either.Custom || strings.HasPrefix(s.Type, "pulumi:") {
			continue
		}
		r := &resource{urn: s.URN, token: s.Type, op: s.Op, keys: s.Keys, deleteFirst: deleted[s.URN],
			old: sideOf(s.Old), new: sideOf(s.New), retained: s.Old != nil && s.Old.RetainOnDelete}
		switch {
		case s.Op == apitype.OpDeleteReplaced && !replaced[s.URN]:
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

func sideOf(m *apitype.StepEventStateMetadata) *side {
	if m == nil {
		return nil
	}
	s := &side{shown: &object.Object{}, known: &object.Object{}}
	s.shown.Object, _ = blind(m.Inputs, secrets.Mask, unknownName).(map[string]any)
	s.known.Object, _ = blind(m.Inputs, nil, nil).(map[string]any)
	s.ref, s.version = state.Identify(m.URN, m.Type, m.ID)
	if !strings.HasPrefix(m.Type, "kubernetes:") {
		return s
	}
	// A new object has no ID yet, and a replacement may have another name.
	at := []string{"metadata"}
	if m.Type == state.ReleaseType {
		at = nil
	}
	if name := object.String(s.shown, append(at, "name")...); name != "" && name != secrets.Mask {
		if s.ref.Name = name; m.ID == "" || s.ref.Namespace != "" {
			s.ref.Namespace = object.String(s.shown, append(at, "namespace")...)
		}
	}
	if s.ref.Name == "" || s.ref.Namespace == unknownName {
		s.ref.Name = unknownName
	}
	return s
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
		switch v {
		case unknownValue:
			return unknown
		case secrets.Mask:
			return secret
		}
	}
	return v
}

// renames pairs each create with the delete that is the same thing under its old URN. An auto-named object has no
// identity to go by, so it is paired by its resource name, or else by its inputs, and only if the pair is unique.
func renames(resources []*resource) map[Key]string {
	aliases, used, namesakes := map[Key]string{}, map[*resource]bool{}, map[Key]int{}
	for _, r := range resources {
		if r.new != nil {
			namesakes[r.key()]++
		}
	}
	for _, trait := range []func(*resource, *side) any{
		func(_ *resource, s *side) any { return s.ref },
		func(r *resource, s *side) any { return autoNamed(s, r.key()) },
		func(r *resource, s *side) any {
			anonymous := s.shown.DeepCopy()
			unstructured.RemoveNestedField(anonymous.Object, "metadata", "name")
			unstructured.RemoveNestedField(anonymous.Object, "metadata", "annotations", object.AnnotationManager)
			return autoNamed(s, Key{r.token, object.Digest(anonymous.Object)})
		},
	} {
		creates, deletes := map[any][]*resource{}, map[any][]*resource{}
		for _, r := range resources {
			if r.op == apitype.OpCreate && !used[r] && namesakes[r.key()] == 1 {
				creates[trait(r, r.new)] = append(creates[trait(r, r.new)], r)
			} else if r.op == apitype.OpDelete && !used[r] {
				deletes[trait(r, r.old)] = append(deletes[trait(r, r.old)], r)
			}
		}
		for key, created := range creates {
			if key != nil && len(created) == 1 && len(deletes[key]) == 1 {
				aliases[created[0].key()], used[created[0]], used[deletes[key][0]] = deletes[key][0].urn, true, true
			}
		}
	}
	return aliases
}

// stale finds the deletes of entries whose object stays under another entry.
func stale(resources []*resource) []string {
	kept := map[object.Ref]string{}
	for _, r := range resources {
		if (r.op == apitype.OpSame || r.op == apitype.OpUpdate) && r.isKubernetes() && !state.IsPatch(r.token) {
			kept[r.old.ref] = r.urn
		}
	}
	var urns []string
	for _, r := range resources {
		if r.op == apitype.OpDelete && kept[r.old.ref] != "" && kept[r.old.ref] != r.urn && !state.IsPatch(r.token) {
			urns = append(urns, r.urn)
		}
	}
	return urns
}

func autoNamed(s *side, trait any) any {
	if object.String(s.shown, "metadata", "annotations", "pulumi.com/autonamed") != "true" && !s.ref.IsRelease() {
		return nil
	}
	return trait
}
