package replay

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/redact"
)

// isCredential reports whether a setting of a provider says how to log in, which may have expired since.
func (r Resource) isCredential(name string, value any) bool {
	_, isSecret := checkpoint.InSecret(value)
	leadsToCluster := r.Type == checkpoint.ProviderType && slices.Contains([]string{"kubeconfig", "context", "cluster"}, name)
	return isSecret || leadsToCluster || redact.NamesSecret(name)
}

// LogsIn reports whether r is a provider that may have credentials.
func (r Resource) LogsIn() bool {
	if r.Type == checkpoint.ProviderType {
		return r.Inputs["kubeconfig"] != nil
	}
	return r.IsProvider() && r.Type != checkpoint.ProviderTypes+"pulumi"
}

func namesPlugin(setting string) bool {
	return slices.Contains([]string{"version", "pluginDownloadURL", "__internal"}, setting)
}

// WithCredentialsOf returns a provider with the credentials that it has today, and its other settings as they were.
func (r Resource) WithCredentialsOf(today Program) Resource {
	i := slices.IndexFunc(today.Resources, func(other Resource) bool {
		isOnlyDeclared := other.ID == "" && other.URN == r.URN
		hasSameID := other.Type == r.Type && other.ID == r.ID
		return hasSameID || isOnlyDeclared
	})
	if i < 0 && r.isDefaultProvider() {
		// Under one URN, another ID means that it was replaced, and so leads elsewhere. Another URN is only another version.
		i = slices.IndexFunc(today.Resources, func(other Resource) bool {
			isDefaultOfPackage := other.Type == r.Type && other.isDefaultProvider()
			return isDefaultOfPackage && other.URN != r.URN
		})
	}
	if i < 0 {
		return r
	}

	settings := today.Resources[i].Inputs
	r = r.withCredentials(settings)
	maps.DeleteFunc(r.Inputs, func(name string, value any) bool { return settings[name] == nil && r.isCredential(name, value) })
	return r
}

// WithConfigured returns a default provider with the credentials in a stack's configuration, whose secrets are marked.
func (r Resource) WithConfigured(config Properties) Resource {
	if !r.isDefaultProvider() {
		return r
	}
	settings := Properties{}
	for key, value := range config {
		if name, isItsOwn := strings.CutPrefix(key, strings.TrimPrefix(r.Type, checkpoint.ProviderTypes)+":"); isItsOwn {
			settings[name] = value
		}
	}
	return r.withCredentials(settings)
}

func (r Resource) withCredentials(settings Properties) Resource {
	inputs, links := Properties{}, maps.Clone(r.Links)
	maps.Copy(inputs, r.Inputs)
	for name, value := range settings {
		if r.isCredential(name, value) || r.isCredential(name, inputs[name]) {
			inputs[name] = value
			delete(links, name)
		}
	}
	r.Inputs = inputs
	r.Links = links
	return r
}

func (r Resource) isDefaultProvider() bool {
	return r.IsProvider() && checkpoint.IsDefaultProvider(checkpoint.NameOf(r.URN))
}

// ProvidersOf returns a state of the providers among some resources, with no more of their settings than names their plugins.
func ProvidersOf(resources []Resource) *checkpoint.State {
	var entries []checkpoint.Entry
	for _, r := range resources {
		if r.IsProvider() {
			settings := maps.Clone(r.Inputs)
			maps.DeleteFunc(settings, func(name string, _ any) bool { return !namesPlugin(name) })
			entries = append(entries, checkpoint.Provider(r.URN, r.Type, settings))
		}
	}
	return &checkpoint.State{Entries: entries}
}
