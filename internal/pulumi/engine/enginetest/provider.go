package enginetest

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/belay/belay/internal/model/checkpoint"
)

// The provider's keys among the outputs, and its annotations.
const (
	inputsKey  = "__inputs"
	managerKey = "__fieldManager"

	autoNamedKey   = "pulumi.com/autonamed"
	patchForceKey  = "pulumi.com/patchForce"
	managedByKey   = "pulumi.com/patchFieldManager"
	propagationKey = "pulumi.com/deletionPropagationPolicy"
	skipAwaitKey   = "pulumi.com/skipAwait"
	timeoutKey     = "pulumi.com/timeoutSeconds"
)

// provider does what pulumi-kubernetes does, with server-side apply and with belay's settings.
type provider struct {
	api            *api
	preview, force bool
	// interrupt ends its waits.
	interrupt <-chan struct{}
}

// check returns the inputs with a name and a namespace. A generated name is kept from old, if that is set.
func (p *provider) check(ctx context.Context, wanted, old *record, namespace string) resource.PropertyMap {
	object := inClear(wanted.inputs)
	foldStringData(object)

	if valueAt(object, "metadata", "name").IsNull() {
		name := fmt.Sprintf("%s-%08x", wanted.URN.Name(), rand.Uint32())
		if old != nil && isAutoNamed(old.inputs) {
			name = textAt(old.inputs, "metadata", "name")
		}
		setText(object, name, "metadata", "name")
		setText(object, "true", "metadata", "annotations", autoNamedKey)
	}
	if valueAt(object, "metadata", "namespace").IsNull() && p.api.isNamespaced(ctx, object) {
		setText(object, namespace, "metadata", "namespace")
	}
	return markedLike(object, wanted.inputs)
}

func foldStringData(object resource.PropertyMap) {
	texts := object["stringData"]
	if textAt(object, "kind") != "Secret" || !texts.IsObject() || object.ContainsUnknowns() {
		return
	}
	for key, text := range texts.ObjectValue() {
		setText(object, base64.StdEncoding.EncodeToString([]byte(text.StringValue())), "data", string(key))
	}
	delete(object, "stringData")
}

// create returns a record, with or without an error, if the object was made.
func (p *provider) create(ctx context.Context, next *record) (*record, error) {
	object := inClear(next.inputs)
	unchecked := next.with(func(r *record) { r.outputs = r.inputs })
	if p.preview && object.ContainsUnknowns() {
		return unchecked, nil
	}

	var live *unstructured.Unstructured
	manager := cmp.Or(annotation(object, managedByKey), fmt.Sprintf("pulumi-kubernetes-%08x", rand.Uint32()))
	mayCome := func(err error) bool { return !p.preview && isMissing(err) } // A namespace or a kind may be on its way.
	err := retry.OnError(wait.Backoff{Duration: time.Second, Factor: 2, Steps: 5}, mayCome, func() (err error) {
		live, err = p.api.apply(ctx, object, p.optionsFor(object, manager))
		return err
	})

	switch {
	case err != nil && p.preview && cannotBePreviewed(err):
		return unchecked, nil
	case err != nil:
		return nil, fmt.Errorf("it was not successfully created by the Kubernetes API server: %w", err)
	case p.preview:
		return recorded(next, live, manager, nil), nil
	}

	live, err = p.awaitReady(ctx, object, live)
	made := recorded(next, live, manager, err)
	made.ID = idOf(object)
	return made, err
}

func isMissing(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// cannotBePreviewed is true of a create that waits for its namespace or kind, or for the object that it replaces to go.
func cannotBePreviewed(err error) bool {
	isTaken := apierrors.IsInvalid(err) && strings.Contains(err.Error(), validation.FieldImmutableErrorMsg)
	return isTaken || isMissing(err) || apierrors.IsForbidden(err)
}

func (p *provider) optionsFor(object resource.PropertyMap, manager string) metav1.PatchOptions {
	options := metav1.PatchOptions{FieldManager: manager, Force: new(p.force || annotation(object, patchForceKey) == "true")}
	if p.preview {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}

// update returns a record, with or without an error, if the object could be read afterwards.
func (p *provider) update(ctx context.Context, old, next *record) (*record, error) {
	object := inClear(next.inputs)
	if p.preview && object.ContainsUnknowns() {
		return next.with(func(r *record) { r.outputs = r.inputs }), nil
	}

	manager := cmp.Or(annotation(object, managedByKey), textAt(old.outputs, managerKey))
	live, err := p.applyOver(ctx, object, next.IgnoreChanges, manager)
	if err == nil && !p.preview {
		live, err = p.awaitReady(ctx, object, live)
	}
	if err == nil {
		return recorded(next, live, manager, nil), nil
	}

	live, readErr := p.api.get(ctx, object)
	if readErr != nil {
		return nil, errors.Join(err, fmt.Errorf("unable to get cluster state: %w", readErr))
	}
	return recorded(next, live, manager, err), err
}

// applyOver edits the object, so that each ignored field stays as it is live.
func (p *provider) applyOver(
	ctx context.Context, object resource.PropertyMap, ignored []string, manager string,
) (*unstructured.Unstructured, error) {
	live, err := p.api.get(ctx, object)
	if err == nil && !p.preview {
		live, err = p.api.takeFromKubectl(ctx, object, live, manager)
	}
	if err != nil {
		return nil, err
	}

	for _, field := range ignored {
		leaveAsLive(object, live, strings.Split(field, "."), manager)
	}
	return p.api.apply(ctx, object, p.optionsFor(object, manager))
}

// read returns nil for an object that is gone. Like the provider, it takes any 404 for that.
func (p *provider) read(ctx context.Context, old *record) (*record, error) {
	object := inClear(old.inputs)
	live, err := p.api.get(ctx, object)
	if isMissing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	next := old.with(func(r *record) {
		r.inputs = markedLike(prunedTo(resource.NewPropertyMapFromMap(live.Object), object), old.inputs)
	})
	_, unready := readiness(object, live)
	return recorded(next, live, textAt(old.outputs, managerKey), unready), nil
}

// delete does nothing for a resource that has no object of its own to take along.
func (p *provider) delete(ctx context.Context, old *record) error {
	if p.preview || !old.isObject() {
		return nil
	}
	if old.RetainOnDelete || old.PendingReplacement {
		return nil
	}
	if old.Type == checkpoint.ReleaseType {
		return unsupported("the delete of a Helm release")
	}

	object := inClear(old.inputs)
	propagation := metav1.DeletePropagationForeground
	if strings.EqualFold(annotation(object, propagationKey), "background") {
		propagation = metav1.DeletePropagationBackground
	}

	err := p.api.delete(ctx, object, propagation)
	if isMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return p.awaitGone(ctx, object)
}

// recorded returns a resource with the outputs for a live object. unready, if set, says why that is not ready.
func recorded(r *record, live *unstructured.Unstructured, manager string, unready error) *record {
	outputs := markedLike(resource.NewPropertyMapFromMap(live.Object), r.inputs)
	outputs[inputsKey] = resource.NewProperty(r.inputs)
	outputs[managerKey] = resource.NewProperty(manager)
	for _, name := range r.AdditionalSecretOutputs {
		if outputs.HasValue(name) && !outputs[name].IsSecret() {
			outputs[name] = resource.MakeSecret(outputs[name])
		}
	}

	return r.with(func(r *record) {
		r.outputs = outputs
		r.InitErrors = nil
		if unready != nil {
			r.InitErrors = []string{unready.Error()}
		}
	})
}
