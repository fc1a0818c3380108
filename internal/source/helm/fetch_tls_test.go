package helm

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/https"
	"github.com/belay/belay/internal/base/https/httpstest"
)

// ownHelmHome keeps the user's logins out of a test, and returns the path of the file of repositories.
func ownHelmHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("DOCKER_CONFIG", home)
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(home, "registry.json"))
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(home, "repositories.yaml"))
	return filepath.Join(home, "repositories.yaml")
}

func indexNaming(t *testing.T, archive string) httpstest.Server {
	return httpstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "entries: {app: [{name: app, version: 1.0.0, urls: [%q]}]}", archive)
	}))
}

func TestAnHTTPSSourceLeadsToNoRequestInClear(t *testing.T) {
	ownHelmHome(t)
	redirects, plain := httpstest.Downgrading(t), httpstest.Forbidden(t)
	pagesOn := httpstest.Start(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", "<"+plain+`/v2/app/tags/list?last=1.0.0>; rel="next"`)
		_, _ = fmt.Fprint(w, `{"tags": ["1.0.0"]}`)
	}))
	downgrade := https.ErrDowngrade.Error()

	for name, c := range map[string]struct {
		source Source
		want   string
	}{
		"an archive redirects":       {Source{Chart: redirects.URL + "/app.tgz"}, downgrade},
		"an index redirects":         {Source{Chart: "app", Repo: redirects.URL}, downgrade},
		"an index's chart redirects": {Source{Chart: "app", Repo: indexNaming(t, redirects.URL+"/app.tgz").URL}, downgrade},
		"an index names http":        {Source{Chart: "app", Repo: indexNaming(t, plain+"/app.tgz").URL}, "set plainHTTP"},
		"a registry redirects":       {Source{Chart: "oci://" + redirects.Listener.Addr().String() + "/app:1.0.0"}, downgrade},
		"a registry's next page":     {Source{Chart: "oci://" + pagesOn.Listener.Addr().String() + "/app"}, "not the same origin"},
	} {
		c.source.CAFile = redirects.CAFile
		c.source.Username, c.source.Password = "me", "hunter2"
		_, _, err := c.source.download()
		require.ErrorContains(t, err, c.want, name)
	}
}

func TestPlainHTTPFetchesAChartWithoutTheRepositorysCredentials(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, "authorization:", r.Header.Get("Authorization"))
	}))
	t.Cleanup(mirror.Close)
	index := indexNaming(t, mirror.URL+"/app.tgz")
	stored := fmt.Sprintf("repositories: [{name: r, url: %q, username: me, password: hunter2, pass_credentials_all: true}]",
		index.URL)
	require.NoError(t, os.WriteFile(ownHelmHome(t), []byte(stored), 0o600))

	archive, _, err := Source{Chart: "app", Repo: index.URL, CAFile: index.CAFile, PlainHTTP: true}.download()
	require.NoError(t, err)
	require.Equal(t, "authorization:", string(archive))
}
