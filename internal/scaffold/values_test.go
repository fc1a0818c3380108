package scaffold

import (
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/source/helm"
)

func TestWhichValuesGitIgnores(t *testing.T) {
	parse := func(text string) (values helm.Values) {
		require.NoError(t, yaml.Unmarshal([]byte(text), &values))
		return values
	}
	plain := parse("{db: {host: db.example}, size: 1000000, few: [3]}")
	secret := parse(`{db: {password: hunter2}, args: [--password=abc, -v], config: "user=a\ntoken=b", url: "amqp://u:pw@queue"}`)

	files := valuesFiles{}
	files.add("shop", helm.Installed{Name: "shop", Values: helm.Merge(plain, secret)}, nil)
	require.Equal(t, valuesFiles{"values/shop.values.yaml": plain, "values/shop.secret.yaml": secret}, files)
}

func TestARepositorysPasswordStaysOutOfTheConfig(t *testing.T) {
	finder := &chartFinder{root: t.TempDir(), answers: map[string]string{},
		Options: Options{Repos: map[string]string{"app": "https://me:hunter2@charts.example", "ap": "https://charts.example"}}}

	lines := finder.linesFor(helm.Installed{Chart: "app", Version: "1.0.0"})
	require.Contains(t, lines, "    repo: "+quote("https://charts.example"))
	require.Contains(t, lines, "    passwordEnv: HELM_PASSWORD")
	require.Contains(t, finder.notes(), "--repo names the chart ap, which no release has")
}
