package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
)

// Name is a stack's full name.
type Name struct {
	Project string `json:"project"`
	Stack   string `json:"stack"`
}

// URN is that of a resource directly under the stack.
func (n Name) URN(token, name string) string {
	return fmt.Sprintf("urn:pulumi:%s::%s::%s::%s", n.Stack, n.Project, token, name)
}

func (n Name) root() string { return n.URN(stackType, n.Project+"-"+n.Stack) }

// properties are the inputs or outputs of a resource, whose shape only its provider knows.
type properties = map[string]any

type resource struct {
	URN      string     `json:"urn"`
	Custom   bool       `json:"custom"`
	ID       string     `json:"id,omitempty"`
	Type     string     `json:"type"`
	Inputs   properties `json:"inputs,omitempty"`
	Outputs  properties `json:"outputs,omitempty"`
	Parent   string     `json:"parent,omitempty"`
	Provider string     `json:"provider,omitempty"`
}

// New returns the state of a stack that holds nothing.
func New(n Name, provider seal.Provider) *State {
	stack := mustJSON("organization/" + n.Project + "/" + n.Stack)
	return &State{version: 3, Secrets: provider, checkpoint: fields{"stack": stack}}
}

// Handle returns the least entry by which the provider can read, upgrade and delete what ref names.
func (n Name) Handle(ctx context.Context, key *seal.Key, ref object.Ref, version, uid string) (Entry, error) {
	r := n.resourceFor(ref, version)
	if !ref.IsRelease() {
		return entryOf(r.bare(ref, version, uid)), nil
	}

	// A refresh copies the release's values into the entry, and encrypts them only if the inputs have them secret.
	values, valuesErr := Encrypt(ctx, key, properties{})
	r.Inputs = properties{"name": ref.Name, "namespace": ref.Namespace, "values": values}
	// Inside a secret, another is written out in plain.
	inputs, inputsErr := Encrypt(ctx, key, properties{"name": ref.Name, "namespace": ref.Namespace,
		"values": properties{signatureKey: secretSignature, "plaintext": "{}"}})
	r.Outputs = properties{"name": ref.Name, "namespace": ref.Namespace, "skipAwait": true, "__inputs": inputs}
	return entryOf(r), errors.Join(valuesErr, inputsErr)
}

func (n Name) resourceFor(ref object.Ref, version string) resource {
	token := object.TypeToken(ref, version)
	return resource{URN: n.URN(token, ref.ID()), Custom: true, ID: ref.ID(), Type: token, Parent: n.root(),
		Provider: n.PinnedURN() + "::" + pinnedID}
}

func (r resource) bare(ref object.Ref, version, uid string) resource {
	r.Inputs = object.Bare(ref, version, "").Object
	r.Outputs = object.Bare(ref, version, uid).Object
	r.Outputs["__inputs"] = r.Inputs
	return r
}

// Encrypt returns a value as the state holds a secret.
func Encrypt(ctx context.Context, key *seal.Key, v any) (map[string]any, error) {
	ciphertext, err := key.EncryptForState(ctx, string(mustJSON(v)))
	return properties{signatureKey: secretSignature, "ciphertext": ciphertext}, err
}

// Hiding returns e so that the engine encrypts the given outputs.
func (e Entry) Hiding(outputs []string) Entry {
	return e.edit(func(f fields) { f["additionalSecretOutputs"] = mustJSON(outputs) })
}

// Creating is the create of a program's object that the engine has begun.
type Creating struct {
	URN, Type, Parent, Provider string
	// Inputs has its secrets encrypted.
	Inputs                  map[string]any
	Protect, RetainOnDelete bool
}

// Pending returns the operation as the engine would have recorded it.
func (c Creating) Pending() Operation {
	entry := entryOf(resource{URN: c.URN, Custom: true, Type: c.Type, Inputs: c.Inputs, Parent: c.Parent, Provider: c.Provider})
	var options Entry
	options.Protect = c.Protect
	options.RetainOnDelete = c.RetainOnDelete
	return Operation{Type: OpCreating, Resource: entry.Inheriting(options)}
}

// Created returns the entry of a pending create whose object turned out to exist. The next refresh fills it in.
func (op Operation) Created(id string) Entry {
	return op.Resource.edit(func(f fields) {
		f["id"] = mustJSON(id)
		f["outputs"] = f["inputs"]

		// The provider compares a program's inputs with these alone. With none, each field that cannot change would force a
		// replacement.
		if op.Resource.IsKubernetes() && op.Resource.Type != ReleaseType {
			set(f, f["inputs"], "outputs", "__inputs")
		}
	})
}

// InWaves returns s with the entries added so that the engine deletes each wave before the one before it.
// One marker between two waves keeps the number of references linear.
func (s *State) InWaves(n Name, waves [][]Entry) *State {
	var entries []Entry
	var marker []string
	for i, wave := range waves {
		urns := slices.Clone(marker)
		for _, e := range wave {
			entries = append(entries, e.After(marker))
			urns = append(urns, e.URN)
		}
		e := entryOf(resource{URN: n.URN("belay:index:Wave", fmt.Sprint(i)), Type: "belay:index:Wave", Parent: n.root()})
		entries = append(entries, e.After(urns))
		marker = []string{e.URN}
	}
	return s.With(entries...)
}

// After returns e with the given dependencies.
func (e Entry) After(urns []string) Entry {
	return e.edit(func(f fields) { f["dependencies"] = mustJSON(urns) })
}

// Portable returns e without what ties it to one run: its order among other entries, and paths on the build host.
func (e Entry) Portable() Entry {
	return e.edit(func(f fields) {
		for _, name := range []string{"dependencies", "propertyDependencies", "sourcePosition", "stackTrace", "initErrors"} {
			delete(f, name)
		}
	})
}
