package helm

import (
	"context"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
)

// Generate renders the chart so that what it draws at random keeps its deployed value. Even when that fails, the result says
// what the templates had asked of the cluster.
//
// A first rendering at random shows which fields each draw lands in, and so what the draw gave when those were deployed. A
// second replays that. A field that only derives from a draw, such as a checksum, then gets its deployed value back.
func (c *Chart) Generate(ctx context.Context, cluster Cluster, revision Revision, deployed Deployed) (*Rendering, error) {
	return c.generate(ctx, newReader(cluster), revision, deployed)
}

func (c *Chart) generate(ctx context.Context, reader *reader, revision Revision, deployed Deployed) (*Rendering, error) {
	g := &generation{Chart: c, reader: reader, revision: revision, deployed: deployed, started: time.Now()}
	g.templates = rewritten(c.loaded, intercepted)
	g.drawsInText = c.mentionsInText(drawsInText) || anyChart(c.loaded, quotesDraw)

	first, err := g.run(ctx, g.trial(atRandom))
	if err != nil {
		return first.Rendering, err
	}

	final := first
	if g.drawsInText || len(first.draws)+len(first.Questions().Lookups) > 0 {
		if final, err = g.keep(ctx, first); err != nil {
			return first.Rendering, err
		}
	}
	final.Examined = true
	return final.Rendering, g.noteDerived(ctx, final)
}

// generation is the renderings that lead to one that is deployed.
type generation struct {
	*Chart
	reader   *reader
	revision Revision
	deployed Deployed
	history  *history
	started  time.Time

	// templates is the chart with its draws intercepted. drawsInText is set if it has some that cannot be.
	templates   *chart.Chart
	drawsInText bool
}

// outcome is a rendering, with its documents and its draws.
type outcome struct {
	*Rendering
	docs  []*document
	draws []draw
}

// trial returns the usual settings of a rendering. The time is no secret, and so moves on with any change of chart or values.
func (g *generation) trial(choose chooser) trial {
	same := slices.ContainsFunc(g.deployed.Renderings, func(r *Rendering) bool { return r.IsOf(g.Chart) })
	timed := func(n int, asked draw) (any, error) {
		if asked.function == "now" && !same {
			return g.started, nil
		}
		return choose(n, asked)
	}
	return trial{templates: g.templates, values: g.Values, revision: g.revision, drawing: &drawing{choose: timed}, hides: g.hides}
}

// hides keeps a lookup from finding what is to be drawn anew.
func (g *generation) hides(ref object.Ref) bool {
	if g.deployed.Blind || ref.Matches(g.deployed.Regenerate...) {
		return true
	}
	if !g.Ref.Matches(g.deployed.Regenerate...) || !ref.IsSecret() {
		return false
	}
	return slices.ContainsFunc(g.past().versions, func(v version) bool { return v.ref == ref })
}

// past parses the deployed renderings only once they are needed.
func (g *generation) past() *history {
	if g.history == nil {
		g.history = g.deployed.history(g.reader, g.Chart)
	}
	return g.history
}

func (g *generation) run(ctx context.Context, t trial) (outcome, error) {
	rendering, err := g.renderTrial(ctx, g.reader, t)
	if err != nil {
		return outcome{Rendering: rendering}, err
	}
	if len(g.deployed.Renderings) > 0 {
		rendering.endLike(g.deployed.Renderings[0])
	}
	return outcome{rendering, rendering.documents(g.reader.cluster, g.Ref.Namespace), t.drawing.draws}, nil
}

// contrast returns a rendering that differs from another in the draws that choose leaves to its argument. Those are stand-ins,
// or if the chart will not take any, new ones. exact is set if the same inputs will give the same result again.
func (g *generation) contrast(ctx context.Context, choose func(chooser) chooser) (_ outcome, exact bool, _ error) {
	if other, err := g.run(ctx, g.trial(choose(standIns(0)))); err == nil {
		return other, !g.drawsInText, nil
	}
	other, err := g.run(ctx, g.trial(choose(atRandom)))
	return other, false, err
}

func (g *generation) keep(ctx context.Context, first outcome) (outcome, error) {
	g.past().current = first.docs
	other, _, err := g.contrast(ctx, func(all chooser) chooser { return all })
	if err != nil {
		return first, err
	}
	fields, err := g.generatedFields(ctx, first, other)
	if err != nil {
		return first, err
	}

	final, k := first, newKeeper(first.draws, fields, g.deployed.authorityKeys())
	if len(k.kept) > 0 {
		if final, err = g.run(ctx, g.trial(k.choose)); err != nil {
			return final, err
		}
	}
	if k.lost != nil {
		return final, k.lost.refusal()
	}
	k.noteCertificates(final.draws, final.Rendering)

	if err := g.keepIndirect(ctx, final, k); err != nil {
		return final, err
	}
	final.docs = final.documents(g.reader.cluster, g.Ref.Namespace)
	final.noteGenerated(other)
	return final, nil
}

func (l *lostValue) refusal() error {
	return fault.New(fault.Protected, "%s cannot keep a value that its chart has generated: %s", l.ref, l.why).
		WithHint("Give that value in the chart's values. To have a new one generated, run %s.",
			fault.Retry("--regenerate", l.ref.String()))
}

// generatedField is one whose value depends on a draw.
type generatedField struct {
	in   *document
	path string
	// other is the document under other draws.
	other    *document
	deployed version
	// renewed is set if the user has asked for a new value.
	renewed bool
}

func (f generatedField) text() string { return f.in.text(f.path) }

// isNote reports whether the field is an annotation or a label, where a chart keeps no data.
func (f generatedField) isNote() bool {
	path := f.in.fields[f.path].Path
	return len(path) >= 3 && path[len(path)-3].Field == "metadata"
}

// isOfPods reports whether the field is such a one in a template, and so is there to restart pods.
func (f generatedField) isOfPods() bool {
	return f.isNote() && f.in.fields[f.path].Path[0].Field == "spec"
}

func (g *generation) generatedFields(ctx context.Context, of, other outcome) ([]generatedField, error) {
	var fields []generatedField
	others := pair(of.docs, other.docs)
	for _, doc := range of.docs {
		paths := doc.differing(others[doc])
		if len(paths) == 0 {
			continue
		}

		deployed, err := g.past().of(ctx, doc, slices.Contains(paths, "metadata.name"))
		if err != nil {
			return nil, err
		}
		if deployed.document != nil {
			deployed.document = deployed.alignedWith(doc, others[doc])
		}
		for _, path := range paths {
			fields = append(fields, generatedField{in: doc, path: path, other: others[doc], deployed: deployed,
				renewed: g.deployed.renews(doc.ref, g.Ref)})
		}
	}
	return fields, nil
}

// noteGenerated lists the generated fields with their final values.
func (o outcome) noteGenerated(other outcome) {
	o.Generated = map[object.Ref][]object.Field{}
	for doc, contrast := range pair(o.docs, other.docs) {
		for _, path := range doc.differing(contrast) {
			o.Generated[doc.ref] = append(o.Generated[doc.ref], doc.fields[path])
		}
	}
}
