// Package replay has a program's revision: its resources as the engine has recorded them, in a form in which they can be
// registered again without the program. It does no I/O.
package replay

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

// Program is the content of a program's revision. It is a stored format, with its secrets in clear.
type Program struct {
	// Project is set if the resources are on the program's own providers, and not pinned.
	Project bool `json:"project,omitempty"`
	// Resources has each after those that it needs.
	Resources []Resource `json:"resources"`
	// Files holds the local charts by their digests, and the assets by their hashes.
	Files map[string][]File `json:"files,omitempty"`
}

// File is one of a chart or an asset. That of an asset which is no folder has the name ".".
type File struct {
	Name       string `json:"name"`
	Executable bool   `json:"executable,omitempty"`
	Data       []byte `json:"data"`
}

// Properties is inputs or outputs, as the engine and a program exchange them.
type Properties = map[string]any

// Resource is one registration.
type Resource struct {
	URN      string     `json:"urn"`
	Type     string     `json:"type"`
	ID       string     `json:"id,omitempty"`
	Ref      object.Ref `json:"ref,omitzero"`
	Custom   bool       `json:"custom,omitempty"`
	External bool       `json:"external,omitempty"`
	Parent   string     `json:"parent,omitempty"`
	// Provider is a URN.
	Provider string `json:"provider,omitempty"`
	Options

	// Inputs lacks what the provider has filled in by itself. DrawnName is the name among that, for an object or release.
	Inputs    Properties `json:"inputs,omitempty"`
	DrawnName string     `json:"drawnName,omitempty"`
	// Outputs is set for the stack and for a component.
	Outputs Properties `json:"outputs,omitempty"`
	// Links holds the values that other resources have been assigned, by the input that has them. OutputLinks holds those in the
	// outputs.
	Links       map[string][]Link `json:"links,omitempty"`
	OutputLinks []Link            `json:"outputLinks,omitempty"`
	// Derived names the resources of other clouds from which the inputs have got something that no link shows.
	Derived []string `json:"derived,omitempty"`
	Release *Release `json:"release,omitempty"`
	// IsOpaque is set if the engine has it from something that belay cannot register.
	IsOpaque bool `json:"opaque,omitempty"`
}

// Options has the names of the state's fields.
type Options struct {
	Dependencies         []string            `json:"dependencies,omitempty"`
	PropertyDependencies map[string][]string `json:"propertyDependencies,omitempty"`

	Protect                 bool                `json:"protect,omitempty"`
	RetainOnDelete          bool                `json:"retainOnDelete,omitempty"`
	DeletedWith             string              `json:"deletedWith,omitempty"`
	ReplaceWith             []string            `json:"replaceWith,omitempty"`
	ReplaceOnChanges        []string            `json:"replaceOnChanges,omitempty"`
	ReplacementTrigger      any                 `json:"replacementTrigger,omitempty"`
	IgnoreChanges           []string            `json:"ignoreChanges,omitempty"`
	HideDiff                []string            `json:"hideDiff,omitempty"`
	AdditionalSecretOutputs []string            `json:"additionalSecretOutputs,omitempty"`
	Timeouts                Timeouts            `json:"customTimeouts,omitzero"`
	Hooks                   map[string][]string `json:"resourceHooks,omitempty"`
	ImportID                string              `json:"importID,omitempty"`

	// DeleteBeforeReplace is not in the state. It is known only if belay has run the program.
	DeleteBeforeReplace *bool `json:"deleteBeforeReplace,omitempty"`
	// Alias is set for one registration: it is the URN that the resource has now.
	Alias string `json:"-"`
}

// Timeouts is in seconds.
type Timeouts struct {
	Create float64 `json:"create,omitempty"`
	Update float64 `json:"update,omitempty"`
	Delete float64 `json:"delete,omitempty"`
	Read   float64 `json:"read,omitempty"`
}

// Release is what a revision keeps of one besides its inputs.
type Release struct {
	// Revision is Helm's.
	Revision int `json:"revision,omitempty"`
	// Values has those too that Helm has reused.
	Values any `json:"values,omitempty"`
	// Chart is the key of a local chart among the Files, if it could be had.
	Chart string `json:"chart,omitempty"`
}

// IsProvider reports whether r is one.
func (r Resource) IsProvider() bool { return strings.HasPrefix(r.Type, checkpoint.ProviderTypes) }

// IsManaged reports whether r stands for something real that the stack has made or patched.
func (r Resource) IsManaged() bool {
	return r.Custom && !r.External && !strings.HasPrefix(r.Type, "pulumi:")
}

// IsPatch reports whether r has only some fields of an object.
func (r Resource) IsPatch() bool { return checkpoint.TypeOf(r.Type, r.Inputs).IsPatch() }

// HasDeleteHooks reports whether only the program can delete r.
func (r Resource) HasDeleteHooks() bool {
	return len(r.Hooks["BeforeDelete"])+len(r.Hooks["AfterDelete"]) > 0
}

// Needs returns the URNs that must be registered before r.
func (r Resource) Needs() []string {
	urns := slices.Concat(r.Dependencies, r.ReplaceWith, []string{r.Parent, r.Provider, r.DeletedWith})
	for _, dependencies := range r.PropertyDependencies {
		urns = append(urns, dependencies...)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(urns))), func(urn string) bool { return urn == "" })
}

// Object returns the inputs with no secret marked.
func (r Resource) Object() *object.Object {
	fields, _ := Plain(r.Inputs).(Properties)
	return &object.Object{Object: fields}
}

// Digest identifies what the program has asked for. Values that were assigned do not count, nor does how it is run.
func (r Resource) Digest() string {
	placeholder := func(link Link) any { return link.URN + "#" + strings.Join(link.Path, ".") }
	inputs := r.FollowedInputs(placeholder)
	if r.IsProvider() {
		maps.DeleteFunc(inputs, func(name string, value any) bool { return r.isCredential(name, value) || namesPlugin(name) })
	}
	return object.Digest([]any{inputs, r.FollowedOutputs(placeholder), cmp.Or(r.Release, &Release{}).Chart,
		r.Protect, r.RetainOnDelete, slices.Sorted(slices.Values(r.IgnoreChanges)), r.ReplacementTrigger})
}

// HasInputsOf reports whether another resource has been asked for the same.
func (r Resource) HasInputsOf(other Resource) bool {
	return object.Digest(r.Inputs) == object.Digest(other.Inputs)
}

// IsRevisionOf is false for two Releases between which Helm has upgraded.
func (r Resource) IsRevisionOf(other Resource) bool {
	if r.Release == nil || other.Release == nil {
		return r.Release == nil
	}
	return other.ID == r.ID && other.Release.Revision == r.Release.Revision
}

// DiffersAt reports whether going back to p would write an object, a release or a resource of another cloud.
func (p Program) DiffersAt(later Program, ref object.Ref) bool {
	return slices.ContainsFunc(p.Resources, func(r Resource) bool {
		now, _ := later.Find(r.URN)
		return r.Ref == ref && r.Digest() != now.Digest()
	})
}

// Differs reports whether going back to p would change anything of a later revision but what has been forgotten.
func (p Program) Differs(later Program, forgotten map[object.Ref]bool) bool {
	return !maps.Equal(p.digests(forgotten), later.digests(forgotten))
}

func (p Program) digests(forgotten map[object.Ref]bool) map[string]string {
	digests := map[string]string{}
	for _, r := range p.Resources {
		switch {
		case r.External, forgotten[r.Ref]:
		case r.IsProvider() && checkpoint.IsDefaultProvider(checkpoint.NameOf(r.URN)):
			digests[r.Type] = r.Digest() // Its name has the plugin's version in it.
		default:
			digests[r.URN] = r.Digest()
		}
	}
	return digests
}

// Find returns false if p has no resource of a URN.
func (p Program) Find(urn string) (Resource, bool) {
	if i := slices.IndexFunc(p.Resources, func(r Resource) bool { return r.URN == urn }); i >= 0 {
		return p.Resources[i], true
	}
	return Resource{}, false
}
