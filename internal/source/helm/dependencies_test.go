package helm

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/belay/belay/internal/model/object"
)

// repository serves the chart lib at three versions, and notes the passwords that it is sent.
func repository(t *testing.T, password string) (url string, sent *[]string) {
	dir := t.TempDir()
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		_, err := chartutil.Save(&chart.Chart{Metadata: &chart.Metadata{APIVersion: "v2", Name: "lib", Version: version}}, dir)
		require.NoError(t, err)
	}
	index, err := repo.IndexDirectory(dir, "")
	require.NoError(t, err)
	require.NoError(t, index.WriteFile(filepath.Join(dir, "index.yaml"), 0o600))

	sent = &[]string{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		if *sent = append(*sent, given); password != "" && given != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, sent
}

// loadWith returns the version of each subchart of a chart with the given files.
func loadWith(t *testing.T, files map[string]string) (map[string]string, error) {
	dir := t.TempDir()
	files["Chart.yaml"] = "apiVersion: v2\nname: app\nversion: 1.0.0\ndependencies: " + files["Chart.yaml"]
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	t.Setenv("HELM_REPOSITORY_CONFIG", filepath.Join(dir, "repositories.yaml"))

	loaded, err := Load(t.Context(), Source{Chart: dir, Username: "ci", Password: "own"}, object.ReleaseRef("a", "b"), Values{})
	if err != nil {
		return nil, err
	}
	versions := map[string]string{}
	for _, subchart := range loaded.loaded.Dependencies() {
		versions[subchart.Name()] = subchart.Metadata.Version
	}
	return versions, nil
}

func TestADependencyGetsCredentialsOnlyWhenItAsks(t *testing.T) {
	for name, c := range map[string]struct {
		needs, stored, by string
		want              []string
	}{
		"public":         {want: []string{"", ""}},
		"private":        {needs: "own", want: []string{"", "own", "", "own"}},
		"added":          {needs: "stored", stored: "stored", want: []string{"stored", "stored"}},
		"added, by name": {needs: "stored", stored: "stored", by: "@team", want: []string{"stored", "stored"}},
	} {
		url, sent := repository(t, c.needs)
		files := map[string]string{"Chart.yaml": fmt.Sprintf("[{name: lib, version: 1.0.0, repository: '%s'}]", cmp.Or(c.by, url))}
		if c.stored != "" {
			files["repositories.yaml"] = fmt.Sprintf("repositories: [{name: team, url: '%s/', username: ci, password: %s}]", url, c.stored)
		}

		_, err := loadWith(t, files)
		require.NoError(t, err, name)
		require.Equal(t, c.want, *sent, name)
	}

	_, err := loadWith(t, map[string]string{"Chart.yaml": "[{name: lib, version: 1.0.0, repository: '@team'}]"})
	require.ErrorContains(t, err, "helm repo add team")

	url, _ := repository(t, "")
	url = strings.Replace(url, "//", "//ci:CANARY@", 1)
	_, err = loadWith(t, map[string]string{"Chart.yaml": "[{name: lib, version: 9.0.0, repository: '" + url + "'}]"})
	require.ErrorContains(t, err, "//ci:[secret]@")
}

func TestOneDependencyAtSeveralVersions(t *testing.T) {
	url, _ := repository(t, "")
	wanted := fmt.Sprintf("[{name: lib, alias: old, version: ^1.0.0, repository: '%s'}, "+
		"{name: lib, alias: new, version: '>=1.0.0', repository: '%[1]s'}]", url)

	versions, err := loadWith(t, map[string]string{"Chart.yaml": wanted})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"old": "1.1.0", "new": "2.0.0"}, versions)

	lock := "dependencies: [{name: lib, version: 1.0.0}, {name: lib, version: 1.1.0}]"
	versions, err = loadWith(t, map[string]string{"Chart.yaml": wanted, "Chart.lock": lock})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"old": "1.0.0", "new": "1.1.0"}, versions)
}
