package contract

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/object/objecttest"
)

// The field managers of the checks.
const (
	us   = "us"
	them = "them"
)

// patience is how long a real controller may take on a busy machine.
const patience = 2 * time.Minute

// session is one check's view of the cluster. Its methods that return no error fail the test instead.
type session struct {
	*require.Assertions
	t         *testing.T
	ctx       context.Context
	config    *rest.Config
	typed     kubernetes.Interface
	dynamic   dynamic.Interface
	namespace string
}

func newSession(t *testing.T, config *rest.Config) *session {
	s := &session{Assertions: require.New(t), t: t, ctx: t.Context(), config: config, namespace: "contract-" + rand.String(8),
		typed: kubernetes.NewForConfigOrDie(config), dynamic: dynamic.NewForConfigOrDie(config)}
	s.create(object.Stub(object.NamespaceRef(s.namespace), "v1"))
	return s
}

// object makes one in the session's namespace, from the YAML of its other fields.
func (s *session) object(apiVersion, kind, name, fields string) *object.Object {
	o := objecttest.Parse(s.t, fields)
	o.SetAPIVersion(apiVersion)
	o.SetKind(kind)
	o.SetNamespace(s.namespace)
	o.SetName(name)
	return o
}

func (s *session) configMap(name, data string) *object.Object {
	return s.object("v1", "ConfigMap", name, "data: "+data)
}

// workload makes a Deployment, StatefulSet or DaemonSet, whose pods have the label app.
func (s *session) workload(kind, name, image string) *object.Object {
	return s.object("apps/v1", kind, name, fmt.Sprintf(`
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: main, image: %[2]q}]}`, name, image))
}

func (s *session) job(name, image string) *object.Object {
	return s.object("batch/v1", "Job", name, fmt.Sprintf(`
spec:
  backoffLimit: 0
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: %q}]}}`, image))
}

func (s *session) resource(o *object.Object) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	return s.dynamic.Resource(resource).Namespace(o.GetNamespace())
}

func (s *session) must(o *object.Object, err error) *object.Object {
	s.t.Helper()
	s.NoError(err)
	return o
}

func (s *session) tryCreate(o *object.Object, dryRun ...string) (*object.Object, error) {
	return s.resource(o).Create(s.ctx, o, metav1.CreateOptions{FieldManager: us, DryRun: dryRun})
}

func (s *session) create(o *object.Object) *object.Object {
	s.t.Helper()
	return s.must(s.tryCreate(o))
}

func (s *session) tryApply(o *object.Object, options metav1.ApplyOptions) (*object.Object, error) {
	return s.resource(o).Apply(s.ctx, o.GetName(), o, options)
}

func (s *session) apply(manager string, o *object.Object) *object.Object {
	s.t.Helper()
	return s.must(s.tryApply(o, by(manager)))
}

func (s *session) tryPatch(o *object.Object, patchType types.PatchType, patch string) (*object.Object, error) {
	return s.resource(o).Patch(s.ctx, o.GetName(), patchType, []byte(patch), metav1.PatchOptions{FieldManager: them})
}

func (s *session) merge(o *object.Object, patch string) *object.Object {
	s.t.Helper()
	return s.must(s.tryPatch(o, types.MergePatchType, patch))
}

// get returns nil for an object that does not exist.
func (s *session) get(o *object.Object) *object.Object {
	s.t.Helper()
	live, err := s.resource(o).Get(s.ctx, o.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return s.must(live, err)
}

func (s *session) delete(o *object.Object, policy metav1.DeletionPropagation) {
	s.t.Helper()
	s.NoError(s.resource(o).Delete(s.ctx, o.GetName(), metav1.DeleteOptions{PropagationPolicy: &policy}))
}

func (s *session) await(what string, holds func() bool) {
	s.t.Helper()
	s.NoError(wait.PollUntilContextTimeout(s.ctx, 50*time.Millisecond, patience, true,
		func(context.Context) (bool, error) { return holds(), nil }), "waiting until %s", what)
}

func (s *session) awaitGone(o *object.Object) {
	s.t.Helper()
	s.await(o.GetName()+" has gone", func() bool { return s.get(o) == nil })
}

// refusal checks the reason of an error, and returns its details.
func (s *session) refusal(err error, reason metav1.StatusReason) metav1.StatusDetails {
	s.t.Helper()
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	s.True(isStatus, "not a refusal: %v", err)
	s.Equal(reason, status.ErrStatus.Reason, "%v", err)
	if status.ErrStatus.Details == nil {
		return metav1.StatusDetails{}
	}
	return *status.ErrStatus.Details
}

func by(manager string) metav1.ApplyOptions { return metav1.ApplyOptions{FieldManager: manager} }

// errorOf drops the result of a call that is meant to fail.
func errorOf[T any](_ T, err error) error { return err }

// at returns the value at a path such as spec.replicas, or nil.
func at(o *object.Object, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(path, ".")...)
	return value
}

// with returns a copy that has a value at a path.
func with(o *object.Object, path string, value any) *object.Object {
	changed := o.DeepCopy()
	if err := unstructured.SetNestedField(changed.Object, value, strings.Split(path, ".")...); err != nil {
		panic(err)
	}
	return changed
}

// fieldsOf returns what a manager owns, as JSON.
func fieldsOf(o *object.Object, manager string) string {
	for _, entry := range o.GetManagedFields() {
		if entry.Manager == manager {
			return string(entry.FieldsV1.Raw)
		}
	}
	return ""
}
