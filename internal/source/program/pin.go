package program

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
)

// recorded is what the state says of how the program was last run.
type recorded struct {
	// unmarked holds the URNs of the resources that were applied before a mark had the backend's ID. Giving them one
	// would change objects that the program does not change.
	unmarked map[string]bool
	// namespaces holds that of each relayed provider, by its URN.
	namespaces map[string]*string
}

func recordedIn(ctx context.Context, s *checkpoint.State, mark object.Mark, key *seal.Key) (recorded, error) {
	r := recorded{unmarked: map[string]bool{}, namespaces: map[string]*string{}}
	if s == nil {
		return r, nil
	}

	for _, entry := range s.Entries {
		if !entry.IsKubernetes() && !entry.Relayed {
			continue
		}
		inputs, _, err := entry.Inputs(ctx, key)
		if err != nil {
			return r, err
		}

		if entry.Relayed {
			r.namespaces[entry.URN] = new(object.String(inputs, "namespace"))
		}
		annotations := inputs.GetAnnotations()
		r.unmarked[entry.URN] = annotations[object.AnnotationManager] == mark.Manager && annotations[object.AnnotationBackend] == ""
	}
	return r, nil
}

// pinner is the transform of one run of the program, and keeps what that has shown.
type pinner struct {
	*work
	refusals fault.List

	mu sync.Mutex
	// pinned is the reference of the stack's provider.
	pinned  string
	exports []string
	// secretConfig holds the stack's secret settings, in clear.
	secretConfig map[string]string
	// providers holds the settings that each of the program's own keeps, by its URN.
	providers map[string]settings
	// movedFrom gives the provider that a resource had named, and charts the inputs of each Release and Chart, by URN.
	movedFrom map[string]string
	charts    map[string]pulumi.PropertyMap
	// forced holds the URNs of the resources whose provider has enablePatchForce.
	forced map[string]bool
	// inputs holds each resource's as JSON, and options its options, by its URN.
	inputs  map[string]string
	options map[string]options
	// unstored holds the rest of them.
	unstored map[string]unstored
	// outcome is what the engine has told of a preview.
	outcome engine.Outcome
	// declared holds each object as the program has it, by URN, and asRendered those of Charts as the provider has rendered them.
	declared   map[string]declaration
	asRendered map[string]*object.Object
	components components
	images     images
	hasRun     bool
}

// declaration is an object before the engine has hidden its secrets.
type declaration struct {
	inputs pulumi.PropertyMap
	// ignored holds the program's own ignoreChanges.
	ignored []string
}

func newPinner(w *work) *pinner {
	return &pinner{work: w, providers: map[string]settings{}, movedFrom: map[string]string{},
		charts: map[string]pulumi.PropertyMap{}, forced: map[string]bool{}, inputs: map[string]string{},
		options: map[string]options{}, unstored: map[string]unstored{},
		declared: map[string]declaration{}, asRendered: map[string]*object.Object{},
		images:     images{own: override.Seen{}},
		components: components{v4: map[string]*component{}, v3: map[string]*component{}}}
}

func (p *pinner) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

func (p *pinner) transform(ctx context.Context, r *engine.Registration) error {
	p.learnSecrets(r.Inputs)
	p.noteInputs(r)
	p.noteOptions(r)
	giveTimeout(r, p.Timeout)
	if err := p.refuseUnshown(r); err != nil {
		return p.refusals.Add(err)
	}
	if err := p.followChart(ctx, r); err != nil {
		return p.refusals.Add(err)
	}
	p.setImages(r)
	if err := p.guardNotes(r); err != nil {
		return p.refusals.Add(err)
	}
	if alias := p.hints.aliases[r.URN]; alias != "" {
		r.Options.Aliases = append(r.Options.Aliases, &pulumirpc.Alias{Alias: &pulumirpc.Alias_Urn{Urn: alias}})
	}

	switch {
	case p.Project:
		p.locked(func() { p.applyHints(r) })
	case p.undoing != nil:
		p.locked(func() { p.stampInPlace(r) })
	case r.Type == checkpoint.ProviderType && r.URN != p.Name.PinnedURN():
		return p.refusals.Add(p.relay(ctx, r))
	case r.ResourceType().IsKubernetes():
		p.locked(func() { p.stamp(r, p.place(r)) })
	}
	return nil
}

// guardNotes is for a Secret's labels and annotations. Only a project's shim can keep the provider from storing them in clear.
func (p *pinner) guardNotes(r *engine.Registration) error {
	if r.Type != "kubernetes:core/v1:Secret" {
		return nil
	}
	if p.Project {
		r.Inputs = withConcealedNotes(r.Inputs, p.Redactor)
		return nil
	}

	metadata := r.Inputs["metadata"]
	if !metadata.IsObject() {
		return nil
	}
	notes := slices.Concat(secretsIn(metadata.ObjectValue()["annotations"]), secretsIn(metadata.ObjectValue()["labels"]))
	if slices.ContainsFunc(redact.Scalars(notes), func(note string) bool { return p.Redactor.Redact(note) != note }) {
		return fault.New(fault.Input,
			"the Secret %s has a secret in a label or annotation, which its provider would store in clear", r.Name).
			WithHint("Move that value into the Secret's data, then run %s.", fault.Retry())
	}
	return nil
}

func (p *pinner) learnSecrets(inputs pulumi.PropertyMap) {
	secrets := secretsIn(pulumi.NewProperty(inputs))
	p.Redactor.Add(redact.Candidates(secrets, false)...)
	p.Redactor.AddEchoes(redact.Scalars(secrets)...)
}

// relay leads a provider of the program's own through belay, which keeps its credentials out of the state.
func (p *pinner) relay(ctx context.Context, r *engine.Registration) error {
	kept, err := p.admit(ctx, "the program's provider "+r.Name, settings(r.Inputs), p.recorded.namespaces[r.URN])
	if err != nil {
		return err
	}

	pinned := pulumi.NewProperty(checkpoint.Pinned)
	r.Inputs = pulumi.PropertyMap{"context": pinned, "clusterIdentifier": pinned}
	maps.Copy(r.Inputs, kept)
	p.locked(func() { p.providers[r.URN] = kept })
	return nil
}

// place puts a resource on the stack's provider, unless its own has settings to honour. It returns those.
func (p *pinner) place(r *engine.Registration) settings {
	reference := cmp.Or(r.Options.GetProvider(), r.Options.GetProviders()["kubernetes"])
	named := checkpoint.ProviderIn(reference)
	kept, isOwn := p.providers[named]
	if !isOwn && reference != p.pinned {
		kept = p.defaults
	}
	if len(kept) > 0 {
		return kept
	}

	if isOwn {
		p.movedFrom[r.URN] = named
	}
	r.Options.Provider = p.pinned
	if !r.Custom {
		providers := map[string]string{}
		maps.Copy(providers, r.Options.GetProviders())
		providers["kubernetes"] = p.pinned
		r.Options.Providers = providers
	}
	return nil
}

// stampInPlace is for an earlier revision, which has its providers relayed and its resources placed.
func (p *pinner) stampInPlace(r *engine.Registration) {
	switch {
	case r.Type == checkpoint.ProviderType:
		p.providers[r.URN] = settings(r.Inputs).behaviour()
	case r.ResourceType().IsKubernetes():
		p.stamp(r, p.providers[checkpoint.ProviderIn(r.Options.GetProvider())])
	}
}

// applyHints changes no input but those that an ignore rule leaves to others.
func (p *pinner) applyHints(r *engine.Registration) {
	if live := p.hints.live[r.URN]; live != nil {
		r.Inputs = overwritten(r.Inputs, object.Ref{Kind: "Secret"}, live)
	}
	if r.Custom && r.ResourceType().IsKubernetes() {
		p.declared[r.URN] = declaration{inputs: maps.Clone(r.Inputs), ignored: slices.Clone(r.Options.IgnoreChanges)}
	}

	r.Options.IgnoreChanges = append(r.Options.IgnoreChanges, p.hints.ignore[r.URN]...)
	if p.hints.deleteFirst[r.URN] {
		r.Options.DeleteBeforeReplace = new(true)
	}
	hasChart := r.Type == checkpoint.ReleaseType || r.Type == checkpoint.ChartV4Type
	// The provider registers a Chart a second time, with no inputs.
	if hasChart && len(r.Inputs) > 0 {
		p.charts[r.URN] = maps.Clone(r.Inputs)
	}
}

func (p *pinner) stamp(r *engine.Registration, provider settings) {
	p.applyHints(r)
	p.forced[r.URN] = provider.isOn("enablePatchForce")

	switch {
	case !r.Custom || r.ResourceType().IsPatch():
	case r.Type == checkpoint.ReleaseType:
		if values := r.Inputs["values"]; !values.IsNull() && !values.IsSecret() {
			r.Inputs["values"] = pulumi.MakeSecret(values)
		}
	default:
		for _, field := range rollsOn(r, provider) {
			if !slices.Contains(r.Options.ReplaceOnChanges, field) {
				r.Options.ReplaceOnChanges = append(r.Options.ReplaceOnChanges, field)
			}
		}
		for name, value := range p.markOf(r.URN).Annotations() {
			r.Inputs["metadata"] = with(r.Inputs["metadata"], value, "annotations", pulumi.PropertyKey(name))
		}
	}
}

// rollsOn returns the fields whose change gives a ConfigMap or Secret a new generated name, so that its pods roll.
// One with a fixed name would only be deleted and made again, and is edited in place.
func rollsOn(r *engine.Registration, provider settings) []string {
	kind, isCore := strings.CutPrefix(r.Type, "kubernetes:core/v1:")
	isConfig := isCore && slices.Contains([]string{"ConfigMap", "Secret"}, kind)
	isEditedInPlace := provider.isOn("enable"+kind+"Mutable") || !isUnnamed(r.Inputs)
	if !isConfig || isEditedInPlace {
		return nil
	}
	return []string{"data", "binaryData", "stringData"}
}

func (p *pinner) markOf(urn string) object.Mark {
	if p.recorded.unmarked[urn] || p.recorded.unmarked[p.hints.aliases[urn]] {
		return object.Mark{Manager: p.mark.Manager}
	}
	return p.mark
}

// withProviderOrder makes each resource depend on the provider that it had named, and so on what that waited for.
// The engine takes no dependencies from a transform on the stack.
func (p *pinner) withProviderOrder(s *checkpoint.State) *checkpoint.State {
	seen := map[string]bool{}
	return s.Map(func(e checkpoint.Entry) checkpoint.Entry {
		seen[e.URN] = true
		provider := p.movedFrom[e.URN]
		hasMoved := e.Custom && seen[provider]
		if hasMoved && !slices.Contains(e.Dependencies, provider) {
			return e.After(append(slices.Clone(e.Dependencies), provider))
		}
		return e
	})
}
