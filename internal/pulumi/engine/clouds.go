package engine

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/journal"
	"github.com/belay/belay/internal/pulumi/shim"
)

// cloudShims puts an operation's guard in front of a project's providers for other clouds. That is all that guards them where
// belay does not serve the engine. And only a shim can answer for a delete that is to be left out: a refusal in the journal
// ends the update.
type cloudShims struct {
	// Guard is nil in an operation that changes nothing.
	journal.Guard

	mu sync.Mutex
	// shimmed holds the URNs of the providers that have come by.
	shimmed map[resource.URN]bool
	refusal error
}

func newCloudShims(guard journal.Guard) *cloudShims {
	return &cloudShims{Guard: guard, shimmed: map[resource.URN]bool{}}
}

func isOtherProvider(plugin string) bool {
	return strings.HasPrefix(plugin, shim.ProviderPrefix) && plugin != ProviderRole
}

func (c *cloudShims) hooks() shim.Hooks {
	hooks := shim.Hooks{
		pulumirpc.ResourceProvider_CheckConfig_FullMethodName: shim.Unary(c.checkConfig),
		pulumirpc.ResourceProvider_Configure_FullMethodName:   shim.Unary(c.configure),
	}
	if c.Guard != nil {
		hooks[pulumirpc.ResourceProvider_Diff_FullMethodName] = shim.Unary(c.diff)
		hooks[pulumirpc.ResourceProvider_Create_FullMethodName] = shim.Unary(c.create)
		hooks[pulumirpc.ResourceProvider_Read_FullMethodName] = shim.Unary(c.read)
		hooks[pulumirpc.ResourceProvider_Update_FullMethodName] = shim.Unary(c.update)
		hooks[pulumirpc.ResourceProvider_Delete_FullMethodName] = shim.Unary(c.delete)
	}
	return hooks
}

// Admit is for the journal, and leaves it to a shim to retain a resource.
func (c *cloudShims) Admit(ctx context.Context, step journal.Step) error {
	err := c.Guard.Admit(ctx, step)

	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, journal.ErrRetained) && c.shimmed[resource.URN(step.Provider)] {
		return nil
	}
	return err
}

// admit keeps the first refusal, of which the engine passes on only the text.
func (c *cloudShims) admit(ctx context.Context, step journal.Step) error {
	err := c.Guard.Admit(ctx, step)

	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(err, journal.ErrRetained) {
		c.refusal = cmp.Or(c.refusal, err)
	}
	return err
}

func (c *cloudShims) refused() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusal
}

func (c *cloudShims) noteShimmed(provider string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if urn := resource.URN(provider); urn.IsValid() { // An older CLI does not say which it configures.
		c.shimmed[urn] = true
	}
}

func (c *cloudShims) shimmedTypes() map[string]bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	types := map[string]bool{}
	for urn := range c.shimmed {
		types[string(urn.Type())] = true
	}
	return types
}

func (c *cloudShims) checkConfig(
	_ context.Context, request *pulumirpc.CheckRequest, ask func() (*pulumirpc.CheckResponse, error),
) (*pulumirpc.CheckResponse, error) {
	c.noteShimmed(request.GetUrn())
	return ask()
}

func (c *cloudShims) configure(
	_ context.Context, request *pulumirpc.ConfigureRequest, ask func() (*pulumirpc.ConfigureResponse, error),
) (*pulumirpc.ConfigureResponse, error) {
	c.noteShimmed(request.GetUrn())
	return ask()
}

// diff refuses a replacement before the engine can delete what depends on the resource.
func (c *cloudShims) diff(
	ctx context.Context, request *pulumirpc.DiffRequest, ask func() (*pulumirpc.DiffResponse, error),
) (*pulumirpc.DiffResponse, error) {
	response, err := ask()
	if forcing := forcingIn(response); err == nil && len(forcing) > 0 {
		err = c.admit(ctx, journal.Step{Type: checkpoint.OpDeleting, URN: request.GetUrn(), ID: request.GetId(), Forcing: forcing})
	}
	return response, err
}

func forcingIn(diff *pulumirpc.DiffResponse) []string {
	if diff.GetChanges() == pulumirpc.DiffResponse_DIFF_NONE {
		return nil
	}

	forcing := slices.Clone(diff.GetReplaces())
	for _, field := range slices.Sorted(maps.Keys(diff.GetDetailedDiff())) {
		if strings.HasSuffix(diff.GetDetailedDiff()[field].GetKind().String(), "_REPLACE") && !slices.Contains(forcing, field) {
			forcing = append(forcing, field)
		}
	}
	return forcing
}

func (c *cloudShims) create(
	ctx context.Context, request *pulumirpc.CreateRequest, ask func() (*pulumirpc.CreateResponse, error),
) (*pulumirpc.CreateResponse, error) {
	if err := c.admit(ctx, journal.Step{Type: checkpoint.OpCreating, URN: request.GetUrn()}); err != nil {
		return nil, err
	}
	response, err := ask()
	c.noteMade(request.GetUrn(), response.GetId(), response.GetProperties())
	return response, err
}

// read is for an import or a get. One that has the resource's inputs is the refresh that some providers ask for before an update.
func (c *cloudShims) read(
	_ context.Context, request *pulumirpc.ReadRequest, ask func() (*pulumirpc.ReadResponse, error),
) (*pulumirpc.ReadResponse, error) {
	response, err := ask()
	if len(request.GetInputs().GetFields()) == 0 {
		c.noteMade(request.GetUrn(), response.GetId(), response.GetProperties())
	}
	return response, err
}

func (c *cloudShims) noteMade(urn, id string, outputs *structpb.Struct) {
	if id != "" && resource.URN(urn).IsValid() {
		arn := outputs.GetFields()["arn"].GetStringValue()
		c.Made(urn, checkpoint.CloudID{Type: string(resource.URN(urn).Type()), ID: id, ARN: arn})
	}
}

func (c *cloudShims) update(
	ctx context.Context, request *pulumirpc.UpdateRequest, ask func() (*pulumirpc.UpdateResponse, error),
) (*pulumirpc.UpdateResponse, error) {
	if err := c.admit(ctx, journal.Step{Type: checkpoint.OpUpdating, URN: request.GetUrn(), ID: request.GetId()}); err != nil {
		return nil, err
	}
	return ask()
}

func (c *cloudShims) delete(
	ctx context.Context, request *pulumirpc.DeleteRequest, ask func() (*emptypb.Empty, error),
) (*emptypb.Empty, error) {
	switch err := c.admit(ctx, journal.Step{Type: checkpoint.OpDeleting, URN: request.GetUrn(), ID: request.GetId()}); {
	case errors.Is(err, journal.ErrRetained):
		return &emptypb.Empty{}, nil
	case err != nil:
		return nil, err
	default:
		return ask()
	}
}
