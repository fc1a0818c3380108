package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/belay/belay/internal/pulumi/shim"
)

// belay does not see another cloud's requests. But in a project its provider runs behind a shim, and so is asked for no delete
// that belay has not let through.

// Removal is the end of another cloud's resource, as its provider is about to hear of it.
type Removal struct {
	URN, ID string
	// Forcing holds the fields for which the provider asks for a replacement. Nothing has then been made or deleted yet.
	Forcing []string
}

func isOtherProvider(plugin string) bool {
	return strings.HasPrefix(plugin, shim.ProviderPrefix) && plugin != ProviderRole
}

func (r *redirection) cloudHooks() shim.Hooks {
	return shim.Hooks{
		pulumirpc.ResourceProvider_CheckConfig_FullMethodName: shim.Unary(r.checkCloudConfig),
		pulumirpc.ResourceProvider_Configure_FullMethodName:   shim.Unary(r.configureCloud),
		pulumirpc.ResourceProvider_Diff_FullMethodName:        shim.Unary(r.diffInCloud),
		pulumirpc.ResourceProvider_Delete_FullMethodName:      shim.Unary(r.deleteInCloud),
	}
}

func (r *redirection) noteShimmed(provider string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if urn := resource.URN(provider); urn.IsValid() { // An older CLI does not say which it configures.
		r.shimmed[string(urn.Type())] = true
	}
}

func (r *redirection) checkCloudConfig(
	_ context.Context, request *pulumirpc.CheckRequest, ask func() (*pulumirpc.CheckResponse, error),
) (*pulumirpc.CheckResponse, error) {
	r.noteShimmed(request.GetUrn())
	return ask()
}

func (r *redirection) configureCloud(
	_ context.Context, request *pulumirpc.ConfigureRequest, ask func() (*pulumirpc.ConfigureResponse, error),
) (*pulumirpc.ConfigureResponse, error) {
	r.noteShimmed(request.GetUrn())
	return ask()
}

func (r *redirection) diffInCloud(
	ctx context.Context, request *pulumirpc.DiffRequest, ask func() (*pulumirpc.DiffResponse, error),
) (*pulumirpc.DiffResponse, error) {
	response, err := ask()
	if forcing := forcingIn(response); err == nil && len(forcing) > 0 {
		err = r.admitRemoval(ctx, Removal{URN: request.GetUrn(), ID: request.GetId(), Forcing: forcing})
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

func (r *redirection) deleteInCloud(
	ctx context.Context, request *pulumirpc.DeleteRequest, ask func() (*emptypb.Empty, error),
) (*emptypb.Empty, error) {
	if err := r.admitRemoval(ctx, Removal{URN: request.GetUrn(), ID: request.GetId()}); err != nil {
		return nil, err
	}
	return ask()
}

func (r *redirection) admitRemoval(ctx context.Context, removal Removal) error {
	if r.Removing == nil {
		return nil
	}
	if err := r.Removing(ctx, removal); err != nil {
		return r.refuse(err)
	}
	return nil
}
