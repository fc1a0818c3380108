package engine

import (
	"testing"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
)

func TestOnlyANeedlessReplacementBecomesAnUpdate(t *testing.T) {
	r := &redirection{Redirect: Redirect{InPlace: map[string]bool{checkpoint.KeyOf("needless", "id"): true}}}
	replaces := func() (*pulumirpc.DiffResponse, error) {
		return &pulumirpc.DiffResponse{Changes: pulumirpc.DiffResponse_DIFF_SOME, Replaces: []string{"spec.selector"}}, nil
	}

	for urn, want := range map[string][]string{"needless": nil, "other": {"spec.selector"}} {
		response, err := r.diff(t.Context(), &pulumirpc.DiffRequest{Urn: urn, Id: "id"}, replaces)
		require.NoError(t, err)
		require.Equal(t, pulumirpc.DiffResponse_DIFF_SOME, response.GetChanges())
		require.Equal(t, want, response.GetReplaces())
	}
}
