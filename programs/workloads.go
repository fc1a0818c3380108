package programs

import (
	"context"
	"math"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/plan"
	"github.com/belay/belay/internal/state"
)

const helmHistory = 10

// Workloads returns the program that applies the stages of a plan. workDir is the engine's, for chart archives.
// An error of belay's own, such as a failed wait, is also given to failed, since the engine would pass on only its text.
//
// The order is kept by waiting here, not by dependencies in the state, whose number would grow with the square of
// the objects. The engine deletes only after the program has succeeded.
func Workloads(stop context.Context, stages []*plan.Stage, workDir string, failed func(error)) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		provider, err := pinnedProvider(ctx)
		if err != nil {
			return err
		}
		running, cancel := context.WithCancel(ctx.Context())
		defer cancel()
		defer context.AfterFunc(stop, cancel)()
		group, running := errgroup.WithContext(running)
		ready := map[string]chan struct{}{}
		for _, stage := range stages {
			ready[stage.Name] = make(chan struct{})
		}
		a := applier{ctx, provider, workDir, failed}
		for _, stage := range stages {
			group.Go(func() error { return a.inTurn(running, stage, ready) })
		}
		return group.Wait()
	}
}

type applier struct {
	ctx      *pulumi.Context
	provider pulumi.ProviderResource
	workDir  string
	failed   func(error)
}

// inTurn applies a stage once those that it comes after are ready.
func (a applier) inTurn(running context.Context, stage *plan.Stage, ready map[string]chan struct{}) error {
	for _, name := range stage.After {
		select {
		case <-ready[name]:
		case <-running.Done():
			return running.Err()
		}
	}

	if err := a.stage(running, stage); err != nil {
		return err
	}
	close(ready[stage.Name])
	return nil
}

func (a applier) stage(running context.Context, stage *plan.Stage) error {
	if err := a.hook(running, stage.Before); err != nil {
		return err
	}
	for _, tier := range stage.Tiers {
		var applies errgroup.Group
		// Registering ten thousand at once would only queue them, at a goroutine and a copy each in three processes.
		applies.SetLimit(256)
		for _, resource := range tier {
			applies.Go(func() error {
				if err := running.Err(); err != nil {
					return err
				}
				return a.apply(resource)
			})
		}
		if err := applies.Wait(); err != nil {
			return err
		}
	}
	return a.hook(running, stage.Ready)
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
func (a applier) apply(resource plan.Resource) error {
	var inputs kubernetes.UntypedArgs
	token := state.ReleaseType
	if resource.Release != nil {
		var err error
		if inputs, err = a.releaseInputs(resource.Release); err != nil {
			return err
		}
	} else {
		token, inputs = object.TypeToken(resource.Ref, resource.Object.GroupVersionKind().Version), resource.Object.Object
		for _, field := range resource.Hidden {
			if value, ok := inputs[field]; ok {
				inputs[field] = pulumi.ToSecret(value)
			}
		}
	}
	var registered struct{ pulumi.CustomResourceState }
	options := []pulumi.ResourceOption{pulumi.Provider(a.provider), pulumi.DeleteBeforeReplace(true)}
	if err := a.ctx.RegisterResource(token, resource.Ref.ID(), inputs, &registered, options...); err != nil {
		return err
	}
	id, err := internals.UnsafeAwaitOutput(a.ctx.Context(), registered.ID())
	if err == nil && id.Known {
		resource.Done()
	}
	return err
}

func (a applier) releaseInputs(release *plan.Release) (kubernetes.UntypedArgs, error) {
	chart := release.Chart
	archive := "./" + chart.Ref.Namespace + "_" + chart.Ref.Name + ".tgz"
	return kubernetes.UntypedArgs{
		"name": chart.Ref.Name, "namespace": chart.Ref.Namespace, "chart": archive, "description": release.Description,
		"values": pulumi.ToSecret(chart.Values),
		// Without these two, empty lists are lost, and an upgrade to no values keeps the old ones.
		"allowNullValues": true, "resetValues": true,
		// This lets an install follow one that failed. Helm still refuses the name of a release that is deployed.
		"replace":   true,
		"skipAwait": !release.Wait, "timeout": math.Ceil(release.Timeout.Seconds()), "maxHistory": helmHistory,
	}, os.WriteFile(filepath.Join(a.workDir, archive), chart.Archive(), 0o600)
}
