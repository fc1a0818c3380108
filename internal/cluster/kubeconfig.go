package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // For kubeconfigs with an oidc auth-provider.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/base/text"
)

// AmbientKubeconfigs returns the files that kubectl would read in an environment.
func AmbientKubeconfigs(getenv func(string) string) []string {
	if files := getenv("KUBECONFIG"); files != "" {
		return filepath.SplitList(files)
	}
	return []string{filepath.Join(getenv("HOME"), ".kube", "config")}
}

// LoadKubeconfig merges kubeconfig files as kubectl does, and resolves the paths in each against its own folder.
func LoadKubeconfig(files []string) (*clientcmdapi.Config, error) {
	rules := clientcmd.ClientConfigLoadingRules{Precedence: files}
	if len(files) == 1 {
		rules.ExplicitPath = files[0] // One file that is missing is an error; one of several is not.
	}
	return rules.Load()
}

// ContextConfig returns the settings of one named context. A renewed OIDC token is saved in the file that it came from,
// and warn is told if that fails.
func ContextConfig(kubeconfig *clientcmdapi.Config, context string, warn func(string, ...any)) (*rest.Config, error) {
	chosen := kubeconfig.Contexts[context]
	if chosen == nil {
		if len(kubeconfig.Contexts) == 0 {
			return nil, fmt.Errorf("there is no context %q, nor any other", context)
		}
		names := slices.Sorted(maps.Keys(kubeconfig.Contexts))
		return nil, fmt.Errorf("there is no context %q%s", context,
			cmp.Or(text.DidYouMean(context, names), "; there are:"+text.Bullets(names)))
	}

	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err == nil && config.AuthProvider != nil {
		file := kubeconfig.AuthInfos[chosen.AuthInfo].LocationOfOrigin
		config.AuthConfigPersister = tokenKeeper{file: file, user: chosen.AuthInfo, warn: warn}
	}
	return config, err
}

// tokenKeeper saves renewed tokens. An issuer that rotates refresh tokens does not accept the old one again.
type tokenKeeper struct {
	// file is empty for a kubeconfig that came as text.
	file, user string
	warn       func(string, ...any)
}

// Persist never fails, since the run can go on with the token that it has.
func (k tokenKeeper) Persist(settings map[string]string) error {
	if k.file == "" {
		return nil
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: k.file}
	if err := clientcmd.PersisterForUser(rules, k.user).Persist(settings); err != nil {
		k.warn("could not save the renewed OIDC token of %q, so the next run may have to log in again: %v", k.user, err)
	}
	return nil
}
