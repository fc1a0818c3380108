package render

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/text"
)

func (r renderer) chart(ctx context.Context, w *Workload, spec config.Helm, setting string) (*helm.Chart, error) {
	values := helm.Values{}
	for _, file := range spec.ValuesFiles {
		fromFile, err := r.values(r.Config.Path(file))
		if err != nil {
			return nil, &fileError{file: r.Config.Path(file), cause: err}
		}
		values = helm.Merge(values, fromFile)
	}
	source := helm.Source{Chart: spec.Chart, Repo: spec.Repo, Version: spec.Version, PlainHTTP: spec.PlainHTTP,
		Username: r.Getenv(spec.UsernameEnv), Password: r.Getenv(spec.PasswordEnv)}
	r.Redactor.Add(source.Password)
	r.Redactor.AddURL(spec.Repo)
	if spec.PasswordEnv != "" && source.Password == "" {
		return nil, fmt.Errorf("%s: the environment variable %s is not set", r.Config.Where(setting+".passwordEnv"), spec.PasswordEnv)
	}
	if spec.Repo == "" && !strings.Contains(spec.Chart, "://") {
		source.Chart = r.Config.Path(spec.Chart)
	}
	if spec.CAFile != "" {
		source.CAFile = r.Config.Path(spec.CAFile)
	}

	release := object.ReleaseRef(w.Namespace, cmp.Or(spec.Release, w.Name))
	chart, err := helm.Load(ctx, source, release, helm.Merge(values, spec.Values))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Config.Where(setting+".chart"), err)
	}
	chart.NamedByWorkload = spec.Release == ""
	return chart, nil
}

func (r renderer) values(file string) (helm.Values, error) {
	data, _, err := r.read(file)
	if err != nil {
		return nil, err
	}
	values := helm.Values{}
	for _, d := range split(data) {
		value, err := d.decode()
		if _, isMap := value.(map[string]any); err == nil && value != nil && !isMap {
			err = d.fault("values must be a mapping")
		}
		if err != nil {
			return nil, err
		}
		// Helm's own reading differs from kubectl's in its numbers.
		parsed, err := chartutil.ReadValues(d.text)
		if err != nil {
			return nil, text.AtLine(err, d.line)
		}
		values = helm.Merge(values, parsed)
	}
	return values, nil
}

// ReleaseObjects parses the files of a rendered chart or a stored release.
func ReleaseObjects(files []helm.File) ([]Object, error) {
	var objects []Object
	for _, file := range files {
		parsed, err := Parse(file.Name, []byte(file.Text))
		if err != nil {
			return nil, fmt.Errorf("%s, as rendered: %s", file.Name, text.AtLine(err, 1).Cause)
		}
		for _, o := range parsed {
			objects = append(objects, Object{Object: o.Object, Source: file.Name})
		}
	}
	return objects, nil
}
