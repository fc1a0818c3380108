package cluster

import "encoding/json"

// Address is those settings of a Pulumi provider that choose a cluster. The zero value leaves that to the surroundings.
type Address struct {
	// Kubeconfig is the path of one, or its text.
	Kubeconfig, Context, Cluster string
	// Unknown is set in a preview, if a setting comes from a resource that is yet to be made or changed.
	Unknown bool
}

// AddressIn takes an address from a provider's settings.
func AddressIn(settings map[string]string) Address {
	return Address{Kubeconfig: settings["kubeconfig"], Context: settings["context"], Cluster: settings["cluster"]}
}

// SettingText returns a provider's setting as the plugin gets it: what is not text is JSON, as a kubeconfig that is a map.
func SettingText(value any) string {
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	encoded, _ := json.Marshal(value) // It has come from JSON.
	return string(encoded)
}
