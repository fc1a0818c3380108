package engine

import (
	"context"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/belay/belay/internal/pulumi/shim"
)

// In a Secret the provider takes the data for secret, and forgets that a label or annotation was. These hooks mark those again.

func secretNoteHooks() shim.Hooks {
	return shim.Hooks{
		pulumirpc.ResourceProvider_Check_FullMethodName:  shim.Unary(checkKeepingSecrets),
		pulumirpc.ResourceProvider_Create_FullMethodName: shim.Unary(createKeepingSecrets),
		pulumirpc.ResourceProvider_Update_FullMethodName: shim.Unary(updateKeepingSecrets),
		pulumirpc.ResourceProvider_Read_FullMethodName:   shim.Unary(readKeepingSecrets),
	}
}

func checkKeepingSecrets(
	_ context.Context, request *pulumirpc.CheckRequest, ask func() (*pulumirpc.CheckResponse, error),
) (*pulumirpc.CheckResponse, error) {
	response, err := ask()
	if err != nil {
		return nil, err
	}
	return response, markNotes(request.GetUrn(), request.GetNews(), response.GetInputs())
}

func createKeepingSecrets(
	_ context.Context, request *pulumirpc.CreateRequest, ask func() (*pulumirpc.CreateResponse, error),
) (*pulumirpc.CreateResponse, error) {
	response, err := ask()
	if err != nil {
		return nil, err
	}
	return response, markNotes(request.GetUrn(), request.GetProperties(), response.GetProperties())
}

func updateKeepingSecrets(
	_ context.Context, request *pulumirpc.UpdateRequest, ask func() (*pulumirpc.UpdateResponse, error),
) (*pulumirpc.UpdateResponse, error) {
	response, err := ask()
	if err != nil {
		return nil, err
	}
	return response, markNotes(request.GetUrn(), request.GetNews(), response.GetProperties())
}

func readKeepingSecrets(
	_ context.Context, request *pulumirpc.ReadRequest, ask func() (*pulumirpc.ReadResponse, error),
) (*pulumirpc.ReadResponse, error) {
	response, err := ask()
	if err != nil {
		return nil, err
	}
	return response, markNotes(request.GetUrn(), request.GetInputs(), response.GetInputs(), response.GetProperties())
}

// markNotes edits the provider's answers about a Secret, so that what is secret in the metadata of its inputs is so in theirs.
func markNotes(urn string, inputs *structpb.Struct, answers ...*structpb.Struct) error {
	if resource.URN(urn).Type() != "kubernetes:core/v1:Secret" {
		return nil
	}
	given, err := plugin.UnmarshalProperties(inputs, whole())
	if err != nil || !given["metadata"].ContainsSecrets() {
		return err
	}

	for _, answer := range answers {
		if answer == nil {
			continue
		}
		answered, err := plugin.UnmarshalProperties(answer, whole())
		if err != nil {
			return err
		}
		markLike(given["metadata"], answered, "metadata")
		if copied := answered["__inputs"]; copied.IsObject() {
			markLike(given["metadata"], copied.ObjectValue(), "metadata")
		}

		marked, err := plugin.MarshalProperties(answered, whole())
		if err != nil {
			return err
		}
		answer.Fields = marked.GetFields()
	}
	return nil
}

func markLike(given resource.PropertyValue, parent resource.PropertyMap, name resource.PropertyKey) {
	switch answered := parent[name]; {
	case answered.IsNull(), answered.IsSecret():
	case given.IsObject() && answered.IsObject():
		for inner, value := range given.ObjectValue() {
			markLike(value, answered.ObjectValue(), inner)
		}
	case given.ContainsSecrets():
		parent[name] = resource.MakeSecret(answered)
	}
}
