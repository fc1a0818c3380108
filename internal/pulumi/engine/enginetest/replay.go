package enginetest

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// replayMonitor is an engine.Monitor.
type replayMonitor struct{ *monitor }

func wire() plugin.MarshalOptions {
	return plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true}
}

// RegisterResource finds the stack registered already.
func (m replayMonitor) RegisterResource(
	_ context.Context, request *pulumirpc.RegisterResourceRequest, _ ...grpc.CallOption,
) (*pulumirpc.RegisterResourceResponse, error) {
	response := &pulumirpc.RegisterResourceResponse{Urn: string(m.urnOf(request.GetParent(), request.GetType(), request.GetName()))}
	if request.GetType() == string(resource.RootStackType) {
		return response, nil
	}

	id, outputs, err := m.take(request)
	if err != nil {
		return nil, err
	}
	response.Id = id
	response.Object, err = plugin.MarshalProperties(outputs, wire())
	return response, err
}

// ReadResource refuses.
func (m replayMonitor) ReadResource(
	_ context.Context, request *pulumirpc.ReadResourceRequest, _ ...grpc.CallOption,
) (*pulumirpc.ReadResourceResponse, error) {
	return nil, unsupported("the read of " + request.GetName())
}

// RegisterResourceOutputs keeps only the stack's.
func (m replayMonitor) RegisterResourceOutputs(
	_ context.Context, request *pulumirpc.RegisterResourceOutputsRequest, _ ...grpc.CallOption,
) (_ *emptypb.Empty, err error) {
	if resource.URN(request.GetUrn()).Type() == resource.RootStackType {
		m.outputs, err = plugin.UnmarshalProperties(request.GetOutputs(), wire())
	}
	return &emptypb.Empty{}, err
}
