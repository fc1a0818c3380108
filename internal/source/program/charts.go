package program

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/releases"
	"github.com/belay/belay/internal/source/render"
)

// The engine's preview does not show what is inside a Release, nor what a Chart leaves out, so belay renders them too.

// chartInputs is those of a Release or Chart that belay acts on.
type chartInputs struct {
	Chart, Version, Postrender string
	RepositoryOpts             struct{ Repo, CAFile, CertFile, KeyFile, Username, Password string }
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

// folder is where a program's relative paths start.
type folder string

// loadChart fetches a chart, with the values that the provider would give it on top of earlier ones.
func (f folder) loadChart(
	ctx context.Context, ref object.Ref, inputs pulumi.PropertyMap, earlier helm.Values,
) (*helm.Chart, error) {
	spec, err := parseChartInputs(inputs)
	if err != nil {
		return nil, err
	}
	values, err := f.valuesIn(unwrap(inputs["valueYamlFiles"]))
	if err != nil {
		return nil, err
	}

	if values = helm.Merge(values, spec.Values); !spec.AllowNullValues {
		dropNulls(values)
	}
	// Helm takes an upgrade with no values at all for one that reuses them.
	reuses := spec.ReuseValues || len(values) == 0
	buildsOnEarlier := reuses && !spec.ResetValues
	if earlier != nil && buildsOnEarlier {
		values = helm.Merge(earlier, values)
	}

	chart, err := helm.Load(ctx, f.sourceOf(spec), ref, values)
	if err != nil {
		return nil, err
	}
	chart.Secrets = secretValues(inputs)
	return chart, nil
}

func (f folder) sourceOf(spec chartInputs) helm.Source {
	repo := spec.RepositoryOpts
	from := helm.Source{Chart: spec.Chart, Version: spec.Version, Repo: repo.Repo, Username: repo.Username, Password: repo.Password,
		CAFile: f.path(repo.CAFile), CertFile: f.path(repo.CertFile), KeyFile: f.path(repo.KeyFile)}
	if from.IsRemote() {
		return from
	}

	// As for Helm, what is no path may be a chart in a repository of `helm repo add`.
	added, name, _ := strings.Cut(spec.Chart, "/")
	if _, err := os.Stat(f.path(spec.Chart)); err != nil && addedChart.MatchString(spec.Chart) {
		from.Repo = "@" + added
		from.Chart = name
	} else {
		from.Chart = f.path(spec.Chart)
	}
	return from
}

var addedChart = regexp.MustCompile(`^\w[^/]*/[^/]+$`)

func (f folder) path(file string) string {
	if file == "" || filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(string(f), file)
}

func (f folder) valuesIn(files pulumi.PropertyValue) (helm.Values, error) {
	values := helm.Values{}
	if !files.IsArray() {
		return values, nil
	}

	for _, file := range files.ArrayValue() {
		if file = unwrap(file); !file.IsAsset() {
			continue
		}
		blob, err := file.AssetValue().ReadWithWD(string(f))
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

// secretValues returns those of a Release's or Chart's values that the program has marked as secret.
func secretValues(inputs pulumi.PropertyMap) []string {
	var values []string
	for field := range object.Fields(nil, secretsIn(inputs["values"])) {
		if _, isSwitch := field.Value.(bool); !isSwitch {
			values = append(values, redact.Scalars(field.Value)...)
		}
	}
	return values
}

// renderedChart is a chart as belay has rendered it, with its objects in their namespaces.
type renderedChart struct {
	rendering *helm.Rendering
	objects   []*object.Object
	hooks     []object.Hook
	crds      []*object.Object
}

// secretsOf returns the chart's values that are surely secret, and what it has made of them.
func (r renderedChart) secretsOf(chart *helm.Chart) []string {
	return append(chart.Telltale(r.objects), r.rendering.Derived...)
}

func generate(
	ctx context.Context, client *cluster.Client, chart *helm.Chart, revision helm.Revision, deployed helm.Deployed,
) (rendered renderedChart, err error) {
	crds, err := render.ReleaseObjects(chart.CRDs())
	if err != nil {
		return rendered, err
	}
	at := helm.Cluster{Client: client}
	for _, crd := range crds {
		at.CRDs = append(at.CRDs, crd.Object)
	}

	rendering, err := chart.Generate(ctx, at, revision, deployed)
	if err != nil {
		return rendered, err
	}
	objects, err := render.ReleaseObjects(rendering.Files())
	if err != nil {
		return rendered, err
	}

	catalog := releases.CatalogOf(at)
	rendered.rendering = rendering
	rendered.crds = at.CRDs
	for _, o := range objects {
		rendered.objects = append(rendered.objects, catalog.Place(o.Object, chart.Ref.Namespace))
	}
	rendered.hooks, err = releases.Hooks(catalog, chart.Ref, rendering.Hooks)
	return rendered, err
}

// releaseChart returns the chart of a Release, and what that has generated so far.
func (w *clusterWork) releaseChart(
	ctx context.Context, release object.Ref, inputs pulumi.PropertyMap,
) (*helm.Chart, helm.Deployed, error) {
	records := cmp.Or(w.records[release], &helm.Records{}) // If no preview has known its name, it is new.
	chart, err := folder(w.Dir).loadChart(ctx, release, inputs, records.LastValues())
	if err != nil {
		return nil, helm.Deployed{}, err
	}
	return chart, helm.Deployed{Renderings: records.Renderings(chart), Regenerate: w.Regenerate}, nil
}

// renderRelease returns what Helm is about to install for a Release.
func (w *clusterWork) renderRelease(ctx context.Context, client *cluster.Client, c *plan.Change) (plan.Rendered, error) {
	inputs := w.previewed.charts[c.Origin.URN]
	spec, err := parseChartInputs(inputs)
	switch {
	case err != nil:
		return plan.Rendered{}, err
	case inputs.ContainsUnknowns():
		return plan.Rendered{}, errors.New("not all of its inputs are known yet")
	case spec.Postrender != "":
		return plan.Rendered{}, errors.New("it has a post-renderer")
	}

	chart, deployed, err := w.releaseChart(ctx, c.Ref, inputs)
	if err != nil {
		return plan.Rendered{}, err
	}
	w.chartFiles[c.Origin.URN] = chart.Files()
	revision := helm.Revision{Number: w.records[c.Ref].Revision() + 1, Upgrade: c.Action != plan.Create}
	first, err := generate(ctx, client, chart, revision, deployed)
	if err != nil {
		return plan.Rendered{}, err
	}
	again, err := generate(ctx, client, chart, revision, deployed)
	w.renewable = append(w.renewable, first.rendering.Renewable(c.Ref)...)

	rendered := plan.Rendered{Objects: first.objects, Hooks: first.hooks, CRDs: first.crds, Again: map[object.Ref]*object.Object{}}
	rendered.Chart = chart.Name
	rendered.Version = chart.Version
	rendered.Notes = first.rendering.MaskedNotes
	for _, o := range again.objects {
		rendered.Again[object.RefOf(o)] = o
	}
	rendered.Masks, _ = chart.Masks(nil)
	rendered.Secrets = first.secretsOf(chart)
	rendered.Secret = inputs["values"].ContainsSecrets() || inputs["valueYamlFiles"].ContainsSecrets()
	if spec.skipsHooks(revision) {
		rendered.Hooks = nil
	}
	return rendered, err
}

func (c chartInputs) skipsHooks(revision helm.Revision) bool {
	if revision.Upgrade {
		return c.DisableCRDHooks
	}
	return c.DisableWebhooks
}

// checkRegenerated refuses a name that no chart of this run has, since the user would take its values for renewed.
func (w *work) checkRegenerated() error {
	renewable := slices.Clone(w.renewable)
	for _, c := range w.previewed.components.all() {
		if c.rendering != nil {
			renewable = append(renewable, c.rendering.Renewable(c.release)...)
		}
	}
	return helm.CheckRegenerate(w.Regenerate, renewable)
}
