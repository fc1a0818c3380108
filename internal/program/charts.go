package program

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
)

// The engine's preview does not show what is inside a Release, nor what a Chart leaves out, so belay renders them too.

// chartInputs is those of a Release or Chart that belay acts on.
type chartInputs struct {
	Chart, Version, Postrender string
	RepositoryOpts             struct{ Repo, CAFile, Username, Password string }
	Values                     helm.Values

	AllowNullValues, ReuseValues, ResetValues bool
	// These two turn off the hooks of an install, and of an upgrade.
	DisableWebhooks, DisableCRDHooks bool
	SkipAwait                        bool
	Timeout                          int
}

func parseChartInputs(inputs pulumi.PropertyMap) (parsed chartInputs, err error) {
	encoded, err := json.Marshal(plain(pulumi.NewProperty(inputs)))
	if err == nil {
		err = json.Unmarshal(encoded, &parsed)
	}
	return parsed, err
}

// loadChart fetches a chart, with the values that the provider would give it on top of earlier ones.
func (w *work) loadChart(
	ctx context.Context, ref object.Ref, inputs pulumi.PropertyMap, earlier helm.Values,
) (*helm.Chart, error) {
	spec, err := parseChartInputs(inputs)
	if err != nil {
		return nil, err
	}
	values, err := w.valuesIn(unwrap(inputs["valueYamlFiles"]))
	if err != nil {
		return nil, err
	}

	if values = helm.Merge(values, spec.Values); !spec.AllowNullValues {
		dropNulls(values)
	}
	// Helm takes an upgrade with no values at all for one that reuses them.
	if earlier != nil && !spec.ResetValues && (spec.ReuseValues || len(values) == 0) {
		values = helm.Merge(earlier, values)
	}

	repo := spec.RepositoryOpts
	from := helm.Source{Chart: spec.Chart, Version: spec.Version, Repo: repo.Repo, Username: repo.Username, Password: repo.Password}
	if repo.CAFile != "" {
		from.CAFile = w.path(repo.CAFile)
	}
	if repo.Repo == "" && !strings.Contains(spec.Chart, "://") {
		from.Chart = w.path(spec.Chart)
	}
	return helm.Load(ctx, from, ref, values)
}

func (w *work) path(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(w.Dir, file)
}

func (w *work) valuesIn(files pulumi.PropertyValue) (helm.Values, error) {
	values := helm.Values{}
	if !files.IsArray() {
		return values, nil
	}

	for _, file := range files.ArrayValue() {
		if file = unwrap(file); !file.IsAsset() {
			continue
		}
		blob, err := file.AssetValue().ReadWithWD(w.Dir)
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(blob)
		more, parseErr := chartutil.ReadValues(content)
		if errors.Join(err, parseErr, blob.Close()) != nil {
			return nil, errors.New("a file of values cannot be read as YAML") // The parser's message may quote a secret.
		}
		values = helm.Merge(values, more)
	}
	return values, nil
}

func dropNulls(values helm.Values) {
	maps.DeleteFunc(values, func(_ string, value any) bool { return value == nil })
	for _, value := range values {
		if inner, isMap := value.(helm.Values); isMap {
			dropNulls(inner)
		}
	}
}

// renderRelease returns what Helm is about to install for a Release.
func (w *siteWork) renderRelease(ctx context.Context, client *kube.Client, c *change.Change) (change.Rendered, error) {
	inputs := w.previewed.charts[c.URN]
	spec, err := parseChartInputs(inputs)
	switch {
	case err != nil:
		return change.Rendered{}, err
	case inputs.ContainsUnknowns():
		return change.Rendered{}, errors.New("not all of its inputs are known yet")
	case spec.Postrender != "":
		return change.Rendered{}, errors.New("it has a post-renderer")
	}

	records := w.records[c.Ref]
	chart, err := w.loadChart(ctx, c.Ref, inputs, records.LastValues())
	if err != nil {
		return change.Rendered{}, err
	}
	revision := helm.Revision{Number: records.Revision() + 1, Upgrade: c.Op != change.Create}
	rendered, err := renderTwice(ctx, client, chart, revision)

	rendered.Masks, _ = chart.Masks(nil)
	rendered.Secret = inputs["values"].ContainsSecrets() || inputs["valueYamlFiles"].ContainsSecrets()
	if revision.Upgrade && spec.DisableCRDHooks || !revision.Upgrade && spec.DisableWebhooks {
		rendered.Hooks = nil
	}
	return rendered, err
}

func renderTwice(ctx context.Context, client *kube.Client, chart *helm.Chart, revision helm.Revision) (change.Rendered, error) {
	rendered, err := renderOnce(ctx, client, chart, revision)
	if err != nil {
		return rendered, err
	}
	again, err := renderOnce(ctx, client, chart, revision)
	rendered.Again = map[object.Ref]*object.Object{}
	for _, o := range again.Objects {
		rendered.Again[object.RefOf(o)] = o
	}
	return rendered, err
}

func renderOnce(
	ctx context.Context, client *kube.Client, chart *helm.Chart, revision helm.Revision,
) (rendered change.Rendered, err error) {
	crds, err := render.ReleaseObjects(chart.CRDs())
	if err != nil {
		return rendered, err
	}
	cluster := helm.Cluster{Client: client, Found: func(*object.Object) {}}
	for _, crd := range crds {
		cluster.Brought = append(cluster.Brought, crd.Object)
	}

	rendering, err := chart.Render(ctx, cluster, revision)
	if err != nil {
		return rendered, err
	}
	objects, err := render.ReleaseObjects(rendering.Files())
	if err != nil {
		return rendered, err
	}

	catalog := observe.CatalogOf(cluster)
	for _, o := range objects {
		rendered.Objects = append(rendered.Objects, catalog.Place(o.Object, chart.Ref.Namespace))
	}
	rendered.Hooks, err = catalog.Hooks(chart.Ref, rendering.Hooks)
	return rendered, err
}

// warnOfSkippedHooks is for Chart v4, which leaves them out without a word.
func (w *work) warnOfSkippedHooks(ctx context.Context, client *kube.Client) {
	for _, urn := range slices.Sorted(maps.Keys(w.previewed.charts)) {
		if pulumi.URN(urn).Type() != chartType {
			continue
		}

		inputs, name := w.previewed.charts[urn], state.NameOf(urn)
		ref := object.ReleaseRef(firstOf(inputs["namespace"], w.Cluster.Namespace), firstOf(inputs["name"], name))
		chart, err := w.loadChart(ctx, ref, inputs, nil)
		var rendered change.Rendered
		if err == nil {
			rendered, err = renderOnce(ctx, client, chart, helm.Revision{Number: 1})
		}

		var hooks []object.Ref
		for _, hook := range rendered.Hooks {
			hooks = append(hooks, object.RefOf(hook.Object))
		}
		switch {
		case len(hooks) > 0:
			w.Log.Warn("the Chart %s leaves out these Helm hooks, which a Release would run:%s", name, text.Bullets(hooks))
		case err != nil && !inputs.ContainsUnknowns():
			w.Log.Warn("the Chart %s leaves out any Helm hooks, and belay cannot tell whether it has some: %v", name, err)
		}
	}
}

func firstOf(input pulumi.PropertyValue, fallback string) string {
	if given := textOf(input); given != "" {
		return given
	}
	return fallback
}

// noteEditedCharts finds the releases whose chart is a folder that has been edited. The provider goes by its version alone.
func (w *siteWork) noteEditedCharts(ctx context.Context, resources []*resource) {
	for _, r := range resources {
		if r.changes() || r.new == nil || w.records[r.new.ref] == nil || !w.records[r.new.ref].Exists() {
			continue
		}
		inputs := w.previewed.charts[r.urn]
		spec, err := parseChartInputs(inputs)
		local := spec.RepositoryOpts.Repo == "" && !strings.Contains(spec.Chart, "://")
		if err != nil || !local || len(w.proposal.Inventory.Entries[r.new.ref].IgnoreChanges) > 0 {
			continue
		}
		// A chart that belay cannot load is left to the provider.
		if chart, err := w.loadChart(ctx, r.new.ref, inputs, nil); err == nil && !w.records[r.new.ref].HasTemplatesOf(chart) {
			w.edited[r.urn] = true
		}
	}
}
