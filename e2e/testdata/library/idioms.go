package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apiextensions"
	appsv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/apps/v1"
	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	helmv3 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/helm/v3"
	helmv4 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/helm/v4"
	kustomizev2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/kustomize/v2"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/yaml"
	yamlv2 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/yaml/v2"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

type text = pulumi.String

// idioms declares resources as people do. Objects name no namespace, and v is what changes between two deploys.
type idioms struct {
	ctx *pulumi.Context
	v   text
}

func (i idioms) declare(names string) {
	all := map[string]func(){
		"auto-named": i.autoNamed, "get": i.get, "patch": i.patch, "forced-patch": i.forcedPatch, "import": i.imported,
		"ignore-changes": i.ignoreChanges, "apply": i.inApply, "late-values": i.lateValues, "late-replacement": i.lateReplacement,
		"custom-resource": i.customResource, "aliases": i.aliases, "replace-options": i.replaceOptions,
		"delete-options": i.deleteOptions, "transforms": i.transforms, "hooks": i.hooks,
		"release": i.release, "chart": i.chart, "chart-v3": i.chartV3, "files": i.files,
		"namespaces": i.namespaces, "settings": i.settings, "config": i.config, "reference": i.reference,
		"shifting": i.shifting, "invalid": i.invalid, "export": i.export, "log": i.log, "releases": i.releases, "provider": i.provider, "cloud": i.cloud, "none": func() {},
	}
	for name := range strings.SplitSeq(names, ",") {
		all[name]()
	}
}

func named(name string) metav1.ObjectMetaArgs { return metav1.ObjectMetaArgs{Name: text(name)} }

func (i idioms) configMap(name string, value pulumi.StringInput, options ...pulumi.ResourceOption) *corev1.ConfigMap {
	return must(corev1.NewConfigMap(i.ctx, name, &corev1.ConfigMapArgs{Metadata: named(name), Data: pulumi.StringMap{"key": value}}, options...))
}

func (i idioms) account(name string, options ...pulumi.ResourceOption) *corev1.ServiceAccount {
	return must(corev1.NewServiceAccount(i.ctx, name, &corev1.ServiceAccountArgs{Metadata: named(name)}, options...))
}

func (i idioms) deployment(name string, label pulumi.StringInput, env corev1.EnvFromSourceArray, options ...pulumi.ResourceOption) *appsv1.Deployment {
	labels := pulumi.StringMap{"app": label}
	return must(appsv1.NewDeployment(i.ctx, name, &appsv1.DeploymentArgs{Metadata: named(name), Spec: appsv1.DeploymentSpecArgs{
		Replicas: pulumi.Int(len(i.v)), Selector: metav1.LabelSelectorArgs{MatchLabels: labels},
		Template: corev1.PodTemplateSpecArgs{Metadata: metav1.ObjectMetaArgs{Labels: labels}, Spec: corev1.PodSpecArgs{
			Containers: corev1.ContainerArray{corev1.ContainerArgs{Name: text("main"), Image: text("app:1"), EnvFrom: env}}}},
	}}, options...))
}

// lateValue returns a value that no preview knows while v is changing.
func lateValue(i idioms, name string, value text) pulumi.StringOutput {
	source := must(corev1.NewConfigMap(i.ctx, name+"-source", &corev1.ConfigMapArgs{Immutable: pulumi.Bool(true),
		Data: pulumi.StringMap{"key": i.v}}))
	return source.ID().ApplyT(func(pulumi.ID) string { return string(value) }).(pulumi.StringOutput)
}

func (i idioms) autoNamed() {
	settings := must(corev1.NewConfigMap(i.ctx, "settings", &corev1.ConfigMapArgs{Data: pulumi.StringMap{"key": i.v}}))
	login := must(corev1.NewSecret(i.ctx, "login", &corev1.SecretArgs{StringData: pulumi.StringMap{"password": "CANARY-" + i.v}}))
	i.configMap("fixed", i.v)
	web := i.deployment("web", text("web"), corev1.EnvFromSourceArray{
		corev1.EnvFromSourceArgs{ConfigMapRef: corev1.ConfigMapEnvSourceArgs{Name: settings.Metadata.Name()}},
		corev1.EnvFromSourceArgs{SecretRef: corev1.SecretEnvSourceArgs{Name: login.Metadata.Name()}},
	})
	i.ctx.Export("generation", web.Metadata.Generation())
}

func idOf(i idioms, name string) pulumi.ID { return pulumi.ID(i.ctx.Project() + "/" + name) }

func (i idioms) get() {
	i.configMap("copy", must(corev1.GetConfigMap(i.ctx, "read", idOf(i, "read"), nil)).Data.MapIndex(text("key")))
}

func (i idioms) patchOf(name, key string, annotations pulumi.StringMap, options ...pulumi.ResourceOption) {
	must(corev1.NewConfigMapPatch(i.ctx, name+"-patch", &corev1.ConfigMapPatchArgs{
		Metadata: metav1.ObjectMetaPatchArgs{Name: text(name), Annotations: annotations}, Data: pulumi.StringMap{key: i.v}}, options...))
}

func (i idioms) patch() { i.patchOf("patched", "more", nil) }

// forcedPatch overrides a field of the program's own object.
func (i idioms) forcedPatch() {
	base := i.configMap("base", text("base"))
	i.patchOf("base", "key", pulumi.StringMap{"pulumi.com/patchForce": text("true")}, pulumi.DependsOn([]pulumi.Resource{base}))
}

// shifting has resources on the same objects, whose relations change once v is not 1.
func (i idioms) shifting() {
	after := func(r pulumi.Resource) pulumi.ResourceOption { return pulumi.DependsOn([]pulumi.Resource{r}) }
	steady := idioms{i.ctx, "steady"}
	steady.patchOf("theirs", "more", nil)
	steady.patchOf("replaced", "more", nil, after(i.configMap("replaced", i.v, pulumi.ReplaceOnChanges([]string{"data.key"}))))

	base := i.configMap("base", text("base"))
	if i.v == "1" {
		i.patchOf("base", "key", pulumi.StringMap{"pulumi.com/patchForce": text("true")}, after(base))
		i.configMap("given-up", text("kept"))
	} else {
		steady.patchOf("given-up", "more", nil)
	}
}

func (i idioms) invalid() {
	must(corev1.NewConfigMap(i.ctx, "invalid", &corev1.ConfigMapArgs{Metadata: metav1.ObjectMetaArgs{
		Labels: pulumi.StringMap{"a": pulumi.ToSecret(text("CANARY!")).(pulumi.StringOutput)}}}))
}

func (i idioms) imported() {
	must(corev1.NewServiceAccount(i.ctx, "imported", &corev1.ServiceAccountArgs{Metadata: metav1.ObjectMetaArgs{
		Name: text("imported"), Labels: pulumi.StringMap{"v": i.v}}}, pulumi.Import(idOf(i, "imported"))))
}

func (i idioms) ignoreChanges() {
	i.deployment("scaled", text("scaled"), nil, pulumi.IgnoreChanges([]string{"spec.replicas"}))
}

func (i idioms) inApply() {
	i.ctx.Export("applied", lateValue(i, "apply", i.v).ApplyT(func(value string) pulumi.IDOutput {
		i.account("steady")
		i.patchOf("patched-late", "more", nil)
		return i.configMap("in-apply", text(value)).ID()
	}))
}

func (i idioms) lateValues() {
	same := lateValue(i, "values", "computed")
	must(corev1.NewServiceAccount(i.ctx, "computed", &corev1.ServiceAccountArgs{Metadata: metav1.ObjectMetaArgs{Name: same}}))
	i.deployment("selected", same, nil)
	service := must(corev1.NewService(i.ctx, "service", &corev1.ServiceArgs{Metadata: metav1.ObjectMetaArgs{Name: text("service"),
		Labels: pulumi.StringMap{"a": same}}, Spec: corev1.ServiceSpecArgs{Ports: corev1.ServicePortArray{corev1.ServicePortArgs{Port: pulumi.Int(80)}}}}))
	i.ctx.Export("address", service.Spec.ClusterIP())
}

// lateReplacement is one that no preview sees coming.
func (i idioms) lateReplacement() {
	label := i.v
	if i.ctx.DryRun() {
		label = "1"
	}
	i.deployment("unforeseen", label, nil)
}

func (i idioms) customResource() {
	definition := must(yamlv2.NewConfigFile(i.ctx, "definition", &yamlv2.ConfigFileArgs{File: text("crd.yaml")}))
	must(apiextensions.NewCustomResource(i.ctx, "widget", &apiextensions.CustomResourceArgs{
		ApiVersion: text(i.ctx.Project() + ".example/v1"), Kind: text("Widget"), Metadata: named("widget"),
		OtherFields: kubernetes.UntypedArgs{"spec": pulumi.Map{"size": i.v}},
	}, pulumi.DependsOn([]pulumi.Resource{definition})))
}

func (i idioms) aliases() {
	must(corev1.NewServiceAccount(i.ctx, "aliased-"+string(i.v), &corev1.ServiceAccountArgs{Metadata: named("aliased")},
		pulumi.Aliases([]pulumi.Alias{{Name: text("aliased-1")}, {Name: text("aliased-22")}}),
		pulumi.Timeouts(&pulumi.CustomTimeouts{Create: "1m"})))
}

func (i idioms) replaceOptions() {
	first := pulumi.DeleteBeforeReplace(true)
	triggered := i.account("triggered", pulumi.ReplacementTrigger(i.v), first)
	i.account("follower", pulumi.ReplaceWith([]pulumi.Resource{triggered}), first)
	must(corev1.NewServiceAccount(i.ctx, "relabelled", &corev1.ServiceAccountArgs{Metadata: metav1.ObjectMetaArgs{
		Name: text("relabelled"), Labels: pulumi.StringMap{"v": i.v}}}, pulumi.ReplaceOnChanges([]string{"metadata.labels"}), first))
}

func (i idioms) deleteOptions() {
	i.account("retained", pulumi.RetainOnDelete(true))
	owner := i.account("owner")
	must(corev1.NewServiceAccount(i.ctx, "owned", &corev1.ServiceAccountArgs{Metadata: metav1.ObjectMetaArgs{Name: text("owned"),
		OwnerReferences: metav1.OwnerReferenceArray{metav1.OwnerReferenceArgs{ApiVersion: text("v1"), Kind: text("ServiceAccount"),
			Name: text("owner"), Uid: owner.Metadata.Uid().Elem()}}}}, pulumi.DeletedWith(owner)))
}

func (i idioms) transforms() {
	must(0, i.ctx.RegisterResourceTransform(func(_ context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
		if args.Name != "transformed" {
			return nil
		}
		args.Props["data"] = pulumi.Map{"key": "transformed-" + i.v}
		return &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
	}))
	i.configMap("transformed", text("a"), pulumi.AdditionalSecretOutputs([]string{"data"}))
}

func (i idioms) hooks() {
	hook := must(i.ctx.RegisterResourceHook("note", func(args *pulumi.ResourceHookArgs) error {
		return os.WriteFile("hooked", []byte(args.Name), 0o600)
	}, nil))
	farewell := must(i.ctx.RegisterResourceHook("farewell", func(args *pulumi.ResourceHookArgs) error {
		return os.WriteFile("farewell", []byte(args.Name), 0o600)
	}, nil))
	i.account("hooked", pulumi.ResourceHooks(&pulumi.ResourceHookBinding{
		AfterCreate: []*pulumi.ResourceHook{hook}, BeforeDelete: []*pulumi.ResourceHook{farewell}}))
}

func (i idioms) release() {
	release := must(helmv3.NewRelease(i.ctx, "release", &helmv3.ReleaseArgs{Name: text("release"), Chart: text("./charts/app"),
		Values: pulumi.Map{"v": i.v}, ValueYamlFiles: pulumi.AssetOrArchiveArray{pulumi.NewFileAsset("values.yaml")}}))
	i.ctx.Export("revision", release.Status.Revision())
	must(helmv3.NewRelease(i.ctx, "generated", &helmv3.ReleaseArgs{Chart: text("./charts/app"), Values: pulumi.Map{"v": lateValue(i, "release", i.v)}}))
}

func (i idioms) chart() {
	must(helmv4.NewChart(i.ctx, "chart", &helmv4.ChartArgs{Chart: text("./charts/app"), Values: pulumi.Map{"v": i.v}}))
	must(helmv4.NewChart(i.ctx, "late-chart", &helmv4.ChartArgs{Chart: text("./charts/app"), Values: pulumi.Map{"v": lateValue(i, "chart", i.v)}}))
}

func (i idioms) chartV3() {
	must(helmv3.NewChart(i.ctx, "old-chart", helmv3.ChartArgs{Path: text("./charts/app"), Values: pulumi.Map{"v": i.v}}))
}

func (i idioms) files() {
	must(yaml.NewConfigFile(i.ctx, "old-file", &yaml.ConfigFileArgs{File: "old-file.yaml"}))
	must(kustomizev2.NewDirectory(i.ctx, "kustomized", &kustomizev2.DirectoryArgs{Directory: text("./kustomized")}))
}

// namespaces has two providers of one name, and one whose namespace no preview knows.
func (i idioms) namespaces() {
	other := text(i.ctx.Project() + "-b")
	for name, namespace := range map[string]pulumi.StringInput{"Here": text(i.ctx.Project()), "There": other, "Late": lateValue(i, "provider", other)} {
		var parent pulumi.ResourceState
		must(0, i.ctx.RegisterComponentResource("test:index:"+name, "component", &parent))
		provider := must(kubernetes.NewProvider(i.ctx, "own", &kubernetes.ProviderArgs{Namespace: namespace}, pulumi.Parent(&parent)))
		options := []pulumi.ResourceOption{pulumi.Parent(&parent), pulumi.Provider(provider)}
		i.configMap(strings.ToLower(name), i.v, options...)
		if name == "There" {
			must(helmv4.NewChart(i.ctx, "there", &helmv4.ChartArgs{Chart: text("./charts/app"), Values: pulumi.Map{"v": i.v}}, options...))
		}
	}

	byContext := must(kubernetes.NewProvider(i.ctx, "by-context", &kubernetes.ProviderArgs{Kubeconfig: text("other.kubeconfig")}))
	i.configMap("by-context", i.v, pulumi.Provider(byContext))
}

func (i idioms) settings() {
	provider := pulumi.Provider(must(kubernetes.NewProvider(i.ctx, "set", &kubernetes.ProviderArgs{
		EnableConfigMapMutable: pulumi.Bool(true), EnableServerSideApply: pulumi.Bool(false),
		HelmReleaseSettings: kubernetes.HelmReleaseSettingsArgs{Driver: text("configmap")},
	})))
	mutable := must(corev1.NewConfigMap(i.ctx, "mutable", &corev1.ConfigMapArgs{Data: pulumi.StringMap{"key": i.v}}, provider))
	i.deployment("not-rolled", text("not-rolled"), corev1.EnvFromSourceArray{
		corev1.EnvFromSourceArgs{ConfigMapRef: corev1.ConfigMapEnvSourceArgs{Name: mutable.Metadata.Name()}}}, provider)
	must(helmv3.NewRelease(i.ctx, "driven", &helmv3.ReleaseArgs{Name: text("driven"), Chart: text("./charts/app"),
		Values: pulumi.Map{"v": i.v}}, provider))
}

func (i idioms) config() {
	settings := config.New(i.ctx, "")
	i.configMap("configured", text(settings.Require("colour")+" "+settings.Require("size")+" "+config.Get(i.ctx, "kubernetes:context")))
	must(corev1.NewSecret(i.ctx, "configured", &corev1.SecretArgs{Metadata: named("configured"),
		StringData: pulumi.StringMap{"password": settings.RequireSecret("password")}}))
	i.ctx.Export("isSecret", pulumi.Bool(i.ctx.IsConfigSecret(i.ctx.Project()+":password")))
}

func (i idioms) export() {
	i.ctx.Export("v", i.v)
	i.ctx.Export("hidden", pulumi.ToSecret("CANARY-"+i.v))
}

func (i idioms) reference() {
	base := must(pulumi.NewStackReference(i.ctx, "organization/"+i.ctx.Project()+"/base", nil))
	i.configMap("referred", base.GetStringOutput(text("v")))
	i.ctx.Export("passedOn", base.GetOutput(text("hidden")))
}

func (i idioms) log() {
	must(0, i.ctx.Log.Warn("a warning about "+config.Get(i.ctx, "password"), nil))
	must(0, i.ctx.Log.Info("a line of the program's", nil))
}

// releases declares those in releases.json, each with its values.
func (i idioms) releases() {
	var values map[string]map[string]any
	must(0, json.Unmarshal(must(os.ReadFile("releases.json")), &values))
	for name := range values {
		must(helmv3.NewRelease(i.ctx, name, &helmv3.ReleaseArgs{Name: text(name), Chart: text("charts/app"),
			Values: pulumi.ToMap(values[name]), Timeout: pulumi.Int(5), Atomic: pulumi.Bool(name == "atomic")}))
	}
}

// provider has the settings in provider.json. Once v is not 1, the chart has lost it.
func (i idioms) provider() {
	var settings map[string]any
	must(0, json.Unmarshal(must(os.ReadFile("provider.json")), &settings))
	var provider kubernetes.Provider
	must(0, i.ctx.RegisterResource("pulumi:providers:kubernetes", "given", pulumi.ToMap(settings), &provider))
	i.configMap("given", text("a"), pulumi.Provider(&provider))

	var options []pulumi.ResourceOption
	if i.v == "1" {
		options = append(options, pulumi.Provider(&provider))
	}
	must(helmv4.NewChart(i.ctx, "chart", &helmv4.ChartArgs{Chart: text("./charts/app")}, options...))
}

// cloud has as many clusters as v says, but in a preview just one.
func (i idioms) cloud() {
	for n := 0; n < len(i.v) && (n == 0 || !i.ctx.DryRun()); n++ {
		var cluster pulumi.CustomResourceState
		must(0, i.ctx.RegisterResource("gcp:container/cluster:Cluster", fmt.Sprint("cloud-", n), pulumi.Map{
			"project": text("p"), "location": text("l"), "name": pulumi.Sprintf("c%d", n)}, &cluster))
	}
}
