package helm

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"oras.land/oras-go/v2/registry/remote/auth"
	"sigs.k8s.io/yaml"
)

const fetchTimeout = 2 * time.Minute

// Source says where a chart is.
type Source struct {
	// Chart is a path, a URL, or a name in Repo.
	Chart, Repo, Version string
	Username, Password   string
	CAFile               string
	PlainHTTP            bool
}

func (s Source) load(ctx context.Context, depth int) (*chart.Chart, error) {
	if depth > 10 {
		return nil, errors.New("the chart's dependencies form a cycle")
	}
	type fetched struct {
		chart *chart.Chart
		err   error
	}
	// Helm's getters take no context.
	done := make(chan fetched, 1)
	go func() { c, err := s.fetch(); done <- fetched{c, err} }()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case got := <-done:
		if got.err != nil {
			return nil, fmt.Errorf("cannot load the chart %s: %w", s.Chart, got.err)
		}
		return s.complete(ctx, got.chart, depth)
	}
}

func (s Source) fetch() (*chart.Chart, error) {
	var archive []byte
	var err error
	switch {
	case registry.IsOCI(s.Repo):
		archive, err = s.pull(strings.TrimSuffix(s.Repo, "/") + "/" + s.Chart)
	case registry.IsOCI(s.Chart):
		archive, err = s.pull(s.Chart)
	case s.Repo != "":
		archive, err = s.fromRepo()
	case strings.Contains(s.Chart, "://"):
		archive, err = s.get(s.Chart, s.Chart)
	default:
		if _, err := os.Stat(s.Chart); err != nil {
			return nil, errors.New("there is no such folder or archive; for a chart in a repository, set repo")
		}
		return loader.Load(s.Chart)
	}
	if err != nil {
		return nil, err
	}
	return loader.LoadArchive(bytes.NewReader(archive))
}

// get sends the credentials only to the host of origin.
func (s Source) get(origin, address string) ([]byte, error) {
	client, err := getter.NewHTTPGetter(getter.WithURL(origin), getter.WithBasicAuth(s.Username, s.Password),
		getter.WithTLSClientConfig("", "", s.CAFile), getter.WithTimeout(fetchTimeout))
	if err != nil {
		return nil, err
	}
	body, err := client.Get(address)
	if err != nil {
		return nil, err
	}
	return body.Bytes(), nil
}

func (s Source) fromRepo() ([]byte, error) {
	address, err := repo.ResolveReferenceURL(s.Repo, "index.yaml")
	if err != nil {
		return nil, err
	}
	data, err := s.get(s.Repo, address)
	if err != nil {
		return nil, err
	}
	var index repo.IndexFile
	if yaml.Unmarshal(data, &index) != nil || index.Entries == nil {
		return nil, fmt.Errorf("%s is not the index of a chart repository", address)
	}

	usable := slices.DeleteFunc(index.Entries[s.Chart], func(v *repo.ChartVersion) bool {
		return v == nil || v.Metadata == nil || len(v.URLs) == 0
	})
	index.Entries = map[string]repo.ChartVersions{s.Chart: usable}
	index.SortEntries()
	found, err := index.Get(s.Chart, s.Version)
	if err != nil {
		return nil, fmt.Errorf("%s has no chart of that name and the version %q", s.Repo, s.Version)
	}
	if registry.IsOCI(found.URLs[0]) {
		return Source{Version: found.Version}.pull(found.URLs[0])
	}
	if address, err = repo.ResolveReferenceURL(s.Repo, found.URLs[0]); err != nil {
		return nil, err
	}
	return s.get(s.Repo, address)
}

// pull falls back on what `helm registry login` or `docker login` has stored.
func (s Source) pull(reference string) ([]byte, error) {
	u, err := url.Parse(reference)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if s.CAFile != "" {
		ca, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca)
	}
	httpClient := &http.Client{Transport: transport, Timeout: fetchTimeout}
	options := []registry.ClientOption{registry.ClientOptWriter(io.Discard), registry.ClientOptHTTPClient(httpClient)}
	if s.Password != "" {
		// This Helm ignores its own ClientOptBasicAuth.
		credential := auth.StaticCredential(u.Host, auth.Credential{Username: s.Username, Password: s.Password})
		options = append(options, registry.ClientOptAuthorizer(auth.Client{Client: httpClient, Credential: credential}))
	}
	if s.PlainHTTP || s.CAFile == "" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return nil, err
	}
	if u, err = client.ValidateReference(reference, s.Version, u); err != nil {
		return nil, err
	}
	pulled, err := client.Pull(strings.TrimPrefix(u.String(), registry.OCIScheme+"://"))
	if err != nil {
		return nil, err
	}
	return pulled.Chart.Data, nil
}

// complete adds the dependencies that are not in the chart's charts folder, at the versions in Chart.lock if any.
func (s Source) complete(ctx context.Context, c *chart.Chart, depth int) (*chart.Chart, error) {
	present := map[string]bool{}
	for _, dependency := range c.Dependencies() {
		present[dependency.Name()] = true
	}
	files := c.Raw
	for _, wanted := range c.Metadata.Dependencies {
		if present[wanted.Name] {
			continue
		}
		present[wanted.Name] = true
		from, err := s.dependency(c, wanted)
		if err != nil {
			return nil, err
		}
		dependency, err := from.load(ctx, depth+1)
		if err != nil {
			return nil, fmt.Errorf("a dependency of %s: %w", c.Name(), err)
		}
		if !versionMatches(wanted.Version, dependency.Metadata.Version) {
			return nil, fmt.Errorf("%s depends on %s %s, and found version %s",
				c.Name(), wanted.Name, wanted.Version, dependency.Metadata.Version)
		}
		for _, file := range dependency.Raw {
			files = append(files, &chart.File{Name: "charts/" + wanted.Name + "/" + file.Name, Data: file.Data})
		}
	}
	return reload(files)
}

func (s Source) dependency(c *chart.Chart, wanted *chart.Dependency) (Source, error) {
	from := Source{Chart: wanted.Name, Repo: wanted.Repository, Version: wanted.Version, CAFile: s.CAFile, PlainHTTP: s.PlainHTTP}
	if c.Lock != nil {
		if i := slices.IndexFunc(c.Lock.Dependencies, func(d *chart.Dependency) bool { return d.Name == wanted.Name }); i >= 0 {
			from.Version = c.Lock.Dependencies[i].Version
		}
	}
	local := s.Repo == "" && !strings.Contains(s.Chart, "://")
	path, isFile := strings.CutPrefix(wanted.Repository, "file://")
	switch {
	case !local || !strings.Contains(wanted.Repository, "://"):
		// A remote chart must not be able to send belay to files, or its credentials to other hosts.
		return from, fmt.Errorf("%s lacks its dependency %s; run `helm dependency build` on it", c.Name(), wanted.Name)
	case isFile && filepath.IsAbs(path):
		from.Chart, from.Repo = path, ""
	case isFile:
		from.Chart, from.Repo = filepath.Join(s.Chart, path), ""
	}
	from.Username, from.Password = s.Username, s.Password
	return from, nil
}
