package inline

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// Pinning is what belay must be told as someone's own program runs.
type Pinning struct {
	// Registered gets the reference of the stack's provider, before the program starts.
	Registered func(provider string)
	// Refers is called before the engine reads the outputs of another stack.
	Refers func(stack string) error
	// Exports gets the names of the stack's outputs, also of those that have no value yet.
	Exports func(names []string)
}

// Pinned returns program with the stack's provider made first, for belay to put its resources on.
func Pinned(program pulumi.RunFunc, pinning Pinning) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		provider, err := pinnedProvider(ctx)
		if err != nil {
			return err
		}
		reference, err := internals.UnsafeAwaitOutput(ctx.Context(), pulumi.Sprintf("%s::%s", provider.URN(), provider.ID()))
		if err != nil {
			return err
		}
		pinning.Registered(fmt.Sprint(reference.Value))

		if err := ctx.RegisterStackTransformation(announcing(pinning.Refers)); err != nil {
			return err
		}
		err = program(ctx)
		pinning.Exports(slices.Collect(maps.Keys(ctx.GetCurrentExportMap())))
		return err
	}
}

// announcing holds each stack reference back until refers has returned. A reference is a read, which only the SDK's
// older transformations see. Returning a result would undo what the program's own have done to the options.
func announcing(refers func(stack string) error) pulumi.ResourceTransformation {
	return func(args *pulumi.ResourceTransformationArgs) *pulumi.ResourceTransformationResult {
		if reference, ok := args.Props.(*pulumi.StackReferenceArgs); ok {
			announced := reference.Name.ToStringOutput().ApplyT(func(name string) (string, error) { return name, refers(name) })
			reference.Name = announced.(pulumi.StringOutput)
		}
		return nil
	}
}
