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
	"k8s.io/client-go/tools/clientcmd"

	"github.com/belay/belay/preflight"
	"github.com/belay/belay/programs"
)

// a is the value of a ConfigMap whose value does not matter.
const a = pulumi.String("a")

func configMap(
	ctx *pulumi.Context, resource string, name pulumi.StringPtrInput, value pulumi.StringInput, options ...pulumi.ResourceOption,
) *corev1.ConfigMap {
	return must(corev1.NewConfigMap(ctx, resource, &corev1.ConfigMapArgs{
		Metadata: metav1.ObjectMetaArgs{Name: name, Namespace: pulumi.String(ctx.Project())},
		Data:     pulumi.StringMap{"key": value},
	}, options...))
}

func component(ctx *pulumi.Context, token string) pulumi.ResourceOption {
	var c pulumi.ResourceState
	must(0, ctx.RegisterComponentResource(token, "component", &c))
	return pulumi.Parent(&c)
}

func group(ctx *pulumi.Context, options ...pulumi.ResourceOption) {
	manifests := pulumi.String(must(os.ReadFile("group.yaml")))
	must(yamlv2.NewConfigGroup(ctx, "group", &yamlv2.ConfigGroupArgs{Yaml: manifests}, options...))
}

// listed declares a ConfigMap for each line of listed.txt: its name, its value, and protect, retain or plain.
func listed(ctx *pulumi.Context) {
	for line := range strings.Lines(string(must(os.ReadFile("listed.txt")))) {
		words := strings.Fields(line)
		name, value, option := words[0], words[1], words[2]
		configMap(ctx, name, pulumi.String(name), pulumi.String(value),
			pulumi.Protect(option == "protect"), pulumi.RetainOnDelete(option == "retain"))
	}
}

func program(scenario string) pulumi.RunFunc {
	scenario, variant, _ := strings.Cut(scenario, ":")
	return func(ctx *pulumi.Context) error {
		switch scenario {
		case "idioms":
			names, v, _ := strings.Cut(variant, ":")
			idioms{ctx, text(v)}.declare(names)
		case "pin":
			return pinned(ctx)
		case "everything":
			everything(ctx, variant)
		case "group":
			group(ctx)
		case "listed":
			listed(ctx)
		case "many":
			group(ctx)
			for i := range 200 {
				configMap(ctx, fmt.Sprint("auto-", i), nil, a)
			}
		case "explicit":
			return explicitProviders(ctx, variant)
		case "vanishing":
			for i := 0; i < 10 && (variant == "" || ctx.DryRun()); i++ {
				configMap(ctx, fmt.Sprint("cm-", i), pulumi.Sprintf("cm-%d", i), a)
			}
		case "computed":
			// The name is the same each time, but no preview can tell.
			source := configMap(ctx, "source"+variant, pulumi.String("source"+variant), a)
			name := source.ID().ApplyT(func(pulumi.ID) string { return "computed" }).(pulumi.StringOutput)
			configMap(ctx, "computed"+variant, name, a)
		case "stack":
			configMap(ctx, "auto", nil, pulumi.String(ctx.Stack()))
			configMap(ctx, "slow", pulumi.String("slow"), a)
		}
		return nil
	}
}

// everything declares a resource in each way that a program can. A variant renames some, and keeps their objects.
func everything(ctx *pulumi.Context, variant string) {
	typed := configMap(ctx, "typed"+variant, pulumi.String("typed"), a)
	must(helmv4.NewChart(ctx, "chart", &helmv4.ChartArgs{Chart: pulumi.String(must(os.Getwd()) + "/charts/app")}))
	must(helmv3.NewRelease(ctx, "release", &helmv3.ReleaseArgs{
		Name:   pulumi.String("release"),
		Chart:  pulumi.String(must(os.Getwd()) + "/charts/release"),
		Values: pulumi.Map{"password": pulumi.String("CANARY-value")},
	}))
	group(ctx)

	parent := component(ctx, "test:index:Forgetful"+variant)
	configMap(ctx, "forgotten", pulumi.String("forgotten"), typed.Metadata.Uid().Elem(), parent)
	configMap(ctx, "auto", nil, a, parent)
	configMap(ctx, "anonymous", nil, pulumi.String("unique"))

	kubeconfig := typed.ID().ApplyT(func(pulumi.ID) string { return string(must(os.ReadFile("own.kubeconfig"))) })
	late := must(kubernetes.NewProvider(ctx, "late", &kubernetes.ProviderArgs{Kubeconfig: kubeconfig.(pulumi.StringOutput)}))
	configMap(ctx, "late", pulumi.String("late"), a, pulumi.Provider(late))

	ctx.Export("name", typed.Metadata.Name())
	ctx.Export("hidden", pulumi.ToSecret("CANARY-output"))
}

func explicitProviders(ctx *pulumi.Context, variant string) error {
	for _, name := range []string{"first", "second"} {
		kubeconfig := pulumi.String(must(os.ReadFile(name + ".kubeconfig")))
		provider := must(kubernetes.NewProvider(ctx, name, &kubernetes.ProviderArgs{Kubeconfig: kubeconfig}))
		configMap(ctx, name, pulumi.String(name), a, pulumi.Provider(provider))
	}
	if variant != "cloud" {
		return nil
	}

	var cluster pulumi.CustomResourceState
	return ctx.RegisterResource("gcp:container/cluster:Cluster", "other-cloud", pulumi.Map{
		"project": pulumi.String("p"), "location": pulumi.String("l"), "name": pulumi.String("other"),
		"initialNodeCount": pulumi.Int(1),
	}, &cluster)
}

// pinned is for plain Pulumi. It has only the two guards that need no orchestrator.
func pinned(ctx *pulumi.Context) error {
	kubeconfig := must(os.ReadFile("own.kubeconfig"))
	cluster, err := preflight.Check(ctx.Context(), must(clientcmd.RESTConfigFromKubeConfig(kubeconfig)),
		preflight.Expected{UID: os.Getenv("CLUSTER_UID")})
	if err != nil {
		return err
	}

	must(programs.Pin(ctx, programs.Cluster{ID: cluster.UID, Kubeconfig: string(kubeconfig), Context: "local", Namespace: ctx.Project()}))
	group(ctx)
	return nil
}
