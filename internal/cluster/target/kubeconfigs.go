package target

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/environ"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
)

// kubeconfigs finds credentials where a stack's config and its providers say. It connects to nothing.
type kubeconfigs struct {
	settings Settings
	stack    config.Stack
	// added holds the variables that a kubeconfig's commands get besides belay's own.
	added []string
}

func (k kubeconfigs) isProject() bool { return k.stack.Program != "" }

func (k kubeconfigs) newClient(config *rest.Config) (*cluster.Client, error) {
	k.settings.Redactor.Add(config.BearerToken, config.Password)
	k.settings.Redactor.AddURL(config.Host)
	if login := config.AuthProvider; login != nil {
		k.settings.Redactor.Add(login.Config["id-token"], login.Config["refresh-token"], login.Config["client-secret"])
	}

	if config.ExecProvider != nil {
		config.ExecProvider = withVariables(config.ExecProvider, k.added)
	}

	client, err := cluster.New(config, k.settings.Client)
	if err != nil {
		return nil, fault.New(fault.Input, "the settings for %s are not usable: %w", config.Host, err)
	}
	return client, nil
}

// withVariables has those that the kubeconfig gives a command count for more.
func withVariables(command *clientcmdapi.ExecConfig, variables []string) *clientcmdapi.ExecConfig {
	var added []clientcmdapi.ExecEnvVar
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		added = append(added, clientcmdapi.ExecEnvVar{Name: name, Value: value})
	}
	extended := *command
	extended.Env = append(added, command.Env...)
	return &extended
}

func (k kubeconfigs) contextConfig(name string) (*rest.Config, error) {
	files := k.kubeconfigFiles()
	kubeconfig, err := cluster.LoadKubeconfig(files)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w", err)
	}

	config, err := cluster.ContextConfig(kubeconfig, name, k.settings.Log.Warn)
	if err != nil {
		return nil, fmt.Errorf("in %s, %w", strings.Join(files, " and "), err)
	}
	return config, nil
}

func (k kubeconfigs) kubeconfigFiles() []string {
	switch file := k.stack.Cluster.Kubeconfig; {
	case strings.HasPrefix(file, "~/"):
		return []string{k.expandHome(file)}
	case file != "":
		return []string{k.settings.Config.Path(file)}
	default:
		return cluster.AmbientKubeconfigs(k.settings.Getenv)
	}
}

func (k kubeconfigs) expandHome(file string) string {
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		return filepath.Join(k.settings.Getenv("HOME"), rest)
	}
	return file
}

// providerClient follows a provider's own settings.
func (k kubeconfigs) providerClient(address cluster.Address) (*cluster.Client, error) {
	kubeconfig, name, err := k.providerContext(address)
	if err != nil {
		return nil, err
	}
	config, err := cluster.ContextConfig(kubeconfig, name, k.settings.Log.Warn)
	if err != nil {
		return nil, err
	}
	k.added = slices.Concat(k.added, address.Variables())
	return k.newClient(config)
}

// providerContext returns the kubeconfig that a provider's settings name, and the context in it.
func (k kubeconfigs) providerContext(address cluster.Address) (kubeconfig *clientcmdapi.Config, name string, err error) {
	isAmbient := k.isProject() && address.Kubeconfig == k.settings.Getenv("KUBECONFIG")
	if address.Kubeconfig == "" || isAmbient {
		kubeconfig, err = cluster.LoadKubeconfig(k.providerFiles(address))
	} else {
		kubeconfig, err = k.loadFileOrText(k.expandHome(address.Kubeconfig))
	}
	if err != nil {
		return nil, "", err
	}

	name = cmp.Or(address.Context, kubeconfig.CurrentContext)
	if chosen := kubeconfig.Contexts[name]; chosen != nil {
		chosen.Cluster = cmp.Or(address.Cluster, chosen.Cluster)
	}
	return kubeconfig, name, nil
}

func (k kubeconfigs) loadFileOrText(source string) (*clientcmdapi.Config, error) {
	file := source
	if !filepath.IsAbs(file) {
		file = filepath.Join(k.settings.Dir, file)
	}
	if _, err := os.Stat(file); err == nil {
		return cluster.LoadKubeconfig([]string{file})
	}

	kubeconfig, err := clientcmd.Load([]byte(source))
	if err != nil {
		// The parser's message may quote a credential.
		return nil, fault.Because(err, fault.Input, "its kubeconfig is neither a file here nor the text of one")
	}
	return kubeconfig, nil
}

func (k kubeconfigs) hasCluster() bool { return k.stack.Cluster != config.Cluster{} }

// isAmbient reports whether an address leaves the choice of a cluster to the surroundings, or makes the config's own.
// An SDK fills the kubeconfig in from the environment, which is no choice of the program's.
func (k kubeconfigs) isAmbient(address cluster.Address) bool {
	if k.mappedFiles(address) != nil {
		return false
	}
	hasAmbientFile := slices.Contains([]string{"", k.settings.Getenv("KUBECONFIG")}, address.Kubeconfig)
	hasOwnContext := slices.Contains([]string{"", checkpoint.Pinned, k.stack.Cluster.Context}, address.Context)
	choosesNoOther := hasOwnContext && address.Cluster == ""
	return hasAmbientFile && choosesNoOther
}

// providerFiles returns where to look for a context that a provider names: where the stack's is, and for a project
// also where plain Pulumi looks.
func (k kubeconfigs) providerFiles(address cluster.Address) []string {
	switch ambient := k.settings.Getenv("KUBECONFIG"); {
	case k.mappedFiles(address) != nil:
		return k.mappedFiles(address)
	case !k.isProject():
		return k.kubeconfigFiles()
	case ambient != "" && address.Kubeconfig == ambient:
		return filepath.SplitList(ambient)
	default:
		return slices.Compact(append(k.kubeconfigFiles(), cluster.AmbientKubeconfigs(k.settings.Getenv)...))
	}
}

// mappedFiles returns the kubeconfig to which a provider's own variables lead it, or nil. Its setting comes before those.
func (k kubeconfigs) mappedFiles(address cluster.Address) []string {
	files := environ.Get(address.Variables(), "KUBECONFIG")
	home := environ.Get(address.Variables(), "HOME")
	switch {
	case address.Kubeconfig != "":
		return nil
	case files != "":
		return filepath.SplitList(files)
	case home != "" && k.settings.Getenv("KUBECONFIG") == "":
		return []string{filepath.Join(home, ".kube", "config")}
	default:
		return nil
	}
}

func (k kubeconfigs) where(setting string) string {
	return k.settings.Config.Where("stacks." + k.settings.Stack + setting)
}
