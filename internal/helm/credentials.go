package helm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/repo"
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
	if err != nil && byName && !errors.Is(err, fs.ErrNotExist) {
		return login{}, err
	}
	for _, entry := range file.Repositories {
		sameURL := strings.TrimSuffix(entry.URL, "/") == strings.TrimSuffix(repository, "/")
		if sameURL || byName && entry.Name == name {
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
	own := stored
	own.Username, own.Password, own.PassCredentialsAll = s.Username, s.Password, false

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
