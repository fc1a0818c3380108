package orchestrator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/model/object"
)

func configMap(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {key: %q}\n", name, value)
}

// configMaps returns cm-from up to, but not including, cm-to.
func configMaps(from, to int, value string) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		b.WriteString(configMap(fmt.Sprint("cm-", i), value))
	}
	return b.String()
}

func secret(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {password: %q}\n", name, value)
}

const imagePath = ".spec.template.spec.containers[0].image"

func deployment(name, image string) string {
	return strings.NewReplacer("NAME", name, "IMAGE", image).Replace(`---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
spec:
  replicas: 1
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME, tier: a}}
    spec:
      containers:
        - name: main
          image: IMAGE
`)
}

// reselected is a Deployment that can take the place of deployment's only by replacing it.
func reselected(name, image string) string {
	return strings.Replace(deployment(name, image), "matchLabels: {", "matchLabels: {tier: a, ", 1)
}

func statefulSet(name string) string {
	return strings.Replace(deployment(name, "db"), "Deployment", "StatefulSet", 1)
}

func job(name, image, extra string) string {
	return fmt.Sprintf("---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: %s}\nspec:\n  backoffLimit: 0\n  %s\n"+
		"  template: {spec: {restartPolicy: Never, containers: [{name: main, image: %s}]}}\n", name, extra, image)
}

// hookJob is a Job that runs at some events, with more annotations if need be.
func hookJob(name, image, events, annotations string) string {
	return job(fmt.Sprintf("%s, annotations: {helm.sh/hook: '%s', %s}", name, events, annotations), image, "")
}

func hookConfigMap(name, events, annotations string) string {
	return configMap(fmt.Sprintf("%s, annotations: {helm.sh/hook: '%s', %s}", name, events, annotations), "a")
}

// crd defines Widget. The last version is the stored one.
func crd(versions ...string) string {
	text := "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: widgets.shop.example}\n" +
		"spec:\n  group: shop.example\n  scope: Namespaced\n  names: {kind: Widget, plural: widgets}\n  versions:\n"
	for i, version := range versions {
		text += fmt.Sprintf("    - {name: %s, served: true, storage: %t, "+
			"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n",
			version, i == len(versions)-1)
	}
	return text
}

func widget(name string) string {
	return fmt.Sprintf("---\napiVersion: shop.example/v1\nkind: Widget\nmetadata: {name: %s}\nspec: {size: 1}\n", name)
}

const (
	claim = "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n" +
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n"
	role = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {name: reader}\n" +
		"rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]\n"
)

func parse(t *testing.T, manifests string) (objects []*object.Object) {
	t.Helper()
	for document := range strings.SplitSeq(manifests, "---\n") {
		if strings.TrimSpace(document) == "" {
			continue
		}
		o := &object.Object{}
		require.NoError(t, yaml.Unmarshal([]byte(document), o))
		objects = append(objects, o)
	}
	return objects
}

// programOf returns a program with a resource for each object, of the same name.
func programOf(objects []*object.Object) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		for _, o := range objects {
			if _, err := register(ctx, o.GetName(), o); err != nil {
				return err
			}
		}
		return nil
	}
}

// registered is an object in a program.
type registered struct {
	pulumi.CustomResourceState
	Metadata pulumi.MapOutput `pulumi:"metadata"`
}

// register does what the Kubernetes SDK's constructors do.
func register(ctx *pulumi.Context, name string, o *object.Object, options ...pulumi.ResourceOption) (*registered, error) {
	inputs := pulumi.ToMap(o.DeepCopy().Object)
	if texts, found := inputs["stringData"]; found {
		inputs["stringData"] = pulumi.ToSecret(texts)
	}

	version := o.GetAPIVersion()
	if !strings.Contains(version, "/") {
		version = "core/" + version
	}
	var resource registered
	return &resource, ctx.RegisterResource("kubernetes:"+version+":"+o.GetKind(), name, inputs, &resource, options...)
}
