package target

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

func settingsOf(ctx context.Context, provider checkpoint.Entry, key *seal.Key) (map[string]string, error) {
	inputs, _, err := provider.Inputs(ctx, key)
	settings := map[string]string{}
	for name, value := range inputs.Object {
		settings[name] = cluster.SettingText(value)
	}
	return settings, err
}

func (k kubeconfigs) recordedAddress(
	ctx context.Context, provider checkpoint.Entry, stack stored.Stack,
) (cluster.Address, error) {
	settings, err := settingsOf(ctx, provider, stack.Key)
	if err == nil && settings["renderYamlToDirectory"] != "" {
		err = fault.New(fault.ForeignProvider, "it has renderYamlToDirectory, and belay only deploys").
			WithHint("Deploy the stack with Pulumi. For belay to watch it, set external: true in the place of program.")
	}
	return cluster.AddressIn(settings).WithVariables(k.mappedBy(settings)), err
}

// explainUnmapped is for a provider whose objects were not found. The cause may be a variable that this run lacks.
func (k kubeconfigs) explainUnmapped(ctx context.Context, provider checkpoint.Entry, stack stored.Stack, failure error) error {
	settings, _ := settingsOf(ctx, provider, stack.Key) // They have been read before.
	for source, name := range mappingsIn(settings) {
		takesKubeconfig := name == "KUBECONFIG" && settings["kubeconfig"] == ""
		if takesKubeconfig && k.settings.Getenv(source) == "" {
			return fault.New(fault.Of(failure).Reason, "it takes its kubeconfig from %s, which is not set: %w", source, failure).
				WithHint("Set %s, then run %s.", source, fault.Retry())
		}
	}
	return failure
}

// mappingsIn returns the variable that each of those in a provider's option envVarMappings stands in for.
func mappingsIn(settings map[string]string) map[string]string {
	var options struct{ EnvVarMappings map[string]string }
	_ = json.Unmarshal([]byte(settings["__internal"]), &options) // Most providers have none.
	return options.EnvVarMappings
}

// mappedBy returns the variables to which a provider's option envVarMappings gives other values here.
func (k kubeconfigs) mappedBy(settings map[string]string) map[string]string {
	mapped := map[string]string{}
	for source, name := range mappingsIn(settings) {
		value := k.settings.Getenv(source)
		isOther := value != "" && value != k.settings.Getenv(name)
		if isOther && cluster.IsMappable(name) {
			mapped[name] = value
		}
	}
	return mapped
}
