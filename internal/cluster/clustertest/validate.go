package clustertest

import (
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/api/validation/path"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/belay/belay/internal/model/object"
)

// validate has all of the API server's rules for metadata, and a few of those for the rest.
func validate(k kind, o *object.Object) field.ErrorList {
	checkName := apivalidation.NameIsDNSSubdomain
	if k.Group == rbacv1.GroupName {
		checkName = path.ValidatePathSegmentName
	}
	causes := apivalidation.ValidateObjectMetaAccessor(o, k.namespaced, checkName, field.NewPath("metadata"))

	switch typed := k.typedOf(o).(type) {
	case *corev1.ConfigMap:
		return append(causes, validateKeys(typed.Data)...)
	case *corev1.Secret:
		return append(causes, validateKeys(typed.Data)...)
	case *appsv1.Deployment:
		return append(causes, validateWorkload(*typed.Spec.Replicas, typed.Spec.Selector, typed.Spec.Template)...)
	case *appsv1.StatefulSet:
		return append(causes, validateWorkload(*typed.Spec.Replicas, typed.Spec.Selector, typed.Spec.Template)...)
	case *appsv1.DaemonSet:
		return append(causes, validateWorkload(1, typed.Spec.Selector, typed.Spec.Template)...)
	case *batchv1.Job:
		return append(causes, validateWorkload(1, typed.Spec.Selector, typed.Spec.Template)...)
	default:
		return causes
	}
}

func validateKeys[V any](data map[string]V) field.ErrorList {
	var causes field.ErrorList
	for key := range data {
		for _, message := range validation.IsConfigMapKey(key) {
			causes = append(causes, field.Invalid(field.NewPath("data").Key(key), key, message))
		}
	}
	return causes
}

func validateWorkload(replicas int32, selector *metav1.LabelSelector, template corev1.PodTemplateSpec) field.ErrorList {
	causes := apivalidation.ValidateNonnegativeField(int64(replicas), pathOf("spec.replicas"))

	selects, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil || !selects.Matches(labels.Set(template.Labels)) {
		causes = append(causes,
			field.Invalid(pathOf("spec.template.metadata.labels"), template.Labels, "`selector` does not match template `labels`"))
	}

	containers := pathOf("spec.template.spec.containers")
	if len(template.Spec.Containers) == 0 {
		causes = append(causes, field.Required(containers, ""))
	}
	for i, container := range template.Spec.Containers {
		if container.Image == "" {
			causes = append(causes, field.Required(containers.Index(i).Child("image"), ""))
		}
	}
	return causes
}

// validateUpdate refuses changes of fields that cannot change, with the causes that the API server gives.
func validateUpdate(live, next *object.Object) field.ErrorList {
	u := update{live: live, next: next}
	u.fixed("metadata.uid")
	if object.Terminating(live) {
		u.causes = append(u.causes,
			apivalidation.ValidateNoNewFinalizers(next.GetFinalizers(), live.GetFinalizers(), pathOf("metadata.finalizers"))...)
	}

	switch live.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps", "DaemonSet.apps", "ReplicaSet.apps":
		u.fixed("spec.selector")
	case "Job.batch":
		u.fixed("spec.completions", "spec.selector", "spec.template")
	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		u.fixed("roleRef")
	case "ConfigMap":
		u.fixedIfImmutable()
	case "Secret":
		u.fixed("type")
		u.fixedIfImmutable()
	case "StatefulSet.apps":
		u.fixedSpec("updates to statefulset spec for fields other than 'replicas', 'template' and a few more are forbidden",
			"selector", "serviceName", "volumeClaimTemplates", "podManagementPolicy")
	case "PersistentVolumeClaim":
		u.fixedSpec("spec is immutable after creation except resources.requests for bound claims",
			"accessModes", "storageClassName", "volumeMode", "selector")
	case "Service":
		u.fixedAddress()
	}
	return u.causes
}

// update gathers what is wrong with a change of an object.
type update struct {
	live, next *object.Object
	causes     field.ErrorList
}

func (u *update) changes(dotted string) bool {
	return !reflect.DeepEqual(valueAt(u.live, dotted), valueAt(u.next, dotted))
}

func (u *update) fixed(fields ...string) {
	for _, dotted := range fields {
		if u.changes(dotted) {
			u.causes = append(u.causes, field.Invalid(pathOf(dotted), valueAt(u.next, dotted), apivalidation.FieldImmutableErrorMsg))
		}
	}
}

// fixedSpec is for the kinds of which the API server blames the spec as a whole.
func (u *update) fixedSpec(message string, fields ...string) {
	for _, name := range fields {
		if u.changes("spec." + name) {
			u.causes = append(u.causes, field.Forbidden(pathOf("spec"), message))
			return
		}
	}
}

func (u *update) fixedIfImmutable() {
	if u.live.Object["immutable"] != true {
		return
	}
	for _, name := range []string{"immutable", "data", "binaryData"} {
		if u.changes(name) {
			u.causes = append(u.causes, field.Forbidden(pathOf(name), "field is immutable when `immutable` is set"))
		}
	}
}

func (u *update) fixedAddress() {
	if valueAt(u.live, "spec.clusterIP") == nil || valueAt(u.next, "spec.clusterIP") == nil {
		return
	}
	if u.changes("spec.clusterIP") {
		u.causes = append(u.causes,
			field.Invalid(pathOf("spec.clusterIPs").Index(0), valueAt(u.next, "spec.clusterIPs"), "may not change once set"))
	}
}

func pathOf(dotted string) *field.Path { return field.NewPath(dotted) }

// valueAt returns nil for a field that is not there.
func valueAt(o *object.Object, dotted string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, strings.Split(dotted, ".")...)
	return value
}
