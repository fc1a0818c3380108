package helm

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strings"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/belay/belay/internal/base/https"
)

// login is how one repository or registry is reached.
type login = repo.Entry

// storedLogin returns what `helm repo add` has stored for a repository's URL, or for its name as @name or alias:name.
// For a URL that it does not know, that is the URL alone.
func storedLogin(repository string) (login, error) {
	name, byName := strings.CutPrefix(repository, "@")
	if !byName {
		name, byName = strings.CutPrefix(repository, "alias:")
	}

	file, err := repo.LoadFile(cli.New().RepositoryConfig)
	isOptional := !byName || errors.Is(err, fs.ErrNotExist)
	if err != nil && !isOptional {
		return login{}, err
	}
	for _, entry := range file.Repositories {
		sameURL := strings.TrimSuffix(entry.URL, "/") == strings.TrimSuffix(repository, "/")
		sameName := byName && entry.Name == name
		if sameURL || sameName {
			return *entry, nil
		}
	}

	if byName {
		return login{}, fmt.Errorf("there is no repository %s; run `helm repo add %s URL`", repository, name)
	}
	return login{URL: repository}, nil
}

// Helm's getter and its registry client give a refusal only as text.
var asksForCredentials = regexp.MustCompile(`: 401\b|status code 40[13]\b|credential not found`)

// withLogin fetches with the workload's own credentials, or else with what Helm has stored. A dependency's host may be
// anyone's, so that gets the workload's only after it has asked for some.
func (s Source) withLogin(stored login, fetch func(login) ([]byte, error)) ([]byte, error) {
	stored.CAFile = cmp.Or(s.CAFile, stored.CAFile)
	if s.CertFile != "" && !s.borrowed {
		stored.CertFile = s.CertFile
		stored.KeyFile = s.KeyFile
	}
	own := stored
	own.Username = s.Username
	own.Password = s.Password
	own.PassCredentialsAll = false

	switch {
	case s.Password == "":
		return fetch(stored)
	case !s.borrowed:
		return fetch(own)
	}
	data, err := fetch(stored)
	if err != nil && asksForCredentials.MatchString(err.Error()) {
		return fetch(own)
	}
	return data, err
}

// transportFor returns one with a login's TLS settings, which follows no redirect from https to http.
func transportFor(l login) (*http.Transport, error) {
	settings := &tls.Config{InsecureSkipVerify: l.InsecureSkipTLSverify, MinVersion: tls.VersionTLS12}
	if l.CertFile != "" && l.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(l.CertFile, l.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the client certificate: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	if l.CAFile != "" {
		bundle, err := os.ReadFile(l.CAFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the CA bundle: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(bundle) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", l.CAFile)
		}
	}

	// Some servers call a chart's own compression a Content-Encoding, which Go would undo.
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: settings, DisableCompression: true}
	https.RefuseDowngrade(transport)
	return transport, nil
}
