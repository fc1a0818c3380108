package clustertest

import (
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/belay/belay/internal/model/object"
)

// kind is a kind that the cluster serves.
type kind struct {
	schema.GroupKind
	resource   string
	shortNames []string
	// versions has the preferred one first.
	versions   []string
	namespaced bool
	// hasStatus is set if the status is a subresource, which a write of the object itself leaves alone.
	hasStatus     bool
	hasGeneration bool
	custom        bool
}

type trait int

const (
	namespaced trait = 1 << iota
	withStatus
	withGeneration

	clusterWide trait = 0
	workload          = namespaced | withStatus | withGeneration
)

func builtInKinds() map[schema.GroupKind]kind {
	kinds := map[schema.GroupKind]kind{}
	add := func(group, version, name string, traits trait, shortNames ...string) {
		gvk := schema.GroupVersionKind{Group: group, Version: version, Kind: name}
		plural, _ := meta.UnsafeGuessKindToResource(gvk)
		kinds[gvk.GroupKind()] = kind{
			GroupKind: gvk.GroupKind(), resource: plural.Resource, shortNames: shortNames, versions: []string{version},
			namespaced: traits&namespaced != 0, hasStatus: traits&withStatus != 0, hasGeneration: traits&withGeneration != 0,
		}
	}

	add("", "v1", "ConfigMap", namespaced, "cm")
	add("", "v1", "Endpoints", namespaced, "ep")
	add("", "v1", "Event", namespaced, "ev")
	add("", "v1", "LimitRange", namespaced, "limits")
	add("", "v1", "Namespace", withStatus, "ns")
	add("", "v1", "Node", withStatus, "no")
	add("", "v1", "PersistentVolume", withStatus, "pv")
	add("", "v1", "PersistentVolumeClaim", namespaced|withStatus, "pvc")
	add("", "v1", "Pod", workload, "po")
	add("", "v1", "ResourceQuota", namespaced|withStatus, "quota")
	add("", "v1", "Secret", namespaced)
	add("", "v1", "Service", namespaced|withStatus, "svc")
	add("", "v1", "ServiceAccount", namespaced, "sa")
	add("admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration", withGeneration)
	add("admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration", withGeneration)
	add("apiextensions.k8s.io", "v1", "CustomResourceDefinition", withStatus|withGeneration, "crd", "crds")
	add("apps", "v1", "DaemonSet", workload, "ds")
	add("apps", "v1", "Deployment", workload, "deploy")
	add("apps", "v1", "ReplicaSet", workload, "rs")
	add("apps", "v1", "StatefulSet", workload, "sts")
	add("autoscaling", "v2", "HorizontalPodAutoscaler", namespaced|withStatus, "hpa")
	add("batch", "v1", "CronJob", workload, "cj")
	add("batch", "v1", "Job", workload)
	add("coordination.k8s.io", "v1", "Lease", namespaced)
	add("networking.k8s.io", "v1", "Ingress", workload, "ing")
	add("networking.k8s.io", "v1", "IngressClass", withGeneration)
	add("networking.k8s.io", "v1", "NetworkPolicy", namespaced|withGeneration, "netpol")
	add("policy", "v1", "PodDisruptionBudget", workload, "pdb")
	add("rbac.authorization.k8s.io", "v1", "ClusterRole", clusterWide)
	add("rbac.authorization.k8s.io", "v1", "ClusterRoleBinding", clusterWide)
	add("rbac.authorization.k8s.io", "v1", "Role", namespaced)
	add("rbac.authorization.k8s.io", "v1", "RoleBinding", namespaced)
	add("scheduling.k8s.io", "v1", "PriorityClass", withGeneration, "pc")
	add("storage.k8s.io", "v1", "StorageClass", clusterWide, "sc")
	return kinds
}

// definedBy returns the kind that a CustomResourceDefinition brings.
func definedBy(crd *apiextensionsv1.CustomResourceDefinition) kind {
	defined := kind{
		GroupKind: schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind},
		resource:  crd.Spec.Names.Plural, shortNames: crd.Spec.Names.ShortNames,
		namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped, hasGeneration: true, custom: true,
	}
	for _, v := range crd.Spec.Versions {
		if v.Served {
			defined.versions = append(defined.versions, v.Name)
		}
		if v.Subresources != nil && v.Subresources.Status != nil {
			defined.hasStatus = true
		}
	}
	slices.SortFunc(defined.versions, newestFirst)
	return defined
}

func newestFirst(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) }

func (k kind) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: k.Group, Resource: k.resource}
}

// newTyped returns the zero value of the kind's Go type, or nil for a custom kind.
func (k kind) newTyped() runtime.Object {
	if k.custom {
		return nil
	}
	if k.Group == apiextensionsv1.GroupName {
		return &apiextensionsv1.CustomResourceDefinition{}
	}
	return must(scheme.Scheme.New(k.WithVersion(k.versions[0])))
}

// typedOf returns a stored object as its Go type, or nil if its kind is custom.
func (k kind) typedOf(o *object.Object) runtime.Object {
	typed := k.newTyped()
	if typed == nil {
		return nil
	}
	return must(typed, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed))
}

func untyped(typed any) *object.Object {
	return &object.Object{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(typed))}
}

// must is for what only a bug in this package can make fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Sprint("clustertest: ", err))
	}
	return value
}
