package helm

import (
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/belay/belay/internal/base/text"
)

// Raw returns the files that the chart was loaded from, with those of the subcharts in its folder.
func (c *Chart) Raw() []*chart.File { return c.loaded.Raw }

// ChartFiles returns those of the last revision's chart. A record holds no subcharts, so these are taken from a later version of
// the chart, which may be nil.
func (r *Records) ChartFiles(later *Chart) ([]*chart.File, error) {
	recorded := r.last().Chart
	metadata, err := text.ToYAML(recorded.Metadata)
	if err != nil {
		return nil, err
	}
	values, err := text.ToYAML(recorded.Values)
	if err != nil {
		return nil, err
	}

	files := slices.Concat(recorded.Templates, recorded.Files, []*chart.File{{Name: chartutil.ChartfileName, Data: metadata}})
	if recorded.Values != nil {
		files = append(files, &chart.File{Name: chartutil.ValuesfileName, Data: values})
	}
	if recorded.Schema != nil {
		files = append(files, &chart.File{Name: chartutil.SchemafileName, Data: recorded.Schema})
	}
	if later == nil {
		return files, nil
	}
	for _, file := range later.Raw() {
		if strings.HasPrefix(file.Name, chartutil.ChartsDir+"/") {
			files = append(files, file)
		}
	}
	return files, nil
}

// MayHaveSubcharts reports whether the last revision's chart names any, or any has rendered something.
func (r *Records) MayHaveSubcharts() bool {
	last := r.last()
	return len(last.Chart.Metadata.Dependencies) > 0 || strings.Contains(last.Manifest, "/"+chartutil.ChartsDir+"/")
}
