package enginetest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/engine"
)

// outputsType is that of a component whose inputs are the stack's outputs. The SDK tells a mock of those in no other way.
const outputsType = "enginetest:index:Outputs"

// monitor takes one run of a program's registrations.
type monitor struct {
	*update
	// alive is the engine's context, since the SDK passes none to a mock.
	alive context.Context
	// stop cancels the program's.
	stop func()

	mu       sync.Mutex
	seen     map[resource.URN]bool
	inFlight int
	outputs  resource.PropertyMap
}

func (u *update) runProgram(ctx context.Context) {
	name := u.settings.Name
	stack := &record{ResourceV3: apitype.ResourceV3{Type: resource.RootStackType,
		URN: resource.DefaultRootStackURN(tokens.QName(name.Stack), tokens.PackageName(name.Project))}}
	stack, err := u.converge(ctx, u.snapshot.find(stack.URN), goal{record: stack})
	if err != nil {
		return
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	m := &monitor{update: u, alive: ctx, stop: stop, seen: map[resource.URN]bool{}}
	err = m.run(running)
	switch {
	case u.events.hasFailed(): // Whatever the program says only follows from that.
	case err != nil:
		u.events.failed("", err)
	default:
		u.events.planOutputs(ctx, stack.outputs, m.outputs)
		u.snapshot.swap(stack, stack.with(func(r *record) { r.outputs = m.outputs }))
	}
}

func (m *monitor) run(ctx context.Context) error {
	values, secretKeys, err := m.op.Config.ForProgram()
	if err != nil {
		return err
	}
	if m.op.Replay != nil {
		secrets := map[string]string{}
		for _, key := range secretKeys {
			secrets[key] = values[key]
		}
		return m.op.Replay.Run(ctx, replayMonitor{m}, m.preview, secrets)
	}

	program, err := pulumi.NewContext(ctx, pulumi.RunInfo{Organization: "organization", Project: m.settings.Name.Project,
		Stack: m.settings.Name.Stack, Config: values, ConfigSecretKeys: secretKeys, DryRun: m.preview, Mocks: m})
	if err != nil {
		return err
	}

	return pulumi.RunWithContext(program, func(program *pulumi.Context) error {
		if err := m.op.Program(program); err != nil {
			return err
		}
		var outputs struct{ pulumi.ResourceState }
		return program.RegisterResource(outputsType, "outputs", pulumi.Map(program.GetCurrentExportMap()), &outputs)
	})
}

// Call is a program's invocation of a provider's function.
func (m *monitor) Call(call pulumi.MockCallArgs) (resource.PropertyMap, error) {
	return nil, unsupported("the function " + call.Token)
}

// NewResource is a program's registration of a resource.
func (m *monitor) NewResource(args pulumi.MockResourceArgs) (id string, outputs resource.PropertyMap, err error) {
	request := args.RegisterRPC
	if request == nil {
		return "", nil, unsupported("the read of " + args.Name)
	}
	return m.take(request) // The arguments' own inputs lack what is not known.
}

func (m *monitor) take(request *pulumirpc.RegisterResourceRequest) (id string, outputs resource.PropertyMap, err error) {
	inputs, err := plugin.UnmarshalProperties(request.GetObject(), wire())
	if err != nil {
		return "", nil, err
	}
	if request.GetType() == outputsType {
		m.outputs = inputs
		return "", nil, nil
	}

	urn := m.urnOf(request.GetParent(), request.GetType(), request.GetName())
	isFirst := m.enter(urn)
	defer m.leave()
	if !isFirst {
		return "", nil, m.fail(urn, fmt.Errorf("duplicate resource URN %q", urn))
	}

	registered, err := m.register(m.alive, urn, request, inputs)
	if err != nil {
		return "", nil, m.fail(urn, err)
	}
	return string(registered.ID), registered.outputs, nil
}

func (m *monitor) enter(urn resource.URN) (isFirst bool) {
	m.mu.Lock()
	defer m.mu.Unlock()

	isFirst = !m.seen[urn]
	m.seen[urn] = true
	m.inFlight++
	return isFirst
}

// leave ends the program of a failed operation, once the steps under way have ended.
func (m *monitor) leave() {
	m.mu.Lock()
	defer m.mu.Unlock()

	m.inFlight--
	if m.inFlight == 0 && m.events.hasFailed() {
		m.stop()
	}
}

func (m *monitor) register(
	ctx context.Context, urn resource.URN, request *pulumirpc.RegisterResourceRequest, inputs resource.PropertyMap,
) (*record, error) {
	r := &engine.Registration{URN: string(urn), Type: request.GetType(), Name: request.GetName(), Parent: request.GetParent(),
		Custom: request.GetCustom(), Inputs: inputs, Options: optionsOf(request)}
	if m.op.Transform != nil {
		if err := m.op.Transform(ctx, r); err != nil {
			return nil, err
		}
	}
	if err := checkSupported(r, request); err != nil {
		return nil, err
	}

	urns := []resource.URN{urn}
	for _, alias := range r.Options.GetAliases() {
		urns = append(urns, m.aliasURN(r, alias))
	}
	return m.converge(ctx, m.snapshot.find(urns...), goalOf(r, request))
}

func optionsOf(request *pulumirpc.RegisterResourceRequest) *pulumirpc.TransformResourceOptions {
	options := &pulumirpc.TransformResourceOptions{DependsOn: request.GetDependencies(), Protect: request.Protect,
		IgnoreChanges: request.GetIgnoreChanges(), ReplaceOnChanges: request.GetReplaceOnChanges(), Aliases: request.GetAliases(),
		Provider: request.GetProvider(), Providers: request.GetProviders(), RetainOnDelete: request.RetainOnDelete,
		AdditionalSecretOutputs: request.GetAdditionalSecretOutputs(), Import: request.GetImportId()}
	if request.GetDeleteBeforeReplace() || request.GetDeleteBeforeReplaceDefined() {
		options.DeleteBeforeReplace = new(request.GetDeleteBeforeReplace())
	}
	return options
}

func checkSupported(r *engine.Registration, request *pulumirpc.RegisterResourceRequest) error {
	isPlain := strings.HasPrefix(r.Type, "kubernetes:") && r.Type != checkpoint.ReleaseType && !r.ResourceType().IsPatch()
	switch {
	case request.GetRemote():
		return unsupported("a remote component")
	case !r.Custom, r.Type == checkpoint.ProviderType, r.Type == CloudProviderType:
		return nil
	case !isPlain && r.Type != RuleType:
		return unsupported("the type " + r.Type)
	case r.Options.GetImport() != "":
		return unsupported("an import")
	case r.Options.GetProvider() == "":
		return unsupported("the default provider")
	default:
		return nil
	}
}

func goalOf(r *engine.Registration, request *pulumirpc.RegisterResourceRequest) goal {
	wanted := &record{inputs: r.Inputs, ResourceV3: apitype.ResourceV3{
		URN: resource.URN(r.URN), Type: tokens.Type(r.Type), Custom: r.Custom, Parent: resource.URN(r.Parent),
		Protect: r.Options.GetProtect(), RetainOnDelete: r.Options.GetRetainOnDelete(),
		IgnoreChanges: r.Options.GetIgnoreChanges(), ReplaceOnChanges: r.Options.GetReplaceOnChanges(),
		Dependencies:            converted[resource.URN](request.GetDependencies()),
		AdditionalSecretOutputs: converted[resource.PropertyKey](r.Options.GetAdditionalSecretOutputs()),
		PropertyDependencies:    map[resource.PropertyKey][]resource.URN{},
	}}
	for property, dependencies := range request.GetPropertyDependencies() {
		wanted.PropertyDependencies[resource.PropertyKey(property)] = converted[resource.URN](dependencies.GetUrns())
	}
	if r.Custom {
		wanted.Provider = r.Options.GetProvider()
	}
	return goal{record: wanted, deleteFirst: r.Options.DeleteBeforeReplace}
}

func converted[To ~string](texts []string) (list []To) {
	for _, text := range texts {
		list = append(list, To(text))
	}
	return list
}

func (m *monitor) aliasURN(r *engine.Registration, alias *pulumirpc.Alias) resource.URN {
	spec := alias.GetSpec()
	if spec == nil {
		return resource.URN(alias.GetUrn())
	}

	parent := cmp.Or(spec.GetParentUrn(), r.Parent)
	if spec.GetNoParent() {
		parent = ""
	}
	return m.urnOf(parent, cmp.Or(spec.GetType(), r.Type), cmp.Or(spec.GetName(), r.Name))
}

func (m *monitor) urnOf(parent, token, name string) resource.URN {
	var parentType tokens.Type
	if urn := resource.URN(parent); urn != "" && urn.QualifiedType() != resource.RootStackType {
		parentType = urn.QualifiedType()
	}
	stack := m.settings.Name
	return resource.NewURN(tokens.QName(stack.Stack), tokens.PackageName(stack.Project), parentType, tokens.Type(token), name)
}
