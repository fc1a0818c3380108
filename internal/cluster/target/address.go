package target

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

func (t *Target) hasCluster() bool { return t.stack.Cluster != config.Cluster{} }

// isAmbient reports whether an address leaves the choice of a cluster to the surroundings, or makes the config's own.
// An SDK fills the kubeconfig in from the environment, which is no choice of the program's.
func (t *Target) isAmbient(address cluster.Address) bool {
	return slices.Contains([]string{"", t.settings.Getenv("KUBECONFIG")}, address.Kubeconfig) && address.Cluster == "" &&
		slices.Contains([]string{"", checkpoint.Pinned, t.stack.Cluster.Context}, address.Context)
}

// wayTo connects to nothing yet.
func (t *Target) wayTo(address cluster.Address) (way, error) {
	if t.isAmbient(address) {
		return t.wayHome()
	}

	kubeconfig, name, err := t.providerContext(address)
	if err != nil {
		return way{}, fault.New(fault.Input, "%w", err)
	}
	client, err := t.providerClient(address)
	if err != nil {
		return way{}, fault.New(fault.Input, "%w", err)
	}
	return way{client: client, namespace: kubeconfig.Contexts[name].Namespace}, nil
}

func (t *Target) wayHome() (way, error) {
	if t.home.Client == nil {
		return way{}, fault.New(fault.Input, "it names no cluster, and belay never uses the current context").
			WithHint("Set cluster.context for the stack at %s, then run %s.", t.where(""), fault.Retry())
	}

	var implied string
	if context := t.stack.Cluster.Context; context != "" {
		kubeconfig, err := cluster.LoadKubeconfig(t.kubeconfigFiles())
		if err != nil {
			return way{}, err
		}
		if chosen := kubeconfig.Contexts[context]; chosen != nil {
			implied = chosen.Namespace
		}
	}
	return way{client: t.home.Client, namespace: cmp.Or(t.stack.Namespace, implied)}, nil
}

// providerFiles returns where to look for a context that a provider names: where the stack's is, and for a project
// also where plain Pulumi looks.
func (t *Target) providerFiles(address cluster.Address) []string {
	switch ambient := t.settings.Getenv("KUBECONFIG"); {
	case t.project == nil:
		return t.kubeconfigFiles()
	case ambient != "" && address.Kubeconfig == ambient:
		return filepath.SplitList(ambient)
	default:
		return slices.Compact(append(t.kubeconfigFiles(), t.ambientFiles()...))
	}
}

func settingsOf(ctx context.Context, provider checkpoint.Entry, key *seal.Key) (map[string]string, error) {
	inputs, _, err := provider.Inputs(ctx, key)
	settings := map[string]string{}
	for name, value := range inputs.Object {
		settings[name], _ = value.(string)
	}
	return settings, err
}

func recordedAddress(ctx context.Context, provider checkpoint.Entry, records stored.Stack) (cluster.Address, error) {
	settings, err := settingsOf(ctx, provider, records.Key)
	if err == nil && settings["renderYamlToDirectory"] != "" {
		err = fault.New(fault.ForeignProvider, "it has renderYamlToDirectory, and belay only deploys").
			WithHint("Deploy the stack with Pulumi. For belay to watch it, set external: true in the place of program.")
	}
	return cluster.AddressIn(settings), err
}
