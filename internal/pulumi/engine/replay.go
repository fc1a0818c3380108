package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/replay"
)

// Replay takes the place of a program: it registers resources as a revision has them. It talks to the engine's monitor itself,
// since an SDK would add a stack and default providers of its own, and has no way to give a property's dependencies.
type Replay struct {
	// Resources has each after those that it needs.
	Resources []replay.Resource
}

// Monitor is what a Replay needs of the engine's.
type Monitor interface {
	RegisterResource(
		context.Context, *pulumirpc.RegisterResourceRequest, ...grpc.CallOption,
	) (*pulumirpc.RegisterResourceResponse, error)
	ReadResource(context.Context, *pulumirpc.ReadResourceRequest, ...grpc.CallOption) (*pulumirpc.ReadResourceResponse, error)
	RegisterResourceOutputs(context.Context, *pulumirpc.RegisterResourceOutputsRequest, ...grpc.CallOption) (*emptypb.Empty, error)
}

// rejected starts the error for a registration that the engine has not taken. That has usually said why by itself.
const rejected = "the engine has rejected "

// Run registers each resource as soon as those that it needs are there. secrets is those of the stack's configuration.
func (r *Replay) Run(ctx context.Context, monitor Monitor, isPreview bool, secrets map[string]string) error {
	run := &replaying{monitor: monitor, isPreview: isPreview, config: replay.Properties{}, answers: map[string]answer{}}
	for key, value := range secrets {
		run.config[key] = checkpoint.Secret(value)
	}
	if err := run.registerAll(ctx, r.Resources); err != nil {
		return err
	}

	// The stack comes first, and its outputs last.
	for _, component := range slices.Backward(r.Resources) {
		if component.Custom {
			continue
		}
		if err := run.registerOutputs(ctx, component); err != nil {
			return err
		}
	}
	return nil
}

// replaying is one run of a Replay.
type replaying struct {
	monitor   Monitor
	isPreview bool
	config    replay.Properties

	mu sync.Mutex
	// answers goes by the URNs in the revision.
	answers map[string]answer
}

type answer struct {
	urn string
	replay.Registered
}

// registerAll cancels no call that is under way, since the engine would lose track of that one's step.
func (r *replaying) registerAll(ctx context.Context, resources []replay.Resource) error {
	done := make([]chan struct{}, len(resources))
	for i := range done {
		done[i] = make(chan struct{})
	}

	registrations, going := errgroup.WithContext(ctx)
	for i, needs := range replay.Order(resources) {
		registrations.Go(func() error {
			for _, need := range needs {
				select {
				case <-done[need]:
				case <-going.Done():
					return going.Err()
				}
			}
			if err := r.register(ctx, resources[i]); err != nil {
				return err
			}
			close(done[i])
			return nil
		})
	}
	return registrations.Wait()
}

func (r *replaying) register(ctx context.Context, wanted replay.Resource) error {
	wanted = wanted.WithConfigured(r.config)
	inputs, err := structpb.NewStruct(wanted.FollowedInputs(r.now))
	if err != nil {
		return fmt.Errorf("the inputs of %s: %w", wanted.URN, err)
	}

	call := r.create
	if wanted.External {
		call = r.read
	}
	got, err := call(ctx, wanted, inputs)
	if err != nil {
		return fmt.Errorf(rejected+"%s: %w", describe(wanted.URN), err)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers[wanted.URN] = got
	return nil
}

func (r *replaying) read(ctx context.Context, wanted replay.Resource, inputs *structpb.Struct) (answer, error) {
	response, err := r.monitor.ReadResource(ctx, &pulumirpc.ReadResourceRequest{
		Id: wanted.ID, Type: wanted.Type, Name: checkpoint.NameOf(wanted.URN), Parent: r.answerTo(wanted.Parent).urn,
		Properties: inputs, Dependencies: r.urnsOf(wanted.Dependencies), Provider: r.referenceTo(wanted.Provider),
		AdditionalSecretOutputs: wanted.AdditionalSecretOutputs, AcceptSecrets: true, AcceptResources: true,
	})
	return answer{response.GetUrn(), replay.Registered{ID: wanted.ID, Outputs: response.GetProperties().AsMap()}}, err
}

func (r *replaying) create(ctx context.Context, wanted replay.Resource, inputs *structpb.Struct) (answer, error) {
	request, err := r.requestFor(wanted, inputs)
	if err != nil {
		return answer{}, err
	}
	response, err := r.monitor.RegisterResource(ctx, request)
	return answer{response.GetUrn(), replay.Registered{ID: response.GetId(), Outputs: response.GetObject().AsMap()}}, err
}

func (r *replaying) requestFor(
	wanted replay.Resource, inputs *structpb.Struct,
) (_ *pulumirpc.RegisterResourceRequest, err error) {
	request := &pulumirpc.RegisterResourceRequest{
		Type: wanted.Type, Name: checkpoint.NameOf(wanted.URN), Custom: wanted.Custom, Object: inputs,
		Parent: r.answerTo(wanted.Parent).urn, Provider: r.referenceTo(wanted.Provider),
		Dependencies: r.urnsOf(wanted.Dependencies), PropertyDependencies: r.dependenciesOf(wanted),

		Protect: new(wanted.Protect), RetainOnDelete: new(wanted.RetainOnDelete), ImportId: wanted.ImportID,
		DeletedWith: r.answerTo(wanted.DeletedWith).urn, ReplaceWith: r.urnsOf(wanted.ReplaceWith),
		ReplaceOnChanges: wanted.ReplaceOnChanges, IgnoreChanges: wanted.IgnoreChanges, HideDiffs: wanted.HideDiff,
		AdditionalSecretOutputs: wanted.AdditionalSecretOutputs,
		CustomTimeouts:          timeoutsOf(wanted.Timeouts), Hooks: bindingOf(wanted.Hooks),

		AcceptSecrets: true, AcceptResources: true, SupportsPartialValues: true, AliasSpecs: true,
	}
	if wanted.IsProvider() {
		request.Version, _ = wanted.Inputs["version"].(string) // Or the engine takes the newest in the state.
	}
	if wanted.Alias != "" {
		request.Aliases = []*pulumirpc.Alias{{Alias: &pulumirpc.Alias_Urn{Urn: wanted.Alias}}}
	}
	if wanted.DeleteBeforeReplace != nil {
		request.DeleteBeforeReplace = *wanted.DeleteBeforeReplace
		request.DeleteBeforeReplaceDefined = true
	}
	if wanted.ReplacementTrigger != nil {
		request.ReplacementTrigger, err = structpb.NewValue(wanted.ReplacementTrigger)
	}
	return request, err
}

// dependenciesOf names each input. Given none, the engine would have each depend on all that the resource does.
func (r *replaying) dependenciesOf(wanted replay.Resource) map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies {
	dependencies := map[string]*pulumirpc.RegisterResourceRequest_PropertyDependencies{}
	for name := range wanted.Inputs {
		dependencies[name] = &pulumirpc.RegisterResourceRequest_PropertyDependencies{Urns: r.urnsOf(wanted.PropertyDependencies[name])}
	}
	return dependencies
}

func timeoutsOf(timeouts replay.Timeouts) *pulumirpc.RegisterResourceRequest_CustomTimeouts {
	if timeouts == (replay.Timeouts{}) {
		return nil
	}
	text := func(seconds float64) string {
		if seconds == 0 {
			return ""
		}
		return time.Duration(seconds * float64(time.Second)).String()
	}
	return &pulumirpc.RegisterResourceRequest_CustomTimeouts{Create: text(timeouts.Create), Update: text(timeouts.Update),
		Delete: text(timeouts.Delete), Read: text(timeouts.Read)}
}

const onError = "OnError"

// bindingOf keeps the names of the hooks in the state, where a later destroy looks for them.
func bindingOf(hooks map[string][]string) *pulumirpc.RegisterResourceRequest_ResourceHooksBinding {
	if len(hooks) == 0 {
		return nil
	}
	return &pulumirpc.RegisterResourceRequest_ResourceHooksBinding{
		BeforeCreate: hooks["BeforeCreate"], AfterCreate: hooks["AfterCreate"],
		BeforeUpdate: hooks["BeforeUpdate"], AfterUpdate: hooks["AfterUpdate"],
		BeforeDelete: hooks["BeforeDelete"], AfterDelete: hooks["AfterDelete"],
		OnError: hooks[onError],
	}
}

// registerHooks has the engine call something that does nothing in the place of each of the program's functions.
func (r *Replay) registerHooks(ctx context.Context, monitor pulumirpc.ResourceMonitorClient, idle *pulumirpc.Callback) error {
	ofErrors := map[string]bool{}
	for _, hooked := range r.Resources {
		for occasion, names := range hooked.Hooks {
			for _, name := range names {
				ofErrors[name] = occasion == onError
			}
		}
	}

	for _, name := range slices.Sorted(maps.Keys(ofErrors)) {
		var err error
		if ofErrors[name] {
			_, err = monitor.RegisterErrorHook(ctx, &pulumirpc.RegisterErrorHookRequest{Name: name, Callback: idle})
		} else {
			_, err = monitor.RegisterResourceHook(ctx, &pulumirpc.RegisterResourceHookRequest{Name: name, Callback: idle})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *replaying) registerOutputs(ctx context.Context, component replay.Resource) error {
	outputs, err := structpb.NewStruct(component.FollowedOutputs(r.now))
	if err != nil {
		return fmt.Errorf("the outputs of %s: %w", component.URN, err)
	}
	_, err = r.monitor.RegisterResourceOutputs(ctx,
		&pulumirpc.RegisterResourceOutputsRequest{Urn: r.answerTo(component.URN).urn, Outputs: outputs})
	return err
}

func (r *replaying) answerTo(urn string) answer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.answers[urn]
}

// now leaves the value of a resource that is not registered as it was.
func (r *replaying) now(link replay.Link) any {
	got := r.answerTo(link.URN)
	if got.urn == "" {
		return link.Value
	}
	return link.Now(got.Registered, r.isPreview)
}

func (r *replaying) urnsOf(recorded []string) (urns []string) {
	for _, urn := range recorded {
		if now := r.answerTo(urn).urn; now != "" {
			urns = append(urns, now)
		}
	}
	return urns
}

func (r *replaying) referenceTo(provider string) string {
	switch got := r.answerTo(provider); {
	case got.urn == "":
		return ""
	case got.ID == "":
		return got.urn + "::" + replay.Unknown
	default:
		return got.urn + "::" + got.ID
	}
}

// Properties returns those of a revision as a Transform gets them.
func Properties(recorded replay.Properties) (resource.PropertyMap, error) {
	encoded, err := structpb.NewStruct(recorded)
	if err != nil {
		return nil, err
	}
	return plugin.UnmarshalProperties(encoded, whole())
}
