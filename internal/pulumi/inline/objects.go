// Package inline has the Pulumi programs that belay itself runs through the Automation API.
package inline

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/belay/belay/internal/model/object"
)

// Resource is one object to apply.
type Resource struct {
	Object *object.Object
	// Hidden lists the top-level fields that hold secrets.
	Hidden []string
}

// Objects returns a program that applies whatever work gives to apply, for as long as work takes. apply is safe for concurrent
// use, and returns once the provider is done. The context of work ends with the program.
//
// So the caller keeps the order. As dependencies in the state, their number would grow with the square of the objects.
// The engine deletes only after the program has succeeded.
func Objects(ctx context.Context, work func(ctx context.Context, apply func(Resource) error) error) pulumi.RunFunc {
	return func(program *pulumi.Context) error {
		provider, err := pinnedProvider(program)
		if err != nil {
			return err
		}

		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(program.Context(), cancel)()
		return work(ctx, func(resource Resource) error { return register(program, provider, resource) })
	}
}

// register names the resource by the object's identity, never by its workload.
func register(program *pulumi.Context, provider pulumi.ProviderResource, resource Resource) error {
	ref := object.RefOf(resource.Object)
	token := object.TypeToken(ref, resource.Object.GroupVersionKind().Version)
	inputs := kubernetes.UntypedArgs(resource.Object.Object)
	for _, field := range resource.Hidden {
		if value, ok := inputs[field]; ok {
			inputs[field] = pulumi.ToSecret(value)
		}
	}

	var registered struct{ pulumi.CustomResourceState }
	options := []pulumi.ResourceOption{pulumi.Provider(provider), pulumi.DeleteBeforeReplace(true)}
	if err := program.RegisterResource(token, ref.ID(), inputs, &registered, options...); err != nil {
		return err
	}

	id, err := internals.UnsafeAwaitOutput(program.Context(), registered.ID())
	if err != nil {
		return err
	}
	if !id.Known {
		return fmt.Errorf("the engine did not apply %s", ref)
	}
	return nil
}
