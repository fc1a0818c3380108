package clustertest

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// setDefaults has the commonest of the API server's defaults. Their own code is in k8s.io/kubernetes, which is no library.
func setDefaults(typed runtime.Object) {
	switch o := typed.(type) {
	case *corev1.Secret:
		defaultSecret(o)
	case *corev1.Service:
		defaultService(&o.Spec)
	case *corev1.PersistentVolumeClaim:
		setIfNil(&o.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	case *corev1.Pod:
		defaultPod(&o.Spec)
	case *appsv1.Deployment:
		defaultDeployment(&o.Spec)
	case *appsv1.StatefulSet:
		setIfNil(&o.Spec.Replicas, 1)
		setIfNil(&o.Spec.RevisionHistoryLimit, 10)
		setIfZero(&o.Spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
		setIfZero(&o.Spec.UpdateStrategy.Type, appsv1.RollingUpdateStatefulSetStrategyType)
		defaultPod(&o.Spec.Template.Spec)
	case *appsv1.DaemonSet:
		setIfNil(&o.Spec.RevisionHistoryLimit, 10)
		setIfZero(&o.Spec.UpdateStrategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
		defaultPod(&o.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		setIfNil(&o.Spec.Replicas, 1)
		defaultPod(&o.Spec.Template.Spec)
	case *batchv1.Job:
		defaultJob(&o.Spec)
	case *batchv1.CronJob:
		setIfZero(&o.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		setIfNil(&o.Spec.Suspend, false)
		defaultPod(&o.Spec.JobTemplate.Spec.Template.Spec)
	case *apiextensionsv1.CustomResourceDefinition:
		apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&o.Spec)
	}
}

func setIfZero[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

func setIfNil[T any](field **T, value T) { *field = cmp.Or(*field, ptr.To(value)) }

func defaultSecret(secret *corev1.Secret) {
	setIfZero(&secret.Type, corev1.SecretTypeOpaque)
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func defaultService(spec *corev1.ServiceSpec) {
	setIfZero(&spec.Type, corev1.ServiceTypeClusterIP)
	setIfZero(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	for i := range spec.Ports {
		port := &spec.Ports[i]
		setIfZero(&port.Protocol, corev1.ProtocolTCP)
		setIfZero(&port.TargetPort, intstr.FromInt32(port.Port))
	}
}

func defaultDeployment(spec *appsv1.DeploymentSpec) {
	setIfNil(&spec.Replicas, 1)
	setIfNil(&spec.RevisionHistoryLimit, 10)
	setIfNil(&spec.ProgressDeadlineSeconds, 600)
	setIfZero(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		setIfNil(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		setIfNil(&spec.Strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
		setIfNil(&spec.Strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
	}
	defaultPod(&spec.Template.Spec)
}

func defaultJob(spec *batchv1.JobSpec) {
	if spec.Parallelism == nil {
		setIfNil(&spec.Completions, 1)
	}
	setIfNil(&spec.Parallelism, 1)
	setIfNil(&spec.BackoffLimit, 6)
	setIfNil(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	setIfNil(&spec.Suspend, false)
	defaultPod(&spec.Template.Spec)
}

func defaultPod(spec *corev1.PodSpec) {
	setIfZero(&spec.RestartPolicy, corev1.RestartPolicyAlways)
	setIfZero(&spec.DNSPolicy, corev1.DNSClusterFirst)
	setIfZero(&spec.SchedulerName, corev1.DefaultSchedulerName)
	setIfNil(&spec.SecurityContext, corev1.PodSecurityContext{})
	setIfNil(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	for i := range spec.InitContainers {
		defaultContainer(&spec.InitContainers[i])
	}
	for i := range spec.Containers {
		defaultContainer(&spec.Containers[i])
	}
}

func defaultContainer(container *corev1.Container) {
	if strings.HasSuffix(container.Image, ":latest") || !strings.Contains(container.Image, ":") {
		setIfZero(&container.ImagePullPolicy, corev1.PullAlways)
	}
	setIfZero(&container.ImagePullPolicy, corev1.PullIfNotPresent)
	setIfZero(&container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	setIfZero(&container.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range container.Ports {
		setIfZero(&container.Ports[i].Protocol, corev1.ProtocolTCP)
	}
}
