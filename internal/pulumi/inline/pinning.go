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

		err = program(ctx)
		pinning.Exports(slices.Collect(maps.Keys(ctx.GetCurrentExportMap())))
		return err
	}
}
