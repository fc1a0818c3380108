package object

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// UsedBy returns the ConfigMaps and Secrets that a pod's containers can read, without their namespace, each once.
func UsedBy(pod *corev1.PodSpec) []Ref {
	used := usage{}
	for _, volume := range pod.Volumes {
		used.addVolume(volume)
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		used.addEnvironment(container)
	}
	return Sorted(used)
}

// NeededBy returns the objects in its namespace without which the pods of an object, which may be nil, do not work.
func NeededBy(o *Object) []Ref {
	if o == nil {
		return nil
	}
	pod := PodSpecOf(o)
	if pod == nil {
		return nil
	}

	needs := append(UsedBy(pod),
		Ref{Kind: "ServiceAccount", Name: pod.ServiceAccountName}, Ref{Kind: "Service", Name: String(o, "spec", "serviceName")})
	for _, secret := range pod.ImagePullSecrets {
		needs = append(needs, Ref{Kind: "Secret", Name: secret.Name})
	}
	for i := range needs {
		needs[i].Namespace = o.GetNamespace()
	}
	return slices.DeleteFunc(needs, func(ref Ref) bool { return ref.Name == "" })
}

// PodSpecOf returns the template of an object that replaces its pods when that changes, or nil.
func PodSpecOf(o *Object) *corev1.PodSpec {
	ref := RefOf(o)
	rolls := ref.Is("apps", "Deployment") || ref.Is("apps", "StatefulSet") || ref.Is("apps", "DaemonSet") ||
		ref.Is("argoproj.io", "Rollout")
	fields, _, _ := unstructured.NestedMap(o.Object, "spec", "template", "spec")

	var spec corev1.PodSpec
	if !rolls || fields == nil || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec) != nil {
		return nil // The server has its word on one that is not valid.
	}
	return &spec
}

type usage map[Ref]bool

func (u usage) add(kind, name string) { u[Ref{Kind: kind, Name: name}] = true }

func (u usage) addVolume(volume corev1.Volume) {
	switch {
	case volume.ConfigMap != nil:
		u.add("ConfigMap", volume.ConfigMap.Name)
	case volume.Secret != nil:
		u.add("Secret", volume.Secret.SecretName)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.ConfigMap != nil {
				u.add("ConfigMap", source.ConfigMap.Name)
			}
			if source.Secret != nil {
				u.add("Secret", source.Secret.Name)
			}
		}
	}
}

func (u usage) addEnvironment(container corev1.Container) {
	for _, source := range container.EnvFrom {
		if source.ConfigMapRef != nil {
			u.add("ConfigMap", source.ConfigMapRef.Name)
		}
		if source.SecretRef != nil {
			u.add("Secret", source.SecretRef.Name)
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.ConfigMapKeyRef != nil:
			u.add("ConfigMap", from.ConfigMapKeyRef.Name)
		case from.SecretKeyRef != nil:
			u.add("Secret", from.SecretKeyRef.Name)
		}
	}
}
