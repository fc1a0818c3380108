package clustertest

import (
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/belay/belay/internal/model/object"
)

// write is one request that changes an object. Its verbs work out the new object and who owns its fields, and then
// leave the rest to insert or replace.
type write struct {
	state   *state
	kind    kind
	version string
	// ref has no name in a create.
	ref         object.Ref
	subresource string
	manager     string
	dryRun      bool
	force       bool
}

func (w write) gvk() schema.GroupVersionKind { return w.kind.WithVersion(w.version) }

// live returns a copy of the stored object, at the version of the request.
func (w write) live() (*object.Object, error) {
	stored := w.state.objects[w.ref]
	if stored == nil {
		return nil, apierrors.NewNotFound(w.kind.groupResource(), w.ref.Name)
	}
	return relabel(stored.DeepCopy(), w.gvk()), nil
}

func (w write) empty() *object.Object {
	return must(untypedScheme{w.kind}.New(w.gvk())).(*object.Object)
}

func (w write) conflict(format string, args ...any) error {
	return apierrors.NewConflict(w.kind.groupResource(), w.ref.Name, fmt.Errorf(format, args...))
}

func (w write) create(sent *object.Object) (*object.Object, error) {
	if sent.GetName() == "" && sent.GetGenerateName() != "" {
		sent.SetName(sent.GetGenerateName() + rand.String(5))
	}
	if sent.GetResourceVersion() != "" && !w.dryRun {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}

	w.ref.Name = sent.GetName()
	next, err := w.manage(w.empty(), sent)
	if err != nil {
		return nil, err
	}
	return w.insert(next)
}

func (w write) update(sent *object.Object) (*object.Object, error) {
	live, err := w.live()
	if err != nil {
		return nil, err
	}
	if uid := sent.GetUID(); uid != "" && uid != live.GetUID() {
		return nil, w.conflict("Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, live.GetUID())
	}

	next, err := w.manage(live, sent)
	if err != nil {
		return nil, err
	}
	return w.replace(live, next)
}

func (w write) edit(edit func(*object.Object)) error {
	edited, err := w.live()
	if err != nil {
		return err
	}
	edit(edited)

	// By way of JSON, so that the edit may use any Go type.
	encoded, err := edited.MarshalJSON()
	if err != nil {
		return err
	}
	sent := &object.Object{}
	if err := sent.UnmarshalJSON(encoded); err != nil {
		return err
	}
	_, err = w.update(sent)
	return err
}

func (w write) patch(patchType types.PatchType, patch []byte) (*object.Object, error) {
	live, err := w.live()
	if err != nil {
		return nil, err
	}
	encoded, err := w.patched(must(live.MarshalJSON()), patchType, patch)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	patched := &object.Object{}
	if err := utiljson.Unmarshal(encoded, &patched.Object); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	next, err := w.manage(live, patched)
	if err != nil {
		return nil, err
	}
	return w.replace(live, next)
}

func (w write) patched(live []byte, patchType types.PatchType, patch []byte) ([]byte, error) {
	switch {
	case patchType == types.MergePatchType:
		return jsonpatch.MergePatch(live, patch)
	case patchType == types.StrategicMergePatchType && !w.kind.custom:
		return strategicpatch.StrategicMergePatch(live, patch, w.kind.newTyped())
	case patchType == types.JSONPatchType:
		steps, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return steps.Apply(live)
	default:
		return nil, fmt.Errorf("%s takes no patch of the type %q", w.kind.Kind, patchType)
	}
}

func (w write) apply(sent *object.Object) (*object.Object, error) {
	live, err := w.live()
	isNew := err != nil
	if isNew {
		live = w.empty()
	}

	merged, err := w.fieldManager().Apply(live.DeepCopy(), sent, w.manager, w.force)
	if err != nil {
		return nil, err
	}
	next, err := w.normalize(merged.(*object.Object))
	if err != nil {
		return nil, err
	}

	if !isNew {
		return w.replace(live, next)
	}
	if uid := next.GetUID(); uid != "" {
		return nil, w.conflict("uid mismatch: the provided object specified UID %s, and no existing object was found", uid)
	}
	return w.insert(next)
}

// manage makes the writer the owner of what differs between two versions of an object, defaults included.
func (w write) manage(live, sent *object.Object) (*object.Object, error) {
	next, err := w.normalize(sent)
	if err != nil {
		return nil, err
	}
	managed, err := w.fieldManager().Update(live, next, w.manager)
	if err != nil {
		return nil, err
	}
	return managed.(*object.Object), nil
}

// normalize takes an object through its Go type, which drops what that does not know, and adds the defaults.
func (w write) normalize(sent *object.Object) (*object.Object, error) {
	if sent.GetName() != w.ref.Name {
		return nil, apierrors.NewBadRequest(
			fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", sent.GetName(), w.ref.Name))
	}

	if typed := w.kind.newTyped(); typed != nil {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(sent.Object, typed); err != nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the object cannot be handled as a %s: %v", w.kind.Kind, err))
		}
		setDefaults(typed)
		sent = untyped(typed)
	}
	sent.SetGroupVersionKind(w.gvk())
	sent.SetNamespace(w.ref.Namespace)
	return sent, nil
}
