package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	helmv3 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/helm/v3"
	helmv4 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/helm/v4"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	yamlv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/yaml/v2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func configMap(ctx *pulumi.Context, resource string, name pulumi.StringPtrInput, value pulumi.StringInput, options ...pulumi.ResourceOption) *corev1.ConfigMap {
	return must(corev1.NewConfigMap(ctx, resource, &corev1.ConfigMapArgs{
		Metadata: metav1.ObjectMetaArgs{Name: name, Namespace: pulumi.String(ctx.Project())}, Data: pulumi.StringMap{"key": value}}, options...))
}

func component(ctx *pulumi.Context, token string) pulumi.ResourceOption {
	var c pulumi.ResourceState
	must(0, ctx.RegisterComponentResource(token, "component", &c))
	return pulumi.Parent(&c)
}

func group(ctx *pulumi.Context, options ...pulumi.ResourceOption) {
	must(yamlv2.NewConfigGroup(ctx, "group", &yamlv2.ConfigGroupArgs{Yaml: pulumi.String(must(os.ReadFile("group.yaml")))}, options...))
}

func program(scenario string) pulumi.RunFunc {
	scenario, variant, _ := strings.Cut(scenario, ":")
	a := pulumi.String("a")
	return func(ctx *pulumi.Context) error {
		switch scenario {
		case "everything":
			typed := configMap(ctx, "typed"+variant, pulumi.String("typed"), a)
			must(helmv4.NewChart(ctx, "chart", &helmv4.ChartArgs{Chart: pulumi.String(must(os.Getwd()) + "/charts/app")}))
			must(helmv3.NewRelease(ctx, "release", &helmv3.ReleaseArgs{Name: pulumi.String("release"), Chart: pulumi.String(must(os.Getwd()) + "/charts/release"),
				Values: pulumi.Map{"password": pulumi.String("CANARY-value")}}))
			group(ctx)
			parent := component(ctx, "test:index:Forgetful"+variant)
			configMap(ctx, "forgotten", pulumi.String("forgotten"), typed.Metadata.Uid().Elem(), parent)
			configMap(ctx, "auto", nil, a, parent)
			configMap(ctx, "anonymous"+variant, nil, pulumi.String("unique"))
			late := must(kubernetes.NewProvider(ctx, "late", &kubernetes.ProviderArgs{
				Kubeconfig: typed.ID().ApplyT(func(pulumi.ID) string { return string(must(os.ReadFile("own.kubeconfig"))) }).(pulumi.StringOutput)}))
			configMap(ctx, "late", pulumi.String("late"), a, pulumi.Provider(late))
			ctx.Export("name", typed.Metadata.Name())
			ctx.Export("hidden", pulumi.ToSecret("CANARY-output"))
		case "group":
			group(ctx)
		case "many":
			group(ctx)
			for i := range 200 {
				configMap(ctx, fmt.Sprint("auto-", i), nil, a)
			}
		case "explicit":
			for _, name := range []string{"first", "second"} {
				provider := must(kubernetes.NewProvider(ctx, name, &kubernetes.ProviderArgs{Kubeconfig: pulumi.String(must(os.ReadFile(name + ".kubeconfig")))}))
				configMap(ctx, name, pulumi.String(name), a, pulumi.Provider(provider))
			}
			if variant == "cloud" {
				var bucket pulumi.CustomResourceState
				return ctx.RegisterResource("gcp:container/cluster:Cluster", "other-cloud",
					pulumi.Map{"project": pulumi.String("p"), "location": pulumi.String("l"), "name": pulumi.String("other"), "initialNodeCount": pulumi.Int(1)}, &bucket)
			}
		case "vanishing":
			for i := 0; i < 10 && (variant == "" || ctx.DryRun()); i++ {
				configMap(ctx, fmt.Sprint("cm-", i), pulumi.Sprintf("cm-%d", i), a)
			}
		case "computed":
			// The name is the same each time, but no preview can tell.
			source := configMap(ctx, "source"+variant, pulumi.String("source"+variant), a)
			configMap(ctx, "computed"+variant, source.ID().ApplyT(func(pulumi.ID) string { return "computed" }).(pulumi.StringOutput), a)
		case "stack":
			configMap(ctx, "auto", nil, pulumi.String(ctx.Stack()))
			configMap(ctx, "slow", pulumi.String("slow"), a)
		}
		return nil
	}
}
