// Package program is the inline program that the benchmark deploys, with belay and without.
package program

import (
	"errors"
	"os"
	"strings"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// Run declares the ConfigMaps of objects.yaml, in the namespace $NS.
func Run(ctx *pulumi.Context) error {
	data, err := os.ReadFile("objects.yaml")
	for _, document := range strings.Split(string(data), "---\n")[1:] {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), o); err != nil {
			return err
		}
		o.SetNamespace(os.Getenv("NS"))

		var resource struct{ pulumi.CustomResourceState }
		inputs := kubernetes.UntypedArgs(o.Object)
		err = errors.Join(err, ctx.RegisterResource("kubernetes:core/v1:ConfigMap", o.GetName(), inputs, &resource))
	}
	return err
}
