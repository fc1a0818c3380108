package program

import (
	"cmp"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// sideOf returns one side of a step, with the identity that its object has on the server. It is safe for concurrent use.
func (w *work) sideOf(m *apitype.StepEventStateMetadata) *side {
	if m == nil {
		return nil
	}
	s := &side{key: checkpoint.KeyOf(m.URN, m.ID), id: m.ID, provider: checkpoint.ProviderIn(m.Provider),
		resourceType: checkpoint.TypeOf(m.Type, m.Inputs),
		shown:        &object.Object{}, known: &object.Object{}, protect: m.Protect, retainOnDelete: m.RetainOnDelete}
	s.shown.Object, _ = blind(m.Inputs, redact.Mask, object.UnknownName).(map[string]any)
	s.known.Object, _ = blind(m.Inputs, nil, nil).(map[string]any)
	s.ref, s.version = s.resourceType.Identify(m.URN, m.ID)
	if !s.resourceType.IsKubernetes() {
		return s
	}

	// A new object has no ID yet, and a replacement may have another name.
	given := identityIn(s.shown, s.ref)
	isBlanked := strings.Contains(given.ID(), redact.Mask)
	if isBlanked && m.ID == "" {
		given = w.unblanked(given, m.URN, s.provider)
	}
	switch {
	case given.Name == "", given.Name == redact.Mask:
	case isBlanked && m.ID != "":
	case m.ID == "" || s.ref.Namespace != "":
		s.ref = given
	default:
		s.ref.Name = given.Name
	}

	stored := identityIn(&object.Object{Object: m.Outputs}, s.ref)
	if s.ref.Namespace == "" && !strings.Contains(stored.Namespace, redact.Mask) {
		s.ref.Namespace = stored.Namespace
	}
	s.ref = w.apiOf(s).Place(s.ref)
	if s.ref.Name == "" || s.ref.Namespace == object.UnknownName {
		s.ref.Name = object.UnknownName
	}
	return s
}

// identityIn returns a Ref with the name and the namespace among a resource's properties.
func identityIn(properties *object.Object, ref object.Ref) object.Ref {
	at := []string{"metadata"}
	if ref.IsRelease() {
		at = nil
	}
	ref.Name = object.String(properties, append(at, "name")...)
	ref.Namespace = object.String(properties, append(at, "namespace")...)
	return ref
}

// unblanked is for an identity with the text of a secret setting in it, which the engine's events blank wherever it occurs.
// A name that is a secret itself stays masked.
func (w *work) unblanked(given object.Ref, urn, provider string) object.Ref {
	var inputs pulumi.PropertyMap
	w.running.locked(func() { inputs = w.running.declared[urn].inputs })
	declared := identityIn(objectIn(masked(pulumi.NewProperty(inputs)).ObjectValue()), given)

	if strings.Contains(given.Namespace, redact.Mask) {
		given.Namespace = cmp.Or(declared.Namespace, w.running.namespaceOf(provider))
	}
	suffix := strings.LastIndex(given.Name, "-")
	switch {
	case declared.Name != "":
		given.Name = declared.Name
	case suffix >= 0:
		given.Name = checkpoint.NameOf(urn) + given.Name[suffix:] // The provider has drawn it.
	}
	return given
}

// placeByID is for an object that is read or imported. To the provider, an ID with no namespace means the default one.
func (w *work) placeByID(s *side) {
	if api := w.apiOf(s); api != nil && api.Kinds[s.ref.GroupKind()].Namespaced {
		s.ref.Namespace = cmp.Or(s.ref.Namespace, "default")
	}
}

// placeByDefinitions is for the cluster-scoped kinds that the program brings. The provider gives their objects a namespace
// until the cluster knows them.
func placeByDefinitions(resources []*resource) {
	defined := cluster.API{Kinds: map[schema.GroupKind]cluster.Kind{}}
	for _, r := range resources {
		if r.new != nil && r.new.ref.IsCRD() {
			scope := object.String(r.new.known, "spec", "scope")
			defined.Kinds[object.Defines(r.new.known)] = cluster.Kind{Namespaced: scope != "Cluster"}
		}
	}
	for _, r := range resources {
		if r.old == nil {
			r.new.ref = defined.Place(r.new.ref)
		}
	}
}

// apiOf returns the discovery of a resource's cluster, or nil if there has been none.
func (w *work) apiOf(s *side) *cluster.API {
	client := w.Target.ClientOfProvider(s.provider)
	if client == nil {
		return nil
	}
	return client.API()
}

// isPatch reports whether a step is on a Patch.
func isPatch(step apitype.StepEventMetadata) bool {
	either := cmp.Or(step.New, step.Old)
	return either != nil && checkpoint.TypeOf(step.Type, either.Inputs).IsPatch()
}
