package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/belay/belay/internal/base/seal"
)

// CloudID is what tells a resource of another provider than Kubernetes from the others.
type CloudID struct {
	Type, ID string
	// ARN is empty unless the outputs have one. AWS gives the same ID to resources in different regions and buckets.
	ARN string
}

// noID is what the provider random gives as that of a secret value.
const noID = "none"

// IsID reports whether an entry's ID tells its resource from any other.
func IsID(id string) bool { return id != "" && id != noID }

// MayBe reports whether two entries may stand for one resource, so that to delete either would take the other's too.
func (c CloudID) MayBe(other CloudID) bool {
	switch {
	case !IsID(c.ID):
		return false
	case c.ARN != "" && other.ARN != "" && c.ARN != other.ARN:
		return false
	default:
		return c.Type == other.Type && c.ID == other.ID
	}
}

// IsDoneBy reports whether a pending create in another cloud can have made nothing but an entry's resource. That is so if the
// resource has for its ID an input that both have, such as a name.
func (op Operation) IsDoneBy(e Entry) bool {
	isOfSameResource := e.Type == op.Resource.Type && e.URN == op.Resource.URN
	if !e.IsInCloud() || !isOfSameResource {
		return false
	}

	var pending, made map[string]any
	if errors.Join(json.Unmarshal(op.Resource.StoredInputs(), &pending), json.Unmarshal(e.StoredInputs(), &made)) != nil {
		return false
	}
	for name, value := range pending {
		if value == e.ID && made[name] == e.ID {
			return true
		}
	}
	return false
}

// SecretsAmong returns the names of the stored inputs that have a secret in them.
func SecretsAmong(inputs json.RawMessage) (names []string) {
	var byName fields
	_ = json.Unmarshal(inputs, &byName) // An entry may have none.
	for name, value := range byName {
		if bytes.Contains(value, []byte(secretSignature)) {
			names = append(names, name)
		}
	}
	return names
}

// StoredInputs returns them with their secrets encrypted.
func (e Entry) StoredInputs() json.RawMessage {
	var entry struct{ Inputs json.RawMessage }
	_ = json.Unmarshal(e.raw, &entry) // It has parsed before.
	return entry.Inputs
}

// WithStoredInputs takes what StoredInputs has given.
func (e Entry) WithStoredInputs(inputs json.RawMessage) Entry {
	return e.edit(func(f fields) {
		if f["inputs"] = inputs; len(inputs) == 0 {
			delete(f, "inputs")
		}
	})
}

// HasOutputsOf reports whether two entries say the same of their resources.
func (e Entry) HasOutputsOf(ctx context.Context, other Entry, key *seal.Key) (bool, error) {
	own, ownErr := e.reveal(ctx, key, "outputs")
	others, otherErr := other.reveal(ctx, key, "outputs")
	return sameProperties(own.properties, others.properties), errors.Join(ownErr, otherErr)
}

// IsCloudProvider reports whether e is that of another provider than Kubernetes.
func (e Entry) IsCloudProvider() bool {
	return e.IsProvider() && e.Type != ProviderType
}

// WithSettings returns a provider's entry with some of its settings changed, and those that are nil taken out. Their secrets are
// encrypted. What says which plugin to start stays as it is.
func (e Entry) WithSettings(settings map[string]any) Entry {
	return e.edit(func(f fields) {
		for _, part := range []string{"inputs", "outputs"} {
			values := fields{}
			_ = json.Unmarshal(f[part], &values) // A provider with no settings has neither.
			for name, value := range settings {
				switch {
				case namesPlugin(name):
				case value == nil:
					delete(values, name)
				default:
					values[name] = mustJSON(value)
				}
			}
			f[part] = mustJSON(values)
		}
	})
}

func namesPlugin(setting string) bool {
	return slices.Contains([]string{"version", "pluginDownloadURL", "__internal"}, setting)
}
