package program

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/source/helm"
)

// component is belay's own rendering of a Chart. The provider draws that one's values anew with each run, forgets which of them
// are secret, and leaves its hooks out without a word.
type component struct {
	renderedChart
	release object.Ref
	secrets *redact.Redactor
	// files identifies those of the chart.
	files string
	// failure is why there is no rendering.
	failure error
}

// followChart renders a Chart v4 as it is registered, and repairs each object of any Chart as that is.
func (p *pinner) followChart(ctx context.Context, r *engine.Registration) error {
	if p.undoing != nil {
		return nil // A revision has the objects as they were deployed.
	}
	// The provider registers a Chart a second time, with no inputs.
	if r.Type == checkpoint.ChartV4Type && len(r.Inputs) > 0 {
		provider := cmp.Or(r.Options.GetProvider(), r.Options.GetProviders()["kubernetes"])
		return p.addComponent(ctx, p.components.v4, r.URN, chartUse{name: r.Name, provider: provider, inputs: r.Inputs})
	}
	if !r.Custom || !checkpoint.IsInChart(r.URN) {
		return nil
	}

	asRendered := objectIn(r.Inputs)
	var parent *component
	p.locked(func() {
		p.asRendered[r.URN] = asRendered
		parent = p.components.of(r.Parent)
	})
	if parent != nil {
		r.Inputs = parent.repair(r.Inputs, asRendered, p.previewed.asRendered[r.URN])
	}
	return nil
}

// components holds belay's own rendering of each Chart: of a v4 by its URN, and of a v3 by the name of its release.
type components struct{ v4, v3 map[string]*component }

// of knows that the name of a Chart v3's release may have a prefix.
func (c components) of(urn string) *component {
	if pulumi.URN(urn).Type() != checkpoint.ChartV3Type {
		return c.v4[urn]
	}

	name := checkpoint.NameOf(urn)
	if found := c.v3[name]; found != nil {
		return found
	}
	for _, release := range slices.Sorted(maps.Keys(c.v3)) {
		if strings.HasSuffix(release, "-"+name) {
			return c.v3[release]
		}
	}
	return nil
}

func (c components) all() []*component {
	return slices.AppendSeq(slices.Collect(maps.Values(c.v4)), maps.Values(c.v3))
}

// chartUse is a Chart as the program has it, with the inputs of a Chart v4.
type chartUse struct {
	name string
	// provider is a reference, or empty for the default provider.
	provider string
	inputs   pulumi.PropertyMap
	// blind is set if the provider's lookups find nothing.
	blind bool
}

func (p *pinner) addComponent(ctx context.Context, to map[string]*component, key string, use chartUse) error {
	rendered := p.renderComponent(ctx, use)
	p.locked(func() { to[key] = rendered })
	if fault.Is(rendered.failure, fault.Protected) {
		return rendered.failure
	}
	return nil
}

func (p *pinner) renderComponent(ctx context.Context, use chartUse) *component {
	provider := checkpoint.ProviderIn(use.provider)
	c := &component{secrets: &redact.Redactor{}}
	c.release = object.ReleaseRef(firstOf(use.inputs["namespace"], p.namespaceOf(provider)), firstOf(use.inputs["name"], use.name))
	c.secrets.AddWords(redact.Printed(secretValues(use.inputs))...)

	client := p.Target.ClientOfProvider(provider)
	if client == nil || use.inputs.ContainsUnknowns() {
		return c
	}

	var chart *helm.Chart
	if chart, c.failure = folder(p.Dir).loadChart(ctx, c.release, use.inputs, nil); c.failure != nil {
		return c
	}
	c.files = chart.Files()
	deployed := helm.Deployed{Regenerate: p.Regenerate, Blind: use.blind}
	c.renderedChart, c.failure = generate(ctx, client, chart, helm.Revision{Number: 1}, deployed)
	if c.failure == nil {
		c.secrets.AddWords(c.rendering.Derived...)
	}
	return c
}

func (w *work) noteNamespace(provider string, given settings) {
	if checkpoint.IsDefaultProvider(checkpoint.NameOf(provider)) {
		w.namespaces.Store("", textOf(given["namespace"]))
	}
	w.namespaces.Store(provider, textOf(given["namespace"]))
}

// namespaceOf returns the one that a provider gives to an object with none.
func (p *pinner) namespaceOf(provider string) string {
	if p.Project {
		noted, _ := p.namespaces.Load(provider)
		namespace, _ := noted.(string)
		return cmp.Or(namespace, p.Cluster.Namespace)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	given, isOwn := p.providers[provider]
	if !isOwn {
		given = p.defaults
	}
	return firstOf(given["namespace"], p.Cluster.Namespace)
}

// repair gives an object of the Chart its deployed values, and marks the secrets in it. asRendered is the inputs as an object,
// and previewed that of the last preview, or nil. A field that is the same in both is not drawn: a transform has set it.
func (c *component) repair(inputs pulumi.PropertyMap, asRendered, previewed *object.Object) pulumi.PropertyMap {
	if c.rendering != nil {
		ref := object.RefOf(asRendered)
		fields := c.rendering.Generated[ref]
		if ref.Namespace == "" && fields == nil {
			ref.Namespace = c.release.Namespace
			fields = c.rendering.Generated[ref]
		}
		if previewed != nil {
			drawn := differingFields(previewed, asRendered)
			fields = slices.DeleteFunc(slices.Clone(fields), func(f object.Field) bool { return !drawn[f.Path.String()] })
		}
		inputs = overwritten(inputs, ref, fields)
	}

	repaired := maps.Clone(inputs)
	for name, value := range inputs {
		if object.Confidential(string(name)) {
			repaired[name] = concealed(value, c.secrets)
		}
	}
	return withConcealedNotes(repaired, c.secrets)
}

func firstOf(input pulumi.PropertyValue, fallback string) string {
	return cmp.Or(textOf(input), fallback)
}

// warnOfSkippedHooks tells of what the Charts leave out. A Chart v3 deploys its hooks like any object.
func (p *pinner) warnOfSkippedHooks() {
	for _, urn := range slices.Sorted(maps.Keys(p.components.v4)) {
		c := p.components.v4[urn]
		name := checkpoint.NameOf(urn)
		var hooks []object.Ref
		for _, hook := range c.hooks {
			hooks = append(hooks, object.RefOf(hook.Object))
		}

		switch {
		case len(hooks) > 0:
			p.Log.Warn("the Chart %s leaves out these Helm hooks, which a Release would run:%s", name, text.Bullets(hooks))
		case c.failure != nil:
			p.Log.Warn("belay cannot render the Chart %s, and so cannot tell whether it has hooks, which it leaves out: %v",
				name, c.failure)
		}
	}
}
