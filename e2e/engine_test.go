package e2e_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/engine/enginetest"
	"github.com/belay/belay/internal/pulumi/relay"
)

func TestTheFakeEngineTakesTheRealOnesSteps(t *testing.T) {
	byReal := stepsOf(newProject(t), func(s engine.Settings) engine.Runner { return engine.New(s) })
	byFake := stepsOf(newSerialProject(t), func(s engine.Settings) engine.Runner { return enginetest.New(s, nil) })
	require.Equal(t, byReal, byFake)
}

// stepsOf has an engine deploy some versions of a program, and returns the steps and entries of each.
func stepsOf(p *project, newRunner func(engine.Settings) engine.Runner) (said []string) {
	ctx, quiet := p.t.Context(), slog.New(slog.DiscardHandler)
	name := checkpoint.Name{Project: "shop", Stack: "dev"}
	settings := engine.Settings{Name: name, Namespace: p.ns, TempDir: p.path("tmp"), Parallel: 8, QPS: 1000, Logger: quiet,
		Find: func() (engine.Binary, error) { return engine.Binary{Path: built("belay"), Embedded: true}, nil }}
	runner := newRunner(settings)
	defer runner.Close()

	config, err := clientcmd.BuildConfigFromFlags("", world.first.Kubeconfig)
	require.NoError(p.t, err)
	client, err := cluster.New(config, cluster.Options{QPS: 1000, Logger: quiet})
	require.NoError(p.t, err)
	require.NoError(p.t, client.Discover(ctx))
	client.Config = config // With no permit in the way.

	key, err := runner.ScratchKey(ctx)
	require.NoError(p.t, err)
	op := engine.Operation{Key: key, Scratch: checkpoint.New(name, key.Provider), Policy: relay.Policy{NoSchema: true},
		Routes: []engine.Route{{Context: "local", Client: client, Current: true}}}

	for version, fails := range []bool{false, true, false} {
		op.Program = versionOfAProgram(version)
		outcome, err := runner.Up(ctx, op)
		require.Equal(p.t, fails, err != nil, "version %d: %v", version, err)
		op.Scratch = outcome.Scratch
		said = append(said, describeOutcome(version, outcome)...)
	}
	return said
}

func describeOutcome(version int, outcome engine.Outcome) (lines []string) {
	for _, step := range outcome.Steps {
		lines = append(lines, fmt.Sprintf("%d: step %s %s, done: %t, failed: %t", version, checkpoint.NameOf(step.URN), step.Op,
			outcome.Done[step.URN], outcome.Failed[step.URN] && !strings.HasPrefix(step.Type, "pulumi:")))
	}
	for _, e := range outcome.Scratch.Entries {
		lines = append(lines, fmt.Sprintf("%d: entry %s, to delete: %t, secret: %t, has a UID: %t, needs %d", version,
			checkpoint.NameOf(e.URN), e.Delete, e.HasSecrets(), e.UID != "", len(e.Dependencies)))
	}
	slices.Sort(lines)
	return lines
}

// versionOfAProgram has one resource after another. The last one of version 1 is invalid, so that it deletes nothing.
func versionOfAProgram(version int) pulumi.RunFunc {
	value := pulumi.Sprintf("v%d", version)
	return func(ctx *pulumi.Context) error {
		var provider struct{ pulumi.ProviderResourceState }
		errs := []error{ctx.RegisterResource(checkpoint.ProviderType, "provider", nil, &provider)}
		var last pulumi.Resource = &provider
		add := func(resource, kind, name string, fields pulumi.Map, options ...pulumi.ResourceOption) {
			fields["apiVersion"] = pulumi.String("v1")
			fields["kind"] = pulumi.String(kind)
			if name != "" {
				fields["metadata"] = pulumi.Map{"name": pulumi.String(name)}
			}
			var made struct{ pulumi.CustomResourceState }
			options = append(options, pulumi.Provider(&provider), pulumi.DependsOn([]pulumi.Resource{last}))
			errs = append(errs, ctx.RegisterResource("kubernetes:core/v1:"+kind, resource, fields, &made, options...))
			last = &made
		}

		data := func() pulumi.Map { return pulumi.Map{"data": pulumi.Map{"key": value}} }
		add("retyped", "Secret", "retyped", pulumi.Map{"type": pulumi.Sprintf("example.com/%s", value),
			"stringData": pulumi.ToSecret(pulumi.Map{"key": value})})
		add("edited", "ConfigMap", "edited", data())
		add("ignored", "ConfigMap", "ignored", data(), pulumi.IgnoreChanges([]string{"data.key"}))
		add("generated", "ConfigMap", "", data(), pulumi.ReplaceOnChanges([]string{"data"}))
		add(fmt.Sprint("renamed-", version), "ConfigMap", "renamed", pulumi.Map{},
			pulumi.Aliases([]pulumi.Alias{{Name: pulumi.Sprintf("renamed-%d", version-1)}}))
		add(fmt.Sprint("passing-", version), "ConfigMap", []string{"first", "IN VALID", "last"}[version], data())
		return errors.Join(errs...)
	}
}
