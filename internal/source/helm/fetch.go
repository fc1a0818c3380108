package helm

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/getter"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"oras.land/oras-go/v2/registry/remote/auth"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/base/fault"
)

const fetchTimeout = 2 * time.Minute

// Source says where a chart is.
type Source struct {
	// Chart is a path, a URL, or a name in Repo.
	Chart, Repo, Version string
	Username, Password   string
	CAFile               string
	CertFile, KeyFile    string
	PlainHTTP            bool
	// Secrets holds those in Repo, which a lock must not have.
	Secrets []string
	// Indexes, Cache and Lock are each left out if they are the zero value.
	Indexes *Indexes
	Cache   Cache
	Lock    *Lock

	// Deployed, if set, is the version to pin a chart at that has neither a version nor a pin.
	Deployed string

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

// IsRemote reports whether the chart is not in a file or folder.
func (s Source) IsRemote() bool { return s.Repo != "" || strings.Contains(s.Chart, "://") }

// Floats reports whether the chart is whichever version is the latest.
func (s Source) Floats() bool { return s.Version == "" && s.takesVersion() }

// takesVersion is false for an address that says all by itself: that of an archive, or a reference with a tag or digest.
func (s Source) takesVersion() bool {
	isUntagged := registry.IsOCI(s.Chart) && !strings.ContainsAny(path.Base(s.Chart), ":@")
	return s.Repo != "" || isUntagged
}

func (s Source) fetch() (*chart.Chart, error) {
	if !s.IsRemote() {
		if _, err := os.Stat(s.Chart); err != nil {
			return nil, errors.New("there is no such folder or archive; for a chart in a repository, set repo")
		}
		return loadPath(s.Chart)
	}

	archive, err := s.pinned()
	if err != nil {
		return nil, err
	}
	return loadArchive(archive)
}

// download uses the parts of Helm's downloader, but not the whole, which needs `helm repo update`. It also returns the
// version, as the repository or registry names it.
func (s Source) download() (archive []byte, version string, err error) {
	switch {
	case registry.IsOCI(s.Repo):
		archive, version, err = s.pull(strings.TrimSuffix(s.Repo, "/") + "/" + s.Chart)
	case registry.IsOCI(s.Chart):
		archive, version, err = s.pull(s.Chart)
	case s.Repo != "":
		archive, version, err = s.fromRepo()
	default:
		archive, err = s.get(login{URL: s.Chart}, s.Chart)
	}

	if isOutage(err) {
		return nil, "", fault.New(fault.Repository, "%w", err).WithHint(
			"Once it answers again, run %s. With a belay.lock, a chart that has been fetched before needs no repository.", fault.Retry())
	}
	return archive, version, err
}

// Helm's getter and its registry client give a status only as text.
var serverFault = regexp.MustCompile(`(?: : |status code |status: )(?:5\d\d|429|408)\b`)

// isOutage tells a repository that is down from one that is asked for the wrong thing.
func isOutage(err error) bool {
	_, onTheWay := errors.AsType[*net.OpError](err)
	timeout, isNet := errors.AsType[net.Error](err)
	dropped := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	timedOut := isNet && timeout.Timeout()
	byServer := err != nil && serverFault.MatchString(err.Error())
	return onTheWay || dropped || timedOut || byServer
}

// get sends credentials only to the host of the login's URL.
func (s Source) get(stored login, address string) ([]byte, error) {
	return s.withLogin(stored, func(l login) ([]byte, error) {
		transport, err := transportFor(l)
		if err != nil {
			return nil, err
		}
		defer transport.CloseIdleConnections()

		client, err := getter.NewHTTPGetter(getter.WithURL(l.URL), getter.WithTimeout(fetchTimeout), getter.WithTransport(transport),
			getter.WithBasicAuth(l.Username, l.Password), getter.WithPassCredentialsAll(l.PassCredentialsAll))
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

func (s Source) fromRepo() (archive []byte, version string, _ error) {
	stored, err := storedLogin(s.Repo)
	if err != nil {
		return nil, "", err
	}
	if !strings.Contains(stored.URL, "://") {
		return nil, "", fmt.Errorf("%q is not the URL of a repository; set repo to the one that has the chart", s.Repo)
	}
	index, err := s.Indexes.of(stored.URL+"\n"+s.Username+"\n"+s.Password+"\n"+s.CAFile,
		func() (*repo.IndexFile, error) { return s.readIndex(stored) })
	if err != nil {
		return nil, "", err
	}

	found, err := index.Get(s.Chart, s.Version)
	if err != nil {
		return nil, "", fmt.Errorf("%s has no chart of that name and the version %q", s.Repo, s.Version)
	}
	if registry.IsOCI(found.URLs[0]) {
		archive, _, err = Source{Version: found.Version}.pull(found.URLs[0])
		return archive, found.Version, err
	}
	address, err := repo.ResolveReferenceURL(stored.URL, found.URLs[0])
	if err != nil {
		return nil, "", err
	}
	if hasScheme(stored.URL, "https") && hasScheme(address, "http") {
		if !s.PlainHTTP {
			return nil, "", errors.New("the repository is https, and its index gives an http address for the chart; " +
				"have the index corrected, or set plainHTTP to fetch the chart in clear, with no credentials")
		}
		stored.PassCredentialsAll = false
	}
	archive, err = s.get(stored, address)
	return archive, found.Version, err
}

func hasScheme(address, scheme string) bool {
	return strings.HasPrefix(strings.ToLower(address), scheme+"://")
}

func (s Source) readIndex(stored login) (*repo.IndexFile, error) {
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
	for name, versions := range index.Entries {
		index.Entries[name] = slices.DeleteFunc(versions, func(v *repo.ChartVersion) bool {
			return v == nil || v.Metadata == nil || len(v.URLs) == 0
		})
	}
	index.SortEntries()
	return &index, nil
}

// Indexes reads each repository's index once. Its zero value is ready for concurrent use.
type Indexes struct{ reads sync.Map }

func (i *Indexes) of(key string, read func() (*repo.IndexFile, error)) (*repo.IndexFile, error) {
	if i == nil {
		return read()
	}
	once, _ := i.reads.LoadOrStore(key, sync.OnceValues(read))
	return once.(func() (*repo.IndexFile, error))()
}

// pull falls back on what `helm registry login` or `docker login` has stored.
func (s Source) pull(reference string) (archive []byte, tag string, err error) {
	archive, err = s.withLogin(login{}, func(l login) ([]byte, error) {
		pulled, err := s.pullWith(l, reference)
		if err != nil {
			return nil, err
		}
		_, tag, _ = strings.Cut(path.Base(pulled.Ref), ":")
		return pulled.Chart.Data, nil
	})
	return archive, strings.ReplaceAll(tag, "_", "+"), err
}

func (s Source) pullWith(l login, reference string) (*registry.PullResult, error) {
	u, err := url.Parse(reference)
	if err != nil {
		return nil, err
	}
	transport, err := transportFor(l)
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()

	indexes := &indexReader{next: transport}
	httpClient := &http.Client{Transport: indexes, Timeout: fetchTimeout}
	options := []registry.ClientOption{registry.ClientOptWriter(io.Discard), registry.ClientOptHTTPClient(httpClient),
		registry.ClientOptCredentialsFile(cli.New().RegistryConfig)}
	if l.Password != "" {
		// This Helm ignores its own ClientOptBasicAuth.
		credential := auth.StaticCredential(u.Host, auth.Credential{Username: l.Username, Password: l.Password})
		options = append(options, registry.ClientOptAuthorizer(auth.Client{Client: httpClient, Credential: credential}))
	}
	if s.isPlainRegistry(u.Hostname()) {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return nil, err
	}
	if u, err = client.ValidateReference(reference, s.Version, u); err != nil {
		return nil, err
	}
	return indexes.pull(client, strings.TrimPrefix(u.String(), registry.OCIScheme+"://"))
}

func (s Source) isPlainRegistry(host string) bool {
	if s.PlainHTTP {
		return true
	}
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	return isLoopback && s.CAFile == ""
}
