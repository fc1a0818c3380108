package engine

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/base/environ"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
)

// surroundings tells the variables that a project's plugin has from those that belay has.
type surroundings struct {
	// given is the engine's environment, and getenv gives belay's, with what the stack's ESC environment adds.
	given  []string
	getenv func(string) string
}

// addressUnder returns a provider's address as its plugin means it.
func (s surroundings) addressUnder(plugin []string, address cluster.Address) cluster.Address {
	mapped := s.mappedIn(plugin)
	kubeconfig := environ.Get(plugin, "KUBECONFIG")
	// An SDK copies the variable into the setting. ESC gives that another file each time it is opened.
	isEnginesOwn := mapped["KUBECONFIG"] == "" && kubeconfig != s.getenv("KUBECONFIG")
	if isEnginesOwn && address.Kubeconfig == kubeconfig {
		address.Kubeconfig = ""
	}
	return address.WithVariables(mapped)
}

// mappedIn returns the variables that envVarMappings have set for a plugin. The engine shows that option only once the provider
// is in use. But such a variable has another value than belay knows, and that is the value of a second one.
func (s surroundings) mappedIn(plugin []string) map[string]string {
	uses := map[string]int{}
	for _, variable := range plugin {
		_, value, _ := strings.Cut(variable, "=")
		uses[value]++
	}

	mapped := map[string]string{}
	for _, variable := range plugin {
		name, value, _ := strings.Cut(variable, "=")
		switch {
		case value == "", uses[value] < 2:
		case value == s.getenv(name), value == environ.Get(s.given, name):
		case cluster.IsMappable(name):
			mapped[name] = value
		}
	}
	return mapped
}

// checkMappings refuses a Kubernetes provider whose option envVarMappings would lead past a guard.
func checkMappings(urn string, inputs map[string]any) error {
	mappings, _, _ := unstructured.NestedStringMap(inputs, "__internal", "envVarMappings") // The engine refuses any other shape.
	for _, variable := range slices.Sorted(maps.Values(mappings)) {
		if matchesAny([]string{"BELAY_*", "PULUMI_K8S_HELM_DRIVER"}, variable) {
			return fault.New(fault.ForeignProvider, "%s has envVarMappings that set %s, which belay does not follow",
				providerNamed(urn), variable).
				WithHint("Give it that as a setting, and take the mapping out. "+
					"If the stack has the provider already, deploy that once with Pulumi. Then run %s.", fault.Retry())
		}
	}
	return nil
}
