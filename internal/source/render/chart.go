package render

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
)

func (r renderer) chart(ctx context.Context, w *Workload, spec config.Helm, setting string) (*helm.Chart, error) {
	values, secrets, err := r.valuesFiles(spec)
	if err != nil {
		return nil, err
	}

	source, err := r.source(spec, setting)
	if err != nil {
		return nil, err
	}
	w.Floats = source.Floats() && r.Lock == nil

	release := object.ReleaseRef(w.Namespace, cmp.Or(spec.Release, w.Name))
	chart, err := helm.Load(ctx, source, release, helm.Merge(values, spec.Values))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Config.Where(setting+".chart"), err)
	}
	chart.NamedByWorkload = spec.Release == ""
	chart.SaysSecrets = spec.SecretValuesFiles != nil
	w.SecretVars = r.secretsIn(setting + ".values")
	holders := holding(spec.Values, w.SecretVars)
	r.Redactor.Add(holders...)
	chart.Secrets = slices.Concat(secrets, w.SecretVars, holders, w.Edits.secrets())
	return chart, nil
}

// holding returns the values that have a secret in them. A chart may encode one whole, as it does user:password.
func holding(values helm.Values, secrets []string) []string {
	return slices.DeleteFunc(redact.Scalars(values), func(value string) bool {
		return !slices.ContainsFunc(secrets, func(secret string) bool { return len(secret) >= 4 && strings.Contains(value, secret) })
	})
}

func (r renderer) source(spec config.Helm, setting string) (helm.Source, error) {
	source := helm.Source{Chart: spec.Chart, Repo: spec.Repo, Version: spec.Version, PlainHTTP: spec.PlainHTTP,
		Username: r.Getenv(spec.UsernameEnv), Password: r.Getenv(spec.PasswordEnv),
		Indexes: r.Indexes, Cache: r.Cache, Lock: r.Lock, Secrets: r.secretsIn(setting + ".repo")}
	r.Redactor.Add(source.Password)
	r.Redactor.AddURL(spec.Repo)
	if spec.PasswordEnv != "" && source.Password == "" {
		return source, fmt.Errorf("%s: the environment variable %s is not set",
			r.Config.Where(setting+".passwordEnv"), spec.PasswordEnv)
	}

	if !source.IsRemote() {
		source.Chart = r.Config.Path(spec.Chart)
	}
	if spec.CAFile != "" {
		source.CAFile = r.Config.Path(spec.CAFile)
	}
	return source, nil
}

// valuesFiles merges a chart's files of values, and also returns the secrets among them.
func (r renderer) valuesFiles(spec config.Helm) (values helm.Values, secrets []string, _ error) {
	values = helm.Values{}
	plain := slices.Concat(spec.ValuesFiles, spec.ExtraValuesFiles)
	for i, file := range slices.Concat(plain, spec.SecretValuesFiles) {
		fromFile, encrypted, err := r.values(r.Config.Path(file))
		if err != nil {
			return nil, nil, &fileError{file: r.Config.Path(file), cause: err}
		}
		values = helm.Merge(values, fromFile)
		secrets = append(secrets, encrypted...)

		if i >= len(plain) {
			secrets = append(secrets, r.learn(fromFile)...)
		}
	}
	return values, secrets, nil
}

// values also returns those of a file's values that were encrypted.
func (r renderer) values(file string) (_ helm.Values, secrets []string, _ error) {
	opened, err := r.read(file)
	if err != nil {
		return nil, nil, err
	}
	values, err := parseValues(opened.data)
	return values, opened.secrets, err
}

// ChartObjects parses the files of a chart that is to be deployed.
func ChartObjects(files []helm.File) ([]Object, error) {
	return parser{whole: document.checkOneObject, declares: true}.parseAll(files)
}

// ReleaseObjects parses the files of a release that was deployed.
func ReleaseObjects(files []helm.File) ([]Object, error) {
	return parser{whole: func(document) error { return nil }}.parseAll(files)
}

func (p parser) parseAll(files []helm.File) ([]Object, error) {
	var objects []Object
	for _, file := range files {
		parsed, err := p.parse([]byte(file.Text))
		if err != nil {
			return nil, fmt.Errorf("%s, as rendered: %s", file.Name, text.AtLine(err, 1).Cause)
		}
		for _, o := range parsed {
			objects = append(objects, Object{Object: o.Object, Source: file.Name})
		}
	}
	return objects, nil
}
