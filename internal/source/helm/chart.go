// Package helm fetches and renders charts, and reads and writes the records of releases, with Helm's own library.
// It applies nothing: a chart's objects take the same road as a manifest's.
package helm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Values is a chart's values.
type Values = map[string]any

// Chart is a chart with its version and dependencies resolved, and the values of one release. It is all in memory,
// so what was planned is what is installed, whatever happens to the source meanwhile.
type Chart struct {
	Ref           object.Ref
	Name, Version string
	Values        Values
	// Secrets holds the values that came from encrypted or secret files, as text.
	Secrets []string
	// SaysSecrets is set if the workload names its files of secrets, so that other values need not be taken for any.
	SaysSecrets bool
	// Digest covers every file of the chart, and the values.
	Digest string
	// NamedByWorkload is set if the release has no name of its own.
	NamedByWorkload bool

	// loaded has only the subcharts that the values turn on.
	loaded *chart.Chart
	// files is what Files returns, and hasSubcharts counts those that are off too.
	files        string
	hasSubcharts bool
	// source and given are what it was loaded from.
	source Source
	given  Values
}

// Load fetches a chart and any dependencies that it lacks. It writes nothing to the chart's folder.
func Load(ctx context.Context, source Source, ref object.Ref, values Values) (*Chart, error) {
	loaded, err := grace.Await(ctx, func() (*chart.Chart, error) { return source.load(0) })
	if err != nil {
		return nil, err
	}
	if kind := loaded.Metadata.Type; kind != "" && kind != "application" {
		return nil, fmt.Errorf("%s is a %s chart, which cannot be installed", loaded.Name(), kind)
	}
	typed, integers, err := forTemplates(values)
	if err != nil {
		return nil, errors.New("the values cannot be written as JSON")
	}
	c := &Chart{Ref: ref, Name: loaded.Name(), Version: loaded.Metadata.Version, Values: typed}
	digested := []any{loaded.Raw, c.Values}
	// JSON does not show a number's type. The list is left out if it is empty, so that digests on record still hold.
	if len(integers) > 0 {
		digested = append(digested, integers)
	}
	c.Digest = object.Digest(digested)
	c.loaded = loaded
	c.files = allFiles(loaded)
	c.hasSubcharts = len(loaded.Dependencies()) > 0
	c.source = source
	c.given = values
	return c, chartutil.ProcessDependenciesWithMerge(loaded, runtime.DeepCopyJSON(c.Values))
}

// At returns another version of a remote chart, with the same values.
func (c *Chart) At(ctx context.Context, version string) (*Chart, error) {
	source := c.source
	source.Version = version
	other, err := Load(ctx, source, c.Ref, c.given)
	if err != nil {
		return nil, err
	}
	other.Secrets = c.Secrets
	other.SaysSecrets = c.SaysSecrets
	other.NamedByWorkload = c.NamedByWorkload
	return other, nil
}

// Files identifies all that the chart and its subcharts hold, however those are packed.
func (c *Chart) Files() string { return c.files }

// HasSubcharts reports whether the chart has any, on or off.
func (c *Chart) HasSubcharts() bool { return c.hasSubcharts }

func allFiles(c *chart.Chart) string {
	var subcharts []string
	for _, subchart := range c.Dependencies() {
		subcharts = append(subcharts, allFiles(subchart))
	}
	return object.Digest([]any{ownFiles(c), c.Metadata, c.Values, sorted(subcharts)})
}

// ownFiles covers what Helm's record has of a chart just as it was loaded.
func ownFiles(c *chart.Chart) string {
	contents := map[string][]byte{}
	for _, file := range slices.Concat(c.Templates, c.Files) {
		contents[file.Name] = append([]byte{}, file.Data...)
	}
	return object.Digest([]any{contents, c.AppVersion()})
}

// Fetch fetches a chart and its dependencies for the sake of its source's Lock and Cache.
func Fetch(ctx context.Context, source Source) error {
	_, err := grace.Await(ctx, func() (*chart.Chart, error) { return source.load(0) })
	return err
}

// Masks returns the values that are kept out of reports, given the objects that the chart renders. plain is nil unless the
// chart has SaysSecrets, and then holds the values that would otherwise be kept out too.
func (c *Chart) Masks(rendered []*object.Object) (hidden, plain []string) {
	candidates := redact.Candidates(c.Values, false)
	if !c.SaysSecrets {
		return sorted(slices.Concat(candidates, redact.Printed(c.Secrets))), nil
	}

	hidden = c.Telltale(rendered)
	return hidden, slices.DeleteFunc(append([]string{}, candidates...),
		func(value string) bool { return slices.Contains(hidden, value) })
}

// Telltale returns the values that are known to be secret, or that give themselves away.
func (c *Chart) Telltale(rendered []*object.Object) []string {
	return sorted(slices.Concat(redact.Telltale(c.Values, rendered), redact.Printed(c.Secrets)))
}

func sorted(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

// short is the part of the digest that a revision's description has.
func (c *Chart) short() string { return c.Digest[:12] }

// CRDs returns the files in the crds folders of the chart and its subcharts.
func (c *Chart) CRDs() []File {
	var files []File
	for _, crd := range c.loaded.CRDObjects() {
		files = append(files, File{crd.Filename, string(crd.File.Data)})
	}
	return files
}

// mentions reports whether a pattern is in any template, or in a value or file that one may run through tpl.
func (c *Chart) mentions(pattern *regexp.Regexp) bool {
	inTemplates := func(c *chart.Chart) bool {
		return slices.ContainsFunc(c.Templates, func(f *chart.File) bool { return pattern.Match(f.Data) })
	}
	return anyChart(c.loaded, inTemplates) || c.mentionsInText(pattern)
}

// mentionsInText looks only at the values and files.
func (c *Chart) mentionsInText(pattern *regexp.Regexp) bool {
	inFile := func(f *chart.File) bool { return !strings.HasPrefix(f.Name, "crds/") && pattern.Match(f.Data) }
	inChart := func(c *chart.Chart) bool {
		return slices.ContainsFunc(c.Files, inFile) || pattern.MatchString(fmt.Sprint(c.Values))
	}
	return pattern.MatchString(fmt.Sprint(c.Values)) || anyChart(c.loaded, inChart)
}

// anyChart reports whether a test holds for a chart or any of its subcharts.
func anyChart(c *chart.Chart, test func(*chart.Chart) bool) bool {
	return test(c) || slices.ContainsFunc(c.Dependencies(), func(subchart *chart.Chart) bool { return anyChart(subchart, test) })
}

func reload(files []*chart.File) (*chart.Chart, error) {
	buffered := make([]*loader.BufferedFile, len(files))
	for i, file := range files {
		buffered[i] = &loader.BufferedFile{Name: file.Name, Data: file.Data}
	}
	return loader.LoadFiles(buffered)
}

// Merge lays over on base as Helm does for -f.
func Merge(base, over Values) Values {
	out := maps.Clone(base)
	for name, value := range over {
		inner, isMap := value.(Values)
		if below, ok := out[name].(Values); ok && isMap {
			value = Merge(below, inner)
		}
		out[name] = value
	}
	return out
}
