package helm

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/cli"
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

	// borrowed is set on a dependency: the credentials are those of the chart that needs it.
	borrowed bool
}

func (s Source) load(depth int) (*chart.Chart, error) {
	if depth > 10 {
		return nil, errors.New("the chart's dependencies form a cycle")
	}
	loaded, err := s.fetch()
	if err != nil {
		return nil, fmt.Errorf("cannot load the chart %s: %w", s.Chart, err)
	}
	return s.complete(loaded, depth)
}

// fetch uses the parts of Helm's downloader, but not the whole, which needs a cache on disk and `helm repo update`.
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
		archive, err = s.get(login{URL: s.Chart}, s.Chart)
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

// get sends credentials only to the host of the login's URL.
func (s Source) get(stored login, address string) ([]byte, error) {
	return s.withLogin(stored, func(l login) ([]byte, error) {
		client, err := getter.NewHTTPGetter(getter.WithURL(l.URL), getter.WithTimeout(fetchTimeout),
			getter.WithBasicAuth(l.Username, l.Password), getter.WithPassCredentialsAll(l.PassCredentialsAll),
			getter.WithTLSClientConfig(l.CertFile, l.KeyFile, l.CAFile), getter.WithInsecureSkipVerifyTLS(l.InsecureSkipTLSverify))
		if err != nil {
			return nil, err
		}
		body, err := client.Get(address)
		if err != nil {
			return nil, err
		}
		return body.Bytes(), nil
	})
}

func (s Source) fromRepo() ([]byte, error) {
	stored, err := storedLogin(s.Repo)
	if err != nil {
		return nil, err
	}
	address, err := repo.ResolveReferenceURL(stored.URL, "index.yaml")
	if err != nil {
		return nil, err
	}
	data, err := s.get(stored, address)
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
	if address, err = repo.ResolveReferenceURL(stored.URL, found.URLs[0]); err != nil {
		return nil, err
	}
	return s.get(stored, address)
}

// pull falls back on what `helm registry login` or `docker login` has stored.
func (s Source) pull(reference string) ([]byte, error) {
	return s.withLogin(login{}, func(l login) ([]byte, error) { return s.pullWith(l, reference) })
}

func (s Source) pullWith(l login, reference string) ([]byte, error) {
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
	options := []registry.ClientOption{registry.ClientOptWriter(io.Discard), registry.ClientOptHTTPClient(httpClient),
		registry.ClientOptCredentialsFile(cli.New().RegistryConfig)}
	if l.Password != "" {
		// This Helm ignores its own ClientOptBasicAuth.
		credential := auth.StaticCredential(u.Host, auth.Credential{Username: l.Username, Password: l.Password})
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
