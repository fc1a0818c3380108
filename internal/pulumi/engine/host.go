package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/shim"
)

// Registration is a resource as a program declares it.
type Registration struct {
	URN, Type, Name string
	// Parent is a URN.
	Parent string
	Custom bool
	// Inputs may hold secrets, unknowns and output values.
	Inputs  resource.PropertyMap
	Options *pulumirpc.TransformResourceOptions
}

// ResourceType tells what the resource is.
func (r *Registration) ResourceType() checkpoint.ResourceType {
	return checkpoint.TypeOf(r.Type, map[string]any{"apiVersion": r.Inputs["apiVersion"].V, "kind": r.Inputs["kind"].V})
}

// Transform edits a registration before the engine acts on it. It sees the children of remote components too.
type Transform func(context.Context, *Registration) error

// Invocation is a program's call of a provider's function.
type Invocation struct {
	Token string
	// Provider is a reference, or empty for the default provider.
	Provider string
	Args     resource.PropertyMap
}

// These tokens tell the engine's calls about invocations, and of a replay's hooks, from those about registrations.
const (
	invocationToken = "invocation"
	hookToken       = "hook"
)

// host stands between the engine and the inline program, to register a transform before that starts. One that is
// registered through the SDK loses the options deletedWith, replaceWith, replacementTrigger and hideDiffs.
type host struct {
	pulumirpc.UnimplementedLanguageRuntimeServer
	pulumirpc.UnimplementedCallbacksServer
	job     job
	address string
	program pulumirpc.LanguageRuntimeClient
}

const clientFlag = "--client="

// interpose returns the engine's arguments with a host in the place of the program, and the function that stops it.
func (j job) interpose(args []string) (_ []string, stop func(), err error) {
	i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, clientFlag) })
	if i < 0 || !j.needsHost() {
		return args, func() {}, nil
	}

	program, err := shim.Dial(strings.TrimPrefix(args[i], clientFlag))
	if err != nil {
		return nil, nil, err
	}
	h := &host{job: j, program: pulumirpc.NewLanguageRuntimeClient(program)}
	stopHost, err := h.serve()
	if err != nil {
		return nil, nil, errors.Join(err, program.Close())
	}

	return slices.Replace(slices.Clone(args), i, i+1, clientFlag+h.address), func() {
		stopHost()
		_ = program.Close() // The engine has ended.
	}, nil
}

func (j job) needsHost() bool { return j.Transform != nil || j.Replay != nil }

// hookLanguage does the same for a project, whose own language host runs behind a shim.
func (j job) hookLanguage(hooks shim.Hooks) (stop func(), err error) {
	if !j.needsHost() {
		return func() {}, nil
	}

	h := &host{job: j}
	if j.Replay != nil {
		h.standInForLanguage(hooks)
		return h.serve()
	}
	hooks[pulumirpc.LanguageRuntime_Run_FullMethodName] = shim.Unary(func(
		ctx context.Context, request *pulumirpc.RunRequest, run func() (*pulumirpc.RunResponse, error),
	) (*pulumirpc.RunResponse, error) {
		// An engine that is too old for transforms can still deploy whatever needs none.
		if err := h.register(ctx, request); err != nil && status.Code(err) != codes.Unimplemented {
			return nil, err
		}
		if j.declared != nil {
			monitor, err := j.declared.watch(request.GetMonitorAddress())
			if err != nil {
				return nil, err
			}
			defer monitor.Close()
			request.MonitorAddress = monitor.Address()
		}
		return run()
	})
	return h.serve()
}

// standInForLanguage answers all that the project's language host would need the source for.
func (h *host) standInForLanguage(hooks shim.Hooks) {
	hooks[pulumirpc.LanguageRuntime_GetRequiredPackages_FullMethodName] = shim.Answer(h.GetRequiredPackages)
	hooks[pulumirpc.LanguageRuntime_GetRequiredPlugins_FullMethodName] = shim.Answer(
		func(context.Context, *emptypb.Empty) (*emptypb.Empty, error) { return &emptypb.Empty{}, nil })
	hooks[pulumirpc.LanguageRuntime_Run_FullMethodName] = shim.Answer(h.replay)
}

func (h *host) replay(ctx context.Context, request *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	h.job.replayed.Store(true)
	if err := h.register(ctx, request); err != nil {
		return nil, err
	}
	connection, err := shim.Dial(request.GetMonitorAddress())
	if err != nil {
		return nil, err
	}
	defer func() { _ = connection.Close() }() // Each call has been answered.

	monitor := pulumirpc.NewResourceMonitorClient(connection)
	if err := h.job.Replay.registerHooks(ctx, monitor, &pulumirpc.Callback{Target: h.address, Token: hookToken}); err != nil {
		return nil, err
	}
	if err := h.job.Replay.Run(ctx, monitor, request.GetDryRun(), secretsOf(request)); err != nil {
		return &pulumirpc.RunResponse{Error: err.Error()}, nil //nolint:nilerr // That is how a program fails.
	}
	return &pulumirpc.RunResponse{}, nil
}

func secretsOf(request *pulumirpc.RunRequest) map[string]string {
	secrets := map[string]string{}
	for _, key := range request.GetConfigSecretKeys() {
		secrets[key] = request.GetConfig()[key]
	}
	return secrets
}

func (h *host) serve() (stop func(), err error) {
	cancel := make(chan bool)
	served, err := rpcutil.ServeWithOptions(rpcutil.ServeOptions{Cancel: cancel, Init: func(server *grpc.Server) error {
		if h.program != nil {
			pulumirpc.RegisterLanguageRuntimeServer(server, h)
		}
		pulumirpc.RegisterCallbacksServer(server, h)
		return nil
	}})
	if err != nil {
		return nil, err
	}

	// The server's goroutine ends only once its result has been taken. Nothing waits for that: a call may still be under way.
	go func() { <-served.Done }()
	h.address = fmt.Sprint("127.0.0.1:", served.Port)
	return func() { close(cancel) }, nil
}

func (h *host) register(ctx context.Context, request *pulumirpc.RunRequest) error {
	if h.job.Transform == nil {
		return nil
	}
	if h.job.Configured != nil {
		h.job.Configured(secretsOf(request))
	}

	monitor, err := shim.Dial(request.GetMonitorAddress())
	if err != nil {
		return err
	}
	defer func() { _ = monitor.Close() }() // The call has been answered.

	client := pulumirpc.NewResourceMonitorClient(monitor)
	if _, err := client.RegisterStackTransform(ctx, &pulumirpc.Callback{Target: h.address}); err != nil {
		return err
	}
	_, err = client.RegisterStackInvokeTransform(ctx, &pulumirpc.Callback{Target: h.address, Token: invocationToken})
	return err
}

func (h *host) GetPluginInfo(ctx context.Context, request *emptypb.Empty) (*pulumirpc.PluginInfo, error) {
	return h.program.GetPluginInfo(ctx, request)
}

func (h *host) GetRequiredPackages(
	context.Context, *pulumirpc.GetRequiredPackagesRequest,
) (*pulumirpc.GetRequiredPackagesResponse, error) {
	return &pulumirpc.GetRequiredPackagesResponse{}, nil // An inline program does not say.
}

func (h *host) Run(ctx context.Context, request *pulumirpc.RunRequest) (*pulumirpc.RunResponse, error) {
	if h.job.Replay != nil {
		return h.replay(ctx, request)
	}
	if err := h.register(ctx, request); err != nil {
		return nil, err
	}
	if err := h.job.Config.restore(request); err != nil {
		return nil, err
	}
	return h.program.Run(ctx, request)
}

// Invoke is the engine's call of either transform, or of a hook.
func (h *host) Invoke(ctx context.Context, call *pulumirpc.CallbackInvokeRequest) (*pulumirpc.CallbackInvokeResponse, error) {
	answer := h.transform
	switch call.GetToken() {
	case invocationToken:
		answer = h.observe
	case hookToken:
		return &pulumirpc.CallbackInvokeResponse{}, nil
	}
	response, err := answer(ctx, call.GetRequest())
	if err != nil {
		return nil, err
	}
	encoded, err := proto.Marshal(response)
	return &pulumirpc.CallbackInvokeResponse{Response: encoded}, err
}

func whole() plugin.MarshalOptions {
	return plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, KeepResources: true, KeepOutputValues: true}
}

// observe changes nothing of an invocation.
func (h *host) observe(ctx context.Context, encoded []byte) (proto.Message, error) {
	var request pulumirpc.TransformInvokeRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	args, err := plugin.UnmarshalProperties(request.GetArgs(), whole())
	if err != nil {
		return nil, err
	}

	err = h.job.Invoking(ctx, Invocation{Token: request.GetToken(), Provider: request.GetOptions().GetProvider(), Args: args})
	return &pulumirpc.TransformInvokeResponse{Args: request.GetArgs(), Options: request.GetOptions()}, err
}

func (h *host) transform(ctx context.Context, encoded []byte) (proto.Message, error) {
	var request pulumirpc.TransformRequest
	if err := proto.Unmarshal(encoded, &request); err != nil {
		return nil, err
	}
	inputs, err := plugin.UnmarshalProperties(request.GetProperties(), whole())
	if err != nil {
		return nil, err
	}

	r := &Registration{URN: h.urnOf(&request), Type: request.GetType(), Name: request.GetName(), Custom: request.GetCustom(),
		Parent: request.GetParent(), Inputs: inputs, Options: request.GetOptions()}
	if err := h.job.Transform(ctx, r); err != nil {
		return nil, err
	}

	h.job.declared.note(r)
	response := &pulumirpc.TransformResponse{Options: r.Options}
	response.Properties, err = plugin.MarshalProperties(r.Inputs, whole())
	return response, err
}

func (h *host) urnOf(request *pulumirpc.TransformRequest) string {
	var parentType tokens.Type
	if parent := resource.URN(request.GetParent()); parent != "" && parent.QualifiedType() != resource.RootStackType {
		parentType = parent.QualifiedType()
	}
	name := h.job.Name
	return string(resource.NewURN(tokens.QName(name.Stack), tokens.PackageName(name.Project), parentType,
		tokens.Type(request.GetType()), request.GetName()))
}
