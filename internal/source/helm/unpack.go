package helm

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/ignore"

	"github.com/belay/belay/internal/base/limit"
	"github.com/belay/belay/internal/base/text"
)

// maxUnpacked is Helm's limit on one archive. Here it holds for a chart with all its subcharts.
const maxUnpacked = 100 << 20

// loadPath loads a chart from a folder or an archive.
func loadPath(name string) (*chart.Chart, error) {
	return limit.Run(context.Background(), func(context.Context) (*chart.Chart, error) {
		if err := new(inspection).path(name); err != nil {
			return nil, err
		}
		return loader.Load(name)
	})
}

func loadArchive(archive []byte) (*chart.Chart, error) {
	return limit.Run(context.Background(), func(context.Context) (*chart.Chart, error) {
		if err := new(inspection).archive("", archive); err != nil {
			return nil, err
		}
		return loader.LoadArchive(bytes.NewReader(archive))
	})
}

// inspection looks at what Helm would unpack and parse. Nothing could stop Helm once it had begun, and no error would name the
// file. What is wrong in any other way it leaves for Helm to say.
type inspection struct {
	unpacked int
	// above holds the folders that lead to the one at hand, since links may form a circle.
	above []fs.FileInfo
}

func (i *inspection) path(name string) error {
	info, err := os.Stat(name)
	switch {
	case err != nil, slices.ContainsFunc(i.above, func(above fs.FileInfo) bool { return os.SameFile(above, info) }):
		return nil
	case info.IsDir():
		i.above = append(i.above, info)
		defer func() { i.above = i.above[:len(i.above)-1] }()
		return i.folder(name)
	}

	data, err := text.ReadBytes(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if isParsed(name) {
		return checkAliases(name, data)
	}
	return i.archive(name, data)
}

func (i *inspection) folder(dir string) error {
	for _, name := range append(parsedFiles(), ignore.HelmIgnore) {
		if err := i.path(filepath.Join(dir, name)); err != nil {
			return err
		}
	}

	subcharts, _ := os.ReadDir(filepath.Join(dir, chartutil.ChartsDir)) // Most charts have none.
	for _, subchart := range subcharts {
		if err := i.path(filepath.Join(dir, chartutil.ChartsDir, subchart.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (i *inspection) archive(name string, archive []byte) error {
	files, _ := loader.LoadArchiveFiles(bytes.NewReader(archive))
	for _, file := range files {
		if i.unpacked += len(file.Data); i.unpacked > maxUnpacked {
			return limit.Passed("%s: the chart and its subcharts unpack to more than the limit of %d MiB",
				path.Join(name, file.Name), maxUnpacked>>20)
		}
	}

	for _, file := range files {
		var err error
		isSubchart := path.Base(path.Dir(file.Name)) == chartutil.ChartsDir && path.Ext(file.Name) == ".tgz"
		if isSubchart {
			err = i.archive(path.Join(name, file.Name), file.Data)
		} else if isParsed(file.Name) {
			err = checkAliases(path.Join(name, file.Name), file.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func parsedFiles() []string {
	return []string{chartutil.ChartfileName, chartutil.ValuesfileName, "Chart.lock", "requirements.yaml", "requirements.lock"}
}

func isParsed(name string) bool { return slices.Contains(parsedFiles(), filepath.Base(name)) }

func checkAliases(name string, data []byte) error {
	if err := text.CheckAliases(data); err != nil {
		return limit.Passed("%s", text.Where(name, err))
	}
	return nil
}
