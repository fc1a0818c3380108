// Package helm fetches and renders charts, and reads and mends the records of releases, with Helm's own library.
// Installs, upgrades and uninstalls are the provider's.
package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/object"
)

// Values is a chart's values.
type Values = map[string]any

// Chart is a chart with its version and dependencies resolved, and the values of one release. It is all in memory,
// so what was planned is what is installed, whatever happens to the source meanwhile.
type Chart struct {
	Ref           object.Ref
	Name, Version string
	Values        Values
	// Digest covers every file of the chart, and the values.
	Digest string
	// NamedByWorkload is set if the release has no name of its own.
	NamedByWorkload bool

	archive []byte
}

// Load fetches a chart and any dependencies that it lacks. It writes nothing to the chart's folder.
func Load(ctx context.Context, source Source, ref object.Ref, values Values) (*Chart, error) {
	loaded, err := source.load(ctx, 0)
	if err != nil {
		return nil, err
	}
	if kind := loaded.Metadata.Type; kind != "" && kind != "application" {
		return nil, fmt.Errorf("%s is a %s chart, which cannot be installed", loaded.Name(), kind)
	}
	c := &Chart{Ref: ref, Name: loaded.Name(), Version: loaded.Metadata.Version}
	// Values from Go may hold any type; Helm expects those of JSON.
	encoded, err := yaml.Marshal(values)
	if err == nil {
		c.Values, err = chartutil.ReadValues(encoded)
	}
	if err != nil {
		return nil, errors.New("the values cannot be written as YAML")
	}
	c.Digest = object.Digest([]any{loaded.Raw, c.Values})
	if err := moveNulls(loaded, c.Values); err != nil {
		return nil, err
	}
	c.archive, err = pack(loaded)
	return c, err
}

// Archive returns the chart as a .tgz.
func (c *Chart) Archive() []byte { return c.archive }

func pack(c *chart.Chart) ([]byte, error) {
	var b bytes.Buffer
	zip, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed) // Only a bad level is an error.
	archive := tar.NewWriter(zip)
	for _, file := range c.Raw {
		header := &tar.Header{Name: c.Name() + "/" + file.Name, Mode: 0o644, Size: int64(len(file.Data))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zip.Close())
	return b.Bytes(), err
}

func reload(files []*chart.File) (*chart.Chart, error) {
	buffered := make([]*loader.BufferedFile, len(files))
	for i, file := range files {
		buffered[i] = &loader.BufferedFile{Name: file.Name, Data: file.Data}
	}
	return loader.LoadFiles(buffered)
}

// moveNulls keeps the meaning of a null value, which is to remove a default. Nulls do not survive the way through
// the engine, so the default is taken out of the chart itself. For a subchart, a null in the parent's defaults does it.
func moveNulls(c *chart.Chart, values Values) error {
	subcharts := map[string]bool{}
	for _, dependency := range c.Dependencies() {
		subcharts[dependency.Name()] = true
	}
	for _, dependency := range c.Metadata.Dependencies {
		subcharts[dependency.Alias] = true
	}

	defaults := Merge(Values{}, c.Values)
	if moved := moveNullsInto(defaults, values, subcharts, false); !moved {
		return nil
	}

	encoded, err := yaml.Marshal(defaults)
	if err != nil {
		return err
	}

	isValuesFile := func(f *chart.File) bool { return strings.EqualFold(f.Name, chartutil.ValuesfileName) }
	c.Raw = append(slices.DeleteFunc(c.Raw, isValuesFile), &chart.File{Name: chartutil.ValuesfileName, Data: encoded})
	return nil
}

// moveNullsInto takes each null out of values, gives it its effect in defaults, and reports whether there was one.
// subcharts has the keys at this level that lead into a subchart.
func moveNullsInto(defaults, values Values, subcharts map[string]bool, inSubchart bool) bool {
	moved := false
	for name, value := range values {
		if value == nil {
			delete(values, name)
			removeDefault(defaults, name, inSubchart)
			moved = true
			continue
		}

		inner, ok := value.(Values)
		if !ok {
			continue
		}

		below, isMap := defaults[name].(Values)
		if !isMap {
			below = Values{}
		}

		movedBelow := moveNullsInto(below, inner, nil, inSubchart || subcharts[name])
		moved = moved || movedBelow
		if !isMap && len(below) > 0 {
			defaults[name] = below
		}
	}
	return moved
}

func removeDefault(defaults Values, name string, inSubchart bool) {
	if inSubchart {
		defaults[name] = nil
	} else {
		delete(defaults, name)
	}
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
