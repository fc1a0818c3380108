package program

import (
	"cmp"
	"context"
	"maps"
	"slices"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/engine"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
)

// component is belay's own rendering of a Chart. The provider draws that one's values anew with each run, forgets which of them
// are secret, and leaves its hooks out without a word.
type component struct {
	renderedChart
	release object.Ref
	secrets *redact.Redactor
	// failure is why there is no rendering.
	failure error
}

// followChart renders a Chart as it is registered, and mends each of its objects as that is.
func (p *pinner) followChart(ctx context.Context, r *engine.Registration) error {
	// The provider registers a Chart a second time, with no inputs.
	if r.Type == chartType && len(r.Inputs) > 0 {
		rendered := p.renderComponent(ctx, r)
		p.locked(func() { p.components[r.URN] = rendered })
		if fault.Is(rendered.failure, fault.Protected) {
			return rendered.failure
		}
		return nil
	}

	var parent *component
	p.locked(func() { parent = p.components[r.Parent] })
	if parent != nil && r.Custom {
		r.Inputs = parent.mend(r.Inputs)
	}
	return nil
}

func (p *pinner) renderComponent(ctx context.Context, r *engine.Registration) *component {
	c := &component{secrets: &redact.Redactor{}}
	c.release = object.ReleaseRef(firstOf(r.Inputs["namespace"], p.Cluster.Namespace), firstOf(r.Inputs["name"], r.Name))
	c.secrets.AddWords(redact.Printed(secretValues(r.Inputs))...)

	provider := state.ProviderIn(cmp.Or(r.Options.GetProvider(), r.Options.GetProviders()["kubernetes"]))
	client := p.Target.ClientOfProvider(provider)
	if client == nil || r.Inputs.ContainsUnknowns() {
		return c
	}

	var chart *helm.Chart
	if chart, c.failure = p.loadChart(ctx, c.release, r.Inputs, nil); c.failure != nil {
		return c
	}
	c.renderedChart, c.failure = generate(ctx, client, chart, helm.Revision{Number: 1}, helm.Deployed{Regenerate: p.Regenerate})
	if c.failure == nil {
		c.secrets.AddWords(c.rendering.Derived...)
	}
	return c
}

// mend gives an object of the Chart its deployed values, and marks the secrets in it.
func (c *component) mend(inputs pulumi.PropertyMap) pulumi.PropertyMap {
	if c.rendering != nil {
		ref := object.RefOf(objectIn(inputs))
		fields := c.rendering.Generated[ref]
		if ref.Namespace == "" && fields == nil {
			ref.Namespace = c.release.Namespace
			fields = c.rendering.Generated[ref]
		}
		inputs = overwritten(inputs, ref, fields)
	}

	mended := maps.Clone(inputs)
	for name, value := range inputs {
		if object.Confidential(string(name)) {
			mended[name] = concealed(value, c.secrets)
		}
	}
	if metadata := inputs["metadata"]; metadata.IsObject() && metadata.ObjectValue().HasValue("annotations") {
		fields := maps.Clone(metadata.ObjectValue())
		fields["annotations"] = concealed(fields["annotations"], c.secrets)
		mended["metadata"] = pulumi.NewProperty(fields)
	}
	return mended
}

func firstOf(input pulumi.PropertyValue, fallback string) string {
	return cmp.Or(textOf(input), fallback)
}

// warnOfSkippedHooks tells of what the last preview's Charts leave out.
func (w *work) warnOfSkippedHooks() {
	for _, urn := range slices.Sorted(maps.Keys(w.previewed.components)) {
		c, name := w.previewed.components[urn], state.NameOf(urn)
		var hooks []object.Ref
		for _, hook := range c.hooks {
			hooks = append(hooks, object.RefOf(hook.Object))
		}

		switch {
		case len(hooks) > 0:
			w.Log.Warn("the Chart %s leaves out these Helm hooks, which a Release would run:%s", name, text.Bullets(hooks))
		case c.failure != nil:
			w.Log.Warn("belay cannot render the Chart %s, and so cannot tell whether it has hooks, which it leaves out, or values "+
				"that it generates anew: %v", name, c.failure)
		}
	}
}
