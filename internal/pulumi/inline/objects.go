package inline

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/model/object"
)

// Workloads returns the program that applies the stages of a plan.
// An error of belay's own, such as a failed wait, is also given to failed, since the engine would pass on only its text.
//
// The order is kept by waiting here, not by dependencies in the state, whose number would grow with the square of
// the objects. The engine deletes only after the program has succeeded.
func Workloads(stop context.Context, stages []*Stage, failed func(error)) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		provider, err := pinnedProvider(ctx)
		if err != nil {
			return err
		}
		begun, cancel := context.WithCancel(ctx.Context())
		defer cancel()
		defer context.AfterFunc(stop, cancel)()
		group, running := errgroup.WithContext(begun)
		ready := map[string]chan struct{}{}
		for _, stage := range stages {
			ready[stage.Name] = make(chan struct{})
		}
		a := applier{ctx, provider, failed, begun}
		for _, stage := range stages {
			group.Go(func() error { return a.inTurn(running, stage, ready) })
		}
		return group.Wait()
	}
}

type applier struct {
	ctx      *pulumi.Context
	provider pulumi.ProviderResource
	failed   func(error)
	// begun outlasts the failure of another stage.
	begun context.Context
}

// inTurn applies a stage once those that it comes after are ready.
func (a applier) inTurn(running context.Context, stage *Stage, ready map[string]chan struct{}) error {
	for _, name := range stage.After {
		select {
		case <-ready[name]:
		case <-running.Done():
			return running.Err()
		}
	}

	if err := running.Err(); err != nil {
		return err
	}
	if stage.Whole {
		running = a.begun
	}
	for _, step := range stage.Steps {
		if err := a.step(running, step); err != nil {
			return err
		}
	}
	close(ready[stage.Name])
	return nil
}

func (a applier) step(running context.Context, step Step) error {
	var applies errgroup.Group
	// Registering ten thousand at once would only queue them, at a goroutine and a copy each in three processes.
	applies.SetLimit(256)
	for _, resource := range step.Resources {
		applies.Go(func() error {
			if err := running.Err(); err != nil {
				return err
			}
			return a.apply(running, resource)
		})
	}
	if err := applies.Wait(); err != nil {
		return err
	}
	return a.hook(running, step.Then)
}

func (a applier) hook(running context.Context, hook func(context.Context) error) error {
	if hook == nil {
		return nil
	}
	err := hook(running)
	if err != nil && running.Err() == nil {
		a.failed(err)
	}
	return err
}

// apply names the resource by the object's identity, never by its workload.
func (a applier) apply(running context.Context, resource Resource) error {
	if err := a.hook(running, resource.Before); err != nil {
		return err
	}

	token := object.TypeToken(resource.Ref, resource.Object.GroupVersionKind().Version)
	inputs := kubernetes.UntypedArgs(resource.Object.Object)
	for _, field := range resource.Hidden {
		if value, ok := inputs[field]; ok {
			inputs[field] = pulumi.ToSecret(value)
		}
	}

	var registered struct{ pulumi.CustomResourceState }
	options := []pulumi.ResourceOption{pulumi.Provider(a.provider), pulumi.DeleteBeforeReplace(true)}
	if err := a.ctx.RegisterResource(token, resource.Ref.ID(), inputs, &registered, options...); err != nil {
		return err
	}
	id, err := internals.UnsafeAwaitOutput(a.ctx.Context(), registered.ID())
	if err != nil {
		return err
	}
	if !id.Known {
		return fmt.Errorf("the engine did not apply %s", resource.Ref)
	}
	if err := a.hook(running, resource.After); err != nil {
		return err
	}
	resource.Done()
	return nil
}
