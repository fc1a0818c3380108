// Command provider is the Kubernetes plugin as a project has it: apart from belay, and with the schema that the YAML
// language host asks for.
package main

import (
	"log"
	"os"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
)

func main() {
	schema, err := os.ReadFile(os.Getenv("KUBERNETES_SCHEMA"))
	if err != nil {
		log.Fatal(err)
	}
	provider.Serve("kubernetes", "4.25.0", schema, []byte("{}"))
}
