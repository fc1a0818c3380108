package checkpoint

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
)

// Pulumi's types and markers.
const (
	// ProviderTypes starts the type of each provider.
	ProviderTypes = "pulumi:providers:"
	ProviderType  = "pulumi:providers:kubernetes"
	ReleaseType   = "kubernetes:helm.sh/v3:Release"
	ChartV3Type   = "kubernetes:helm.sh/v3:Chart"
	ChartV4Type   = "kubernetes:helm.sh/v4:Chart"
	stackType     = "pulumi:pulumi:Stack"
	// recordType is that of the entry which stands for a workload's Helm release. No provider knows it.
	recordType = "belay:helm:Record"

	signatureKey    = "4dabf18193072939515e22adb298388d"
	secretSignature = "1b47061264138c4ac30d75fd1eb44270"
)

// Entry is one resource in the state.
type Entry struct {
	header
	ResourceType ResourceType
	// Ref is the identity of the object. For a resource of another provider, the group is package:module and the
	// name is the program's.
	Ref object.Ref
	// Version is the API version of the object.
	Version string
	// UID and ResourceVersion are empty if the state does not hold them in clear.
	UID, ResourceVersion string
	SelfDeleting         bool
	// Backend is the ID with which the object was marked, if the state holds that in clear.
	Backend string
	// Marking is set on a release that is deployed with a stack's mark in its description.
	Marking bool
	// Bare is set if the entry has nothing of its object but the identity.
	Bare bool
	// Release is the one whose entry is this one's parent.
	Release object.Ref
	// Manager is the field manager under which the provider applies the object.
	Manager string
	// Relayed is set on a Kubernetes provider that leads to the stack's cluster through belay, and nowhere without it.
	Relayed bool
	// CloudID is set for a resource of another provider.
	CloudID CloudID

	raw json.RawMessage
}

type header struct {
	URN            string   `json:"urn"`
	Custom         bool     `json:"custom"`
	Delete         bool     `json:"delete"`
	External       bool     `json:"external"`
	Protect        bool     `json:"protect"`
	RetainOnDelete bool     `json:"retainOnDelete"`
	ID             string   `json:"id"`
	Type           string   `json:"type"`
	Parent         string   `json:"parent"`
	Provider       string   `json:"provider"`
	Dependencies   []string `json:"dependencies"`
	IgnoreChanges  []string `json:"ignoreChanges"`
	InitErrors     []string `json:"initErrors"`
	Modified       string   `json:"modified"`

	// PendingReplacement is set if the engine has deleted the object, and has not heard that its replacement was made.
	PendingReplacement bool `json:"pendingReplacement"`

	DeletedWith             string   `json:"deletedWith"`
	AdditionalSecretOutputs []string `json:"additionalSecretOutputs"`

	// Hooks names the program's functions that the engine is to call, by the occasion.
	Hooks map[string][]string `json:"resourceHooks"`
	// Aliases holds the URNs that the resource has had. Only the engine's journal has any.
	Aliases []string `json:"aliases"`
	// ViewOf is set if the entry only shows what the provider of that resource manages by itself.
	ViewOf string `json:"viewOf"`

	ReplaceWith         []string `json:"replaceWith"`
	Taint               bool     `json:"taint"`
	RefreshBeforeUpdate bool     `json:"refreshBeforeUpdate"`
	ExtensionRef        string   `json:"extensionRef"`
	SnippetID           string   `json:"snippetID"`
}

// UnmarshalJSON keeps the entry's text, and reads what belay needs from it.
func (e *Entry) UnmarshalJSON(data []byte) error {
	var parsed struct {
		header
		Inputs struct {
			Description json.RawMessage `json:"description"`
			Context     any             `json:"context"`
			Cluster     any             `json:"clusterIdentifier"`
			APIVersion  any             `json:"apiVersion"`
			Kind        any             `json:"kind"`
		} `json:"inputs"`
		Outputs struct {
			ARN        string `json:"arn"`
			APIVersion string `json:"apiVersion"`
			Manager    string `json:"__fieldManager"`
			Metadata   struct {
				Namespace       string `json:"namespace"`
				UID             string `json:"uid"`
				ResourceVersion string `json:"resourceVersion"`
				Annotations     struct {
					Backend string `json:"belay/backend"`
				} `json:"annotations"`
			} `json:"metadata"`
			Spec struct {
				TTL *float64 `json:"ttlSecondsAfterFinished"`
			} `json:"spec"`
		} `json:"outputs"`
	}
	// Other providers' outputs have other shapes, which is no fault.
	if err := json.Unmarshal(data, &parsed); err != nil {
		if err := json.Unmarshal(data, &parsed.header); err != nil {
			return err
		}
	}
	*e = Entry{header: parsed.header, raw: slices.Clone(data)}
	e.ResourceType = TypeOf(e.Type, map[string]any{"apiVersion": parsed.Inputs.APIVersion, "kind": parsed.Inputs.Kind})
	e.Ref, e.Version = e.ResourceType.Identify(e.URN, e.ID)
	hasPinnedSettings := parsed.Inputs.Context == Pinned && parsed.Inputs.Cluster == Pinned
	e.Relayed = e.Type == ProviderType && hasPinnedSettings
	if e.IsRecord() {
		e.Ref = releaseAt(e.URN)
		e.Version = "v3"
		return nil
	}
	if e.IsResource() && !e.IsKubernetes() {
		e.CloudID = CloudID{Type: e.Type, ID: e.ID, ARN: parsed.Outputs.ARN}
	}
	if e.IsKubernetes() {
		e.Ref.Namespace = cmp.Or(e.Ref.Namespace, parsed.Outputs.Metadata.Namespace) // A program may read an object by its bare name.
		e.Bare = strings.HasPrefix(qualifiedType(e.URN), recordType+"$")
		e.Release = releaseAt(e.Parent)
		e.UID = parsed.Outputs.Metadata.UID
		e.Backend = parsed.Outputs.Metadata.Annotations.Backend
		e.Manager = parsed.Outputs.Manager
		e.ResourceVersion = parsed.Outputs.Metadata.ResourceVersion
		e.SelfDeleting = e.Ref.Is("batch", "Job") && parsed.Outputs.Spec.TTL != nil
		e.Marking = e.Ref.IsRelease() && object.MarkIn(strings.Trim(string(parsed.Inputs.Description), `"`)).Manager != ""
		if v := parsed.Outputs.APIVersion; v != "" {
			e.Version = v[strings.LastIndex(v, "/")+1:]
		}
	}
	return nil
}

// MarshalJSON returns the entry as it was read.
func (e Entry) MarshalJSON() ([]byte, error) { return e.raw, nil }

// NameOf returns the name that the program gave a resource.
func NameOf(urn string) string {
	parts := strings.SplitN(urn, "::", 4)
	return parts[len(parts)-1]
}

// IsProvider reports whether e is that of one.
func (e Entry) IsProvider() bool { return strings.HasPrefix(e.Type, ProviderTypes) }

// IsPatch reports whether e owns some fields of an object, not the object.
func (e Entry) IsPatch() bool { return e.ResourceType.IsPatch() }

// HasDeleteHooks reports whether the engine needs the program running to delete e.
func (e Entry) HasDeleteHooks() bool {
	return len(e.Hooks["BeforeDelete"])+len(e.Hooks["AfterDelete"]) > 0
}

// Key tells e from every other entry. A URN does not: an entry that waits to be deleted shares it with its successor.
func (e Entry) Key() string { return KeyOf(e.URN, e.ID) }

// KeyOf is the Key of the entry with the given URN and ID.
func KeyOf(urn, id string) string { return urn + "\x00" + id }

// URNOf returns the URN in a Key.
func URNOf(key string) string {
	urn, _, _ := strings.Cut(key, "\x00")
	return urn
}

// IsResource reports whether e stands for something real: it is not a provider, a program's component or the stack.
func (e Entry) IsResource() bool {
	if e.IsRecord() {
		return true
	}
	return e.Custom && !strings.HasPrefix(e.Type, "pulumi:")
}

// IsKubernetes reports whether e is a Kubernetes object or a Helm release.
func (e Entry) IsKubernetes() bool {
	if e.IsRecord() {
		return true
	}
	return e.Custom && e.ResourceType.IsKubernetes()
}

// IsInCloud reports whether the stack has made e with another provider than Kubernetes.
func (e Entry) IsInCloud() bool { return e.IsResource() && !e.IsKubernetes() && !e.External }

// Claims reports whether the stack has written e's object as a whole, and not only read or patched it.
func (e Entry) Claims() bool { return e.URN != "" && !e.External && !e.IsPatch() }

// IsLivePatch reports whether e is a Patch that is not waiting to be taken back.
func (e Entry) IsLivePatch() bool { return e.IsPatch() && !e.Delete }

// IsPlain reports whether e is no more than an object as it was at one version: all of it the stack's, and settled.
func (e Entry) IsPlain() bool {
	isObject := e.ResourceVersion != "" && !e.Ref.IsRelease()
	isSettled := !e.Delete && len(e.InitErrors) == 0
	return e.Claims() && isObject && isSettled
}

// Borrowed reports whether removing e leaves its object in place.
func (e Entry) Borrowed() bool { return e.External || e.RetainOnDelete || e.IsPatch() }

// ProviderURN returns the URN of e's provider.
func (e Entry) ProviderURN() string { return ProviderIn(e.Provider) }

// IsDefaultProvider goes by a provider's name, as the engine does.
func IsDefaultProvider(name string) bool {
	return name == "default" || strings.HasPrefix(name, "default_")
}

// IsInChart reports whether a URN is that of an object of a program's Chart, v3 or v4.
func IsInChart(urn string) bool {
	return strings.Contains(urn, ChartV3Type+"$") || strings.Contains(urn, ChartV4Type+"$")
}

// ProviderIn returns the URN in a reference to a provider, which ends with that one's ID.
func ProviderIn(reference string) string {
	return reference[:max(strings.LastIndex(reference, "::"), 0)]
}

// Heeding returns e without one of each of the given paths in its ignoreChanges.
func (e Entry) Heeding(paths []string) Entry {
	if len(paths) == 0 {
		return e
	}
	return e.edit(func(f fields) {
		var ignored []string
		_ = json.Unmarshal(f["ignoreChanges"], &ignored) // Without the field there are none.
		for _, path := range paths {
			if i := slices.Index(ignored, path); i >= 0 {
				ignored = slices.Delete(ignored, i, i+1)
			}
		}
		f["ignoreChanges"] = mustJSON(ignored)
		if len(ignored) == 0 {
			delete(f, "ignoreChanges")
		}
	})
}
