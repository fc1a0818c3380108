package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/e2e/tools"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/render"
)

const (
	pulumiDefaults = "Pulumi, defaults"
	peerCommand    = "pulumi-peer"
)

// contender is one tool. $NS in its commands stands for the namespace.
type contender struct {
	name     string
	commands map[string][]string
	env      []string
}

func (b *bench) contenders(ctx context.Context, w workload) ([]contender, error) {
	self, selfErr := os.Executable()
	// Not the ones on PATH: kubectl 1.32 takes many times as long over an apply as 1.34 does.
	kubectl, kubectlErr := tools.Install(ctx, "kubectl")
	helm, helmErr := tools.Install(ctx, "helm")
	if err := errors.Join(selfErr, kubectlErr, helmErr); err != nil {
		return nil, err
	}
	deploy := []string{b.bin + "/belay", "deploy", "dev", "--yes"}
	belay := contender{name: "belay", commands: map[string][]string{
		first: deploy, unchanged: deploy, changed: deploy, drift: {b.bin + "/belay", "drift", "dev"},
	}}
	if w.releases > 0 {
		delete(belay.commands, changed)
		each := func(parallel int) map[string][]string {
			install := fmt.Sprintf(`seq %d | xargs -P %d -I N "$0" upgrade --install rN chart -n $NS`, w.releases, parallel)
			script := []string{"/bin/sh", "-c", install, helm}
			return map[string][]string{first: script, unchanged: script}
		}
		return []contender{
			belay,
			{name: "helm, one by one", commands: each(1)},
			{name: "helm, all at once", commands: each(w.releases)},
		}, nil
	}
	peer := map[string][]string{}
	for _, operation := range []string{first, unchanged, changed, drift} {
		peer[operation] = []string{self, peerCommand, operation}
	}
	apply := []string{kubectl, "apply", "--server-side", "-n", "$NS", "-f", "objects.yaml"}
	diff := []string{kubectl, "diff", "--server-side", "-n", "$NS", "-f", "objects.yaml"}
	return []contender{
		belay,
		{name: "kubectl", commands: map[string][]string{first: apply, unchanged: apply, changed: apply, drift: diff}},
		{name: "Pulumi, tuned", commands: peer, env: []string{
			"PULUMI_K8S_CLIENT_QPS=1000", "PULUMI_K8S_CLIENT_BURST=2000", "PULUMI_SKIP_CHECKPOINTS=true", "PULUMI_PARALLEL=32",
		}},
		{name: pulumiDefaults, commands: peer},
	}, nil
}

// runPeer is what a user of the Automation API would write, in a process of its own so that its memory is counted.
func runPeer(operation string) error {
	ctx := context.Background()
	stack, err := auto.UpsertStackInlineSource(ctx, "dev", "bench", peerProgram, auto.WorkDir("."))
	switch {
	case err != nil:
	case operation == first:
		_, err = stack.Up(ctx)
	case operation == drift:
		_, err = stack.PreviewRefresh(ctx)
	default:
		_, err = stack.Up(ctx, optup.Refresh())
	}
	return err
}

func peerProgram(ctx *pulumi.Context) error {
	data, err := os.ReadFile("objects.yaml")
	if err != nil {
		return err
	}
	objects, err := render.Parse("objects.yaml", data)
	for _, o := range objects {
		o.SetNamespace(os.Getenv("NS"))
		// A Service with no pods behind it would be waited for in vain.
		if strings.HasPrefix(o.GetKind(), "Service") {
			object.Annotate(o.Object, map[string]string{object.AnnotationSkipAwait: "true"})
		}
		var resource struct{ pulumi.CustomResourceState }
		token := object.TypeToken(object.RefOf(o.Object), "v1")
		err = errors.Join(err, ctx.RegisterResource(token, o.GetName(), kubernetes.UntypedArgs(o.Object.Object), &resource))
	}
	return err
}
