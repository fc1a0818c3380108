package enginetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
)

// record is one resource, with its secrets marked and in clear. It does not change once a snapshot has it.
type record struct {
	// ResourceV3 holds all but the inputs and outputs.
	apitype.ResourceV3
	inputs, outputs resource.PropertyMap
}

func (r *record) isObject() bool { return r.Custom && strings.HasPrefix(string(r.Type), "kubernetes:") }

func (r *record) isRule() bool { return r.Type == RuleType }

// isResource reports whether a provider has anything for it.
func (r *record) isResource() bool { return r.isObject() || r.isRule() }

func (r *record) isProvider() bool {
	return r.Type == checkpoint.ProviderType || r.Type == CloudProviderType
}

// with returns an edited copy.
func (r *record) with(edit func(*record)) *record {
	edited := *r
	edit(&edited)
	return &edited
}

// needs returns the URNs that must come before r in a state.
func (r *record) needs() []resource.URN {
	return append([]resource.URN{r.Parent, resource.URN(checkpoint.ProviderIn(r.Provider))}, r.Dependencies...)
}

// codec turns entries into records and back.
type codec struct{ key *seal.Key }

func (c codec) decode(ctx context.Context, entry checkpoint.Entry) (*record, error) {
	r := &record{}
	raw, _ := entry.MarshalJSON() // It only returns what was read.
	if err := json.Unmarshal(raw, &r.ResourceV3); err != nil {
		return nil, err
	}

	var errs []error
	var decrypt func(any) (resource.PropertyValue, bool)
	decrypt = func(value any) (resource.PropertyValue, bool) {
		sealed, _ := value.(map[string]any)
		if sealed[sig.Key] != sig.Secret {
			return resource.PropertyValue{}, false
		}
		plain, err := c.open(ctx, sealed)
		errs = append(errs, err)
		return resource.MakeSecret(resource.NewPropertyValueRepl(plain, nil, decrypt)), true
	}
	r.inputs = resource.NewPropertyMapFromMapRepl(r.Inputs, nil, decrypt)
	r.outputs = resource.NewPropertyMapFromMapRepl(r.Outputs, nil, decrypt)
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("cannot decrypt %s: %w", r.URN, err)
	}
	return r, nil
}

func (c codec) open(ctx context.Context, sealed map[string]any) (value any, err error) {
	text, _ := sealed["plaintext"].(string)
	if ciphertext, isEncrypted := sealed["ciphertext"].(string); isEncrypted {
		if text, err = c.key.DecryptValue(ctx, ciphertext); err != nil {
			return nil, err
		}
	}
	err = json.Unmarshal([]byte(text), &value)
	return value, err
}

func (c codec) encode(ctx context.Context, r *record) (entry checkpoint.Entry, err error) {
	var errs []error
	encrypt := func(secret resource.PropertyValue) string {
		text, err := json.Marshal(revealed(secret).Mappable())
		ciphertext, sealErr := c.key.EncryptValue(ctx, string(text))
		errs = append(errs, err, sealErr)
		return ciphertext
	}

	stored := r.ResourceV3
	stored.Inputs = serialized(r.inputs, encrypt)
	stored.Outputs = serialized(r.outputs, encrypt)
	raw, err := json.Marshal(stored)
	if err := errors.Join(append(errs, err)...); err != nil {
		return entry, err
	}
	err = entry.UnmarshalJSON(raw)
	return entry, err
}

// serialized returns properties as checkpoints and events have them.
func serialized(properties resource.PropertyMap, encrypt func(resource.PropertyValue) string) map[string]any {
	return properties.MapRepl(nil, func(v resource.PropertyValue) (any, bool) {
		switch {
		case v.IsSecret():
			return map[string]any{sig.Key: sig.Secret, "ciphertext": encrypt(v)}, true
		case v.IsComputed():
			return plugin.UnknownStringValue, true
		default:
			return nil, false
		}
	})
}
