package programs

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/state"
)

// Pinned returns program with each of its Kubernetes resources on the stack's provider.
func Pinned(program pulumi.RunFunc, pinning plan.Pinning) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		provider, err := pinnedProvider(ctx)
		if err != nil {
			return err
		}
		// The provider must be in before the transform is, or the transform would take it for the program's own.
		if _, err := internals.UnsafeAwaitOutput(ctx.Context(), provider.URN()); err != nil {
			return err
		}
		p := pinner{pinning, provider}
		// A transform on the stack reaches the children of remote components too, which options do not.
		if err := ctx.RegisterResourceTransform(p.resource); err != nil {
			return err
		}
		if err := ctx.RegisterInvokeTransform(p.invoke); err != nil {
			return err
		}
		return program(ctx)
	}
}

type pinner struct {
	plan.Pinning
	provider pulumi.ProviderResource
}

func (p pinner) invoke(_ context.Context, args *pulumi.InvokeTransformArgs) *pulumi.InvokeTransformResult {
	if !strings.HasPrefix(args.Token, "kubernetes:") {
		return nil
	}
	args.Opts.Provider = p.provider
	return &pulumi.InvokeTransformResult{Args: args.Args, Opts: args.Opts}
}

func (p pinner) resource(ctx context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
	key := plan.Key{Type: args.Type, Name: args.Name}
	out := &pulumi.ResourceTransformResult{Props: args.Props, Opts: args.Opts}
	alias, renamed := p.Hints.Aliases[key]
	if renamed {
		out.Opts.Aliases = append(out.Opts.Aliases, pulumi.Alias{URN: pulumi.URN(alias)})
	}
	switch {
	case args.Type == state.ProviderType:
		return p.ownProvider(ctx, args)
	case !strings.HasPrefix(args.Type, "kubernetes:"):
		if !renamed {
			return nil
		}
		return out
	}
	if own := args.Opts.Provider; own != nil && args.Custom {
		if urn, err := internals.UnsafeAwaitOutput(ctx, own.URN()); err == nil {
			p.Moved(key, fmt.Sprint(urn.Value))
		}
	}
	out.Opts.Provider = p.provider
	out.Opts.IgnoreChanges = append(out.Opts.IgnoreChanges, p.Hints.Ignore[key]...)
	switch {
	case !args.Custom:
		out.Opts.Providers = append(out.Opts.Providers, p.provider)
	case args.Type == state.ReleaseType:
		if values := out.Props["values"]; values != nil {
			out.Props["values"] = pulumi.ToSecret(values)
		}
	case !state.IsPatch(args.Type):
		for name, value := range p.MarkOf(key).Annotations() {
			out.Props, _ = with(out.Props, value, "metadata", "annotations", name).(pulumi.Map)
		}
	}
	return out
}

// with returns in with a nested field set. Any level of it may be a value that is not known yet.
func with(in pulumi.Input, value string, path ...string) pulumi.Input {
	if len(path) == 0 {
		return pulumi.String(value)
	}
	if late, ok := in.(pulumi.Output); ok {
		return pulumi.ToOutput(late).ApplyT(func(known any) any { return withKnown(known, value, path) })
	}
	fields, _ := in.(pulumi.Map)
	out := pulumi.Map{}
	maps.Copy(out, fields)
	out[path[0]] = with(fields[path[0]], value, path[1:]...)
	return out
}

func withKnown(in any, value string, path []string) any {
	if len(path) == 0 {
		return value
	}
	fields, _ := in.(map[string]any)
	out := map[string]any{}
	maps.Copy(out, fields)
	out[path[0]] = withKnown(fields[path[0]], value, path[1:])
	return out
}

// ownProvider lets a provider through only if it leads to the verified cluster, and then keeps its credentials out
// of the state. Settings that a preview cannot know are checked when they are known, before anything uses them.
func (p pinner) ownProvider(ctx context.Context, args *pulumi.ResourceTransformArgs) *pulumi.ResourceTransformResult {
	out := &pulumi.ResourceTransformResult{Props: pinnedInputs(), Opts: args.Opts}
	settings, known := map[string]string{}, true
	for name, input := range args.Props {
		value, err := internals.UnsafeAwaitOutput(ctx, pulumi.ToOutput(input))
		known = known && err == nil && value.Known
		settings[name], _ = value.Value.(string)
	}
	if !known {
		return out
	}
	if err := p.Check(args.Name, settings); err != nil {
		// A transform cannot return an error, but an input can.
		out.Props["context"] = pulumi.String("").ToStringOutput().ApplyT(func(string) (string, error) { return "", err })
	}
	return out
}
