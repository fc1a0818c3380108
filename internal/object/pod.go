package object

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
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
