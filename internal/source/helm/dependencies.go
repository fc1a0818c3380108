package helm

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/belay/belay/internal/model/redact"
)

// complete adds the dependencies that are not in the chart's charts folder, at the versions in Chart.lock if any.
func (s Source) complete(c *chart.Chart, depth int) (*chart.Chart, error) {
	files, added := c.Raw, map[string]bool{}
	// Helm gives an alias the first chart in its range, and loads charts in no fixed order. So where one chart is
	// wanted at several versions, each alias is tied to the very version that was found for it.
	tied := map[int]string{}
	for i, wanted := range c.Metadata.Dependencies {
		version, several := lockedVersion(c, i), wantedSeveralWays(c, wanted)
		if slices.ContainsFunc(c.Dependencies(), func(d *chart.Chart) bool {
			if d.Name() != wanted.Name {
				return false
			}
			return !several || versionMatches(wanted.Version, d.Metadata.Version)
		}) {
			continue
		}

		fetched, err := s.loadDependency(c, wanted, version, depth)
		if err != nil {
			return nil, err
		}
		folder := wanted.Name
		if several {
			folder += "-" + fetched.Metadata.Version
			tied[i] = fetched.Metadata.Version
		}
		if !added[folder] {
			files = append(files, filesIn(folder, fetched)...)
			added[folder] = true
		}
	}

	completed, err := reload(files)
	if err != nil {
		return nil, err
	}
	for i, version := range tied {
		completed.Metadata.Dependencies[i].Version = version
	}
	return completed, nil
}

func wantedSeveralWays(c *chart.Chart, wanted *chart.Dependency) bool {
	return slices.ContainsFunc(c.Metadata.Dependencies, func(d *chart.Dependency) bool {
		return d.Name == wanted.Name && d.Version != wanted.Version
	})
}

// lockedVersion returns the version to fetch of the i-th dependency. Chart.lock has no aliases, only the same order.
func lockedVersion(c *chart.Chart, i int) string {
	wanted := c.Metadata.Dependencies[i]
	if c.Lock == nil {
		return wanted.Version
	}

	other := func(d *chart.Dependency) bool { return d.Name != wanted.Name }
	earlier := slices.DeleteFunc(slices.Clone(c.Metadata.Dependencies[:i]), other)
	locked := slices.DeleteFunc(slices.Clone(c.Lock.Dependencies), other)
	if len(earlier) >= len(locked) {
		return wanted.Version
	}
	return locked[len(earlier)].Version
}

func filesIn(folder string, c *chart.Chart) []*chart.File {
	var files []*chart.File
	for _, file := range c.Raw {
		files = append(files, &chart.File{Name: "charts/" + folder + "/" + file.Name, Data: file.Data})
	}
	return files
}

func (s Source) loadDependency(c *chart.Chart, wanted *chart.Dependency, version string, depth int) (*chart.Chart, error) {
	from, err := s.dependency(c, wanted, version)
	if err != nil {
		return nil, err
	}
	fetched, err := from.load(depth + 1)
	if err != nil {
		var mask redact.Redactor
		mask.AddURL(wanted.Repository)
		return nil, maskedError{mask.Redact(fmt.Sprintf("a dependency of %s: %v", c.Name(), err)), err}
	}

	if fetched.Name() != wanted.Name || !versionMatches(wanted.Version, fetched.Metadata.Version) {
		return nil, fmt.Errorf("%s depends on %s %s, and found %s version %s",
			c.Name(), wanted.Name, wanted.Version, fetched.Name(), fetched.Metadata.Version)
	}
	return fetched, nil
}

func (s Source) dependency(c *chart.Chart, wanted *chart.Dependency, version string) (Source, error) {
	from := s
	from.Chart = wanted.Name
	from.Repo = wanted.Repository
	from.Version = version
	from.borrowed = true

	// A remote chart must not be able to send belay to files, or its credentials to other hosts.
	if s.IsRemote() || wanted.Repository == "" {
		return from, fmt.Errorf("%s lacks its dependency %s; run `helm dependency build` on it", c.Name(), wanted.Name)
	}
	if path, isFile := strings.CutPrefix(wanted.Repository, "file://"); isFile {
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.Chart, path)
		}
		from.Chart = path
		from.Repo = ""
	}
	return from, nil
}
