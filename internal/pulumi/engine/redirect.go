package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/relay"
	"github.com/belay/belay/internal/pulumi/shim"
)

// Redirect leads a project's Kubernetes providers through belay. Their entries in the state stay as plain Pulumi would
// write them: only what the plugin is told, and some of its answers, differ.
type Redirect struct {
	// Admit is asked about each provider that the program declares, before anything uses it.
	Admit func(context.Context, Provider) error
	// Stays reports whether the objects at an address are on the cluster of an admitted provider.
	Stays func(from cluster.Address, urn string) bool
	// Connection returns the way to the cluster at an address.
	Connection func(context.Context, cluster.Address) (Connection, error)
	// Retained holds the keys of the entries that leave the state while their objects stay, and Outdated those to update
	// even with the same inputs.
	Retained, Outdated map[string]bool
	// InPlace holds the keys of those to update, although their provider would replace them.
	InPlace map[string]bool
}

// Provider is one that a project declares.
type Provider struct {
	URN      string
	Settings resource.PropertyMap
	Address  cluster.Address
	// Former is its address in the state, if it is there.
	Former *cluster.Address
}

// Connection is the way of a provider to its cluster.
type Connection struct {
	// Client is nil if there is to be none.
	Client *cluster.Client
	Policy relay.Policy
	// Namespace is that of its context.
	Namespace string
}

// redirection is a Redirect at work in one operation.
type redirection struct {
	Redirect
	surroundings
	force bool

	mu     sync.Mutex
	relays []*relay.Relay
	// checked holds the URNs of the providers that have come by.
	checked map[string]bool
	// refusal is belay's first own error, of which the engine passes on only the text.
	refusal error
}

func newRedirection(j job, given []string) *redirection {
	return &redirection{Redirect: j.Redirect, surroundings: surroundings{given: given, getenv: j.Getenv}, force: j.ForceApply,
		checked: map[string]bool{}}
}

func (r *redirection) hooks() shim.Hooks {
	hooks := shim.Hooks{
		pulumirpc.ResourceProvider_CheckConfig_FullMethodName: shim.Unary(r.checkConfig),
		pulumirpc.ResourceProvider_DiffConfig_FullMethodName:  shim.Unary(r.diffConfig),
		pulumirpc.ResourceProvider_Configure_FullMethodName:   shim.Unary(r.configure),
		pulumirpc.ResourceProvider_Diff_FullMethodName:        shim.Unary(r.diff),
		pulumirpc.ResourceProvider_Delete_FullMethodName:      shim.Unary(r.delete),
	}
	maps.Copy(hooks, secretNoteHooks())
	return hooks
}

func (r *redirection) close() {
	r.mu.Lock()
	defer r.mu.Unlock()

	for _, started := range r.relays {
		started.Close()
	}
}

func (r *redirection) refuse(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()

	r.refusal = cmp.Or(r.refusal, err)
	return err
}

// verdict returns the error of an operation. Only its steps show a provider's envVarMappings, so it is the preview before
// each update that checks those. They would also show a provider that has got past Check and the installer with no shim.
func (r *redirection) verdict(outcome Outcome, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()

	for _, step := range outcome.Steps {
		if !declaresProvider(step) {
			continue
		}
		if !r.checked[step.URN] {
			return fault.New(fault.ForeignProvider, "%s did not start through belay", providerNamed(step.URN)).
				WithHint("Install its plugin with `pulumi plugin install`, then run %s.", fault.Retry())
		}
		if err := checkMappings(step.URN, step.New.Inputs); err != nil {
			return err
		}
	}
	return cmp.Or(r.refusal, err)
}

func declaresProvider(step apitype.StepEventMetadata) bool {
	if step.Type != checkpoint.ProviderType || step.New == nil {
		return false
	}
	return !step.New.External && step.Op != apitype.OpRefresh
}

func (r *redirection) checkConfig(
	ctx context.Context, request *pulumirpc.CheckRequest, ask func() (*pulumirpc.CheckResponse, error),
) (*pulumirpc.CheckResponse, error) {
	settings, newErr := settingsIn(request.GetNews())
	former, oldErr := settingsIn(request.GetOlds())
	if err := errors.Join(newErr, oldErr); err != nil {
		return nil, err
	}

	provider := Provider{URN: request.GetUrn(), Settings: settings, Address: r.addressOf(ctx, settings)}
	if len(former) > 0 {
		provider.Former = new(r.addressOf(ctx, former))
	}

	r.mu.Lock()
	r.checked[provider.URN] = true
	r.mu.Unlock()

	if err := r.Admit(ctx, provider); err != nil {
		return nil, r.refuse(err)
	}
	return ask()
}

// diffConfig has the cluster alone decide on a replacement. The plugin goes by the text of two kubeconfigs, and the engine
// replaces each object of a provider that is replaced.
func (r *redirection) diffConfig(
	ctx context.Context, request *pulumirpc.DiffRequest, ask func() (*pulumirpc.DiffResponse, error),
) (*pulumirpc.DiffResponse, error) {
	former, err := settingsIn(request.GetOlds())
	if err != nil {
		return nil, err
	}

	response, err := ask()
	if err != nil {
		response = &pulumirpc.DiffResponse{} // The old kubeconfig no longer reads. The engine then compares the settings.
	}

	response.Replaces = nil
	response.DetailedDiff = nil
	response.HasDetailedDiff = false
	response.DeleteBeforeReplace = false
	if !r.Stays(r.addressOf(ctx, former), request.GetUrn()) {
		response.Changes = pulumirpc.DiffResponse_DIFF_SOME
		response.Replaces = []string{"kubeconfig"}
	}
	return response, nil
}

const variablePrefix = kubernetes + ":config:"

func (r *redirection) configure(
	ctx context.Context, request *pulumirpc.ConfigureRequest, ask func() (*pulumirpc.ConfigureResponse, error),
) (*pulumirpc.ConfigureResponse, error) {
	variables := request.GetVariables() //nolint:staticcheck // The Kubernetes plugin still reads this form.
	variable := func(name string) string { return variables[variablePrefix+name] }
	address := cluster.Address{Kubeconfig: variable("kubeconfig"), Context: variable("context"), Cluster: variable("cluster")}

	kubeconfig, err := r.relayTo(ctx, r.addressUnder(shim.Environ(ctx), address))
	if err != nil {
		return nil, r.refuse(err)
	}

	overrides := map[string]string{
		"kubeconfig": kubeconfig, "context": checkpoint.Pinned, "cluster": "",
		"deleteUnreachable": "false", "skipUpdateUnreachable": "false",
		// The gate judges what may be taken over.
		"upsertExistingObjects": "true",
	}
	if r.force {
		overrides["enablePatchForce"] = "true"
	}
	override(request, overrides)
	return ask()
}

// override sets both forms that a plugin may read its settings in.
//
//nolint:staticcheck // The Kubernetes plugin still reads the deprecated one.
func override(request *pulumirpc.ConfigureRequest, settings map[string]string) {
	if request.Variables == nil {
		request.Variables = map[string]string{}
	}
	if request.GetArgs().GetFields() == nil {
		request.Args = &structpb.Struct{Fields: map[string]*structpb.Value{}}
	}

	for name, value := range settings {
		request.Variables[variablePrefix+name], request.Args.Fields[name] = value, structpb.NewStringValue(value)
	}
}

// noCluster does not parse, so the plugin takes its cluster for unreachable, and previews what it can without one.
const noCluster = "{ no cluster"

// relayTo returns the text of a kubeconfig that leads through a new relay.
func (r *redirection) relayTo(ctx context.Context, address cluster.Address) (string, error) {
	connection, err := r.Connection(ctx, address)
	if err != nil {
		return "", err
	}

	if connection.Client == nil {
		return noCluster, nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()

	started, err := relay.Start(connection.Client, connection.Policy)
	if err != nil {
		return "", err
	}
	r.relays = append(r.relays, started)

	kubeconfig := clientcmdapi.NewConfig()
	kubeconfig.CurrentContext = checkpoint.Pinned
	started.AddContext(kubeconfig, checkpoint.Pinned, connection.Namespace)
	text, err := clientcmd.Write(*kubeconfig)
	return string(text), err
}

func (r *redirection) diff(
	_ context.Context, request *pulumirpc.DiffRequest, ask func() (*pulumirpc.DiffResponse, error),
) (*pulumirpc.DiffResponse, error) {
	response, err := ask()
	if err != nil {
		return response, err
	}

	key := checkpoint.KeyOf(request.GetUrn(), request.GetId())
	if r.InPlace[key] {
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME}, nil
	}
	if r.Outdated[key] {
		response.Changes = pulumirpc.DiffResponse_DIFF_SOME
	}
	return response, nil
}

func (r *redirection) delete(
	_ context.Context, request *pulumirpc.DeleteRequest, ask func() (*emptypb.Empty, error),
) (*emptypb.Empty, error) {
	if r.Retained[checkpoint.KeyOf(request.GetUrn(), request.GetId())] {
		return &emptypb.Empty{}, nil
	}
	return ask()
}

// settingsIn has secrets in clear.
func settingsIn(message *structpb.Struct) (resource.PropertyMap, error) {
	return plugin.UnmarshalProperties(message, plugin.MarshalOptions{KeepUnknowns: true, SkipNulls: true})
}

func (r *redirection) addressOf(ctx context.Context, settings resource.PropertyMap) cluster.Address {
	unknown := func(name resource.PropertyKey) bool { return settings[name].ContainsUnknowns() }
	if slices.ContainsFunc([]resource.PropertyKey{"kubeconfig", "context", "cluster"}, unknown) {
		return cluster.Address{Unknown: true}
	}

	given := map[string]string{}
	for name, value := range settings {
		given[string(name)] = cluster.SettingText(value.Mappable())
	}
	return r.addressUnder(shim.Environ(ctx), cluster.AddressIn(given))
}
