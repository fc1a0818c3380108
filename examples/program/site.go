package main

import (
	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

// site is an ordinary Pulumi program, which knows nothing of belay.
func site(ctx *pulumi.Context) error {
	// With no name of its own, it gets a new one for each new greeting, and so the pods roll.
	settings, err := corev1.NewConfigMap(ctx, "settings", &corev1.ConfigMapArgs{
		Data: pulumi.StringMap{"GREETING": pulumi.String(config.Require(ctx, "greeting"))},
	})
	if err != nil {
		return err
	}

	labels := pulumi.StringMap{"app": pulumi.String("web")}
	web := metav1.ObjectMetaArgs{Name: pulumi.String("web"), Labels: labels}
	_, err = appsv1.NewDeployment(ctx, "web", &appsv1.DeploymentArgs{Metadata: web, Spec: appsv1.DeploymentSpecArgs{
		Selector: metav1.LabelSelectorArgs{MatchLabels: labels},
		Template: corev1.PodTemplateSpecArgs{
			Metadata: metav1.ObjectMetaArgs{Labels: labels},
			Spec: corev1.PodSpecArgs{Containers: corev1.ContainerArray{corev1.ContainerArgs{
				Name:  pulumi.String("web"),
				Image: pulumi.String("nginx:1.27"),
				EnvFrom: corev1.EnvFromSourceArray{corev1.EnvFromSourceArgs{
					ConfigMapRef: corev1.ConfigMapEnvSourceArgs{Name: settings.Metadata.Name()},
				}},
			}}},
		},
	}})
	if err != nil {
		return err
	}

	web.Annotations = pulumi.StringMap{"pulumi.com/skipAwait": pulumi.String("true")}
	service, err := corev1.NewService(ctx, "web", &corev1.ServiceArgs{Metadata: web, Spec: corev1.ServiceSpecArgs{
		Selector: labels,
		Ports:    corev1.ServicePortArray{corev1.ServicePortArgs{Port: pulumi.Int(80)}},
	}})
	if err != nil {
		return err
	}

	ctx.Export("address", service.Spec.ClusterIP())
	return nil
}
