package helm

import (
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
)

// Raw returns the files that the chart was loaded from, with those of the subcharts in its folder.
func (c *Chart) Raw() []*chart.File { return c.loaded.Raw }

// RecordedChart is the chart in one of Helm's records, which holds no subcharts.
type RecordedChart struct{ revision *release.Release }

// LastChart returns that of the last revision. There must be one.
func (r *Records) LastChart() RecordedChart { return RecordedChart{r.last()} }

// Files takes the subcharts from a later version of the chart, which may be nil.
func (r RecordedChart) Files(later *Chart) ([]*chart.File, error) {
	recorded := r.revision.Chart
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

// MayHaveSubcharts reports whether the chart names any, or any has rendered something.
func (r RecordedChart) MayHaveSubcharts() bool {
	return len(r.revision.Chart.Metadata.Dependencies) > 0 || strings.Contains(r.revision.Manifest, "/"+chartutil.ChartsDir+"/")
}

// HasFilesOf reports whether it has another chart's own files.
func (r RecordedChart) HasFilesOf(c *Chart) bool {
	recorded := r.revision.Chart
	if recorded == nil {
		return false
	}

	// With subcharts, Helm has merged their values into the chart's.
	hasNoValues := len(recorded.Values)+len(c.loaded.Values) == 0
	sameValues := c.HasSubcharts() || hasNoValues || object.Digest(recorded.Values) == object.Digest(c.loaded.Values)
	return sameValues && ownFiles(recorded) == ownFiles(c.loaded)
}
