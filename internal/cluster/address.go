package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// Address is those settings of a Pulumi provider that choose a cluster. The zero value leaves that to the surroundings.
type Address struct {
	// Kubeconfig is the path of one, or its text.
	Kubeconfig, Context, Cluster string
	// variables holds those that the provider's option envVarMappings sets, each as NAME=VALUE and a NUL.
	variables string
	// Unknown is set in a preview, if a setting comes from a resource that is yet to be made or changed.
	Unknown bool
}

// AddressIn takes an address from a provider's settings.
func AddressIn(settings map[string]string) Address {
	return Address{Kubeconfig: settings["kubeconfig"], Context: settings["context"], Cluster: settings["cluster"]}
}

// WithVariables returns the address of a provider that has some variables of its own.
func (a Address) WithVariables(variables map[string]string) Address {
	var joined strings.Builder
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		joined.WriteString(name + "=" + variables[name] + "\x00")
	}
	a.variables = joined.String()
	return a
}

// Variables returns the provider's own, each as NAME=VALUE.
func (a Address) Variables() []string {
	return strings.FieldsFunc(a.variables, func(r rune) bool { return r == 0 })
}

// IsMappable reports whether a variable belongs in an address. Those that the engine sets by itself choose no cluster and no
// credentials.
func IsMappable(name string) bool { return name != "PWD" && !strings.HasPrefix(name, "PULUMI_") }

// SettingText returns a provider's setting as the plugin gets it: what is not text is JSON, as a kubeconfig that is a map.
func SettingText(value any) string {
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	encoded, _ := json.Marshal(value) // It has come from JSON.
	return string(encoded)
}
