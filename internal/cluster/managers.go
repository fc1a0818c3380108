package cluster

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
)

// Managers edits who owns the fields of one object, and changes no value.
type Managers struct {
	client *Client
	seen   *object.Object
}

// ManagersOf returns those of this very object. They leave alone another that has taken its name.
func ManagersOf(client *Client, seen *object.Object) Managers {
	return Managers{client: client, seen: seen}
}

// TakeOver makes manager the only owner of the fields that are leaving, so that its next apply removes them.
func (m Managers) TakeOver(ctx context.Context, leaving []diff.Diff, manager string) error {
	return m.replace(ctx, func(live *object.Object) ([]metav1.ManagedFieldsEntry, error) {
		return diff.TakeOver(live, leaving, manager)
	})
}

// Release has manager give up fields, so that they stay when its next apply leaves them out.
func (m Managers) Release(ctx context.Context, fields []object.Path, manager string) error {
	return m.replace(ctx, func(live *object.Object) ([]metav1.ManagedFieldsEntry, error) {
		return diff.ReleaseFields(live, fields, manager)
	})
}

// Disown has manager give up all that it has written in any other way than by an apply.
func (m Managers) Disown(ctx context.Context, manager string) error {
	return m.replace(ctx, func(live *object.Object) ([]metav1.ManagedFieldsEntry, error) {
		return diff.WithoutPatches(live, manager), nil
	})
}

type jsonPatchStep struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// replace sets the managed fields to what edit makes of them, unless that is nil.
func (m Managers) replace(ctx context.Context, edit func(live *object.Object) ([]metav1.ManagedFieldsEntry, error)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := m.client.Get(ctx, object.RefOf(m.seen), m.seen.GroupVersionKind().Version)
		if err != nil || object.UID(live) != object.UID(m.seen) {
			return err
		}
		entries, err := edit(live)
		if err != nil || entries == nil {
			return err
		}

		// Replacing the version, unlike testing it, gives a conflict if the object has changed.
		patch, err := json.Marshal([]jsonPatchStep{
			{"replace", "/metadata/managedFields", entries},
			{"replace", "/metadata/resourceVersion", live.GetResourceVersion()},
		})
		if err == nil {
			_, err = m.client.resourceOf(live).Patch(ctx, live.GetName(), types.JSONPatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
}

// ManagersIn reads the JSON patch with which the provider begins an update. only is set if that does nothing but replace the
// managers. It often has no operation at all.
func ManagersIn(patch []byte) (managers []metav1.ManagedFieldsEntry, only bool) {
	var operations []struct {
		Op, Path string
		Value    json.RawMessage
	}
	if json.Unmarshal(patch, &operations) != nil {
		return nil, false
	}

	only = true
	for _, operation := range operations {
		if operation.Op == "replace" && operation.Path == "/metadata/managedFields" {
			_ = json.Unmarshal(operation.Value, &managers) // The server refuses any other shape.
		} else {
			only = false
		}
	}
	return managers, only
}
