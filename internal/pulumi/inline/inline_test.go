package inline_test

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/checkpoint"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/pulumi/inline"
)

// monitor keeps what a program registers, by name.
type monitor struct {
	mu         sync.Mutex
	registered map[string]pulumi.MockResourceArgs
}

func (m *monitor) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.registered[args.Name] = args
	return "id", args.Inputs, nil
}

func (*monitor) Call(pulumi.MockCallArgs) (resource.PropertyMap, error) {
	return nil, errors.ErrUnsupported
}

func run(program pulumi.RunFunc) (map[string]pulumi.MockResourceArgs, error) {
	m := &monitor{registered: map[string]pulumi.MockResourceArgs{}}
	return m.registered, pulumi.RunErr(program, pulumi.WithMocks("shop", "dev", m))
}

func TestAnObjectIsRegisteredByItsIdentityOnThePinnedProvider(t *testing.T) {
	t.Setenv("KUBECONFIG", "/of/the/user")
	secret := inline.Resource{Object: ot.New(ot.Secret("s")).With("data.key", "dg==").Build(), Hidden: []string{"data"}}

	registered, err := run(inline.Objects(t.Context(), func(_ context.Context, apply func(inline.Resource) error) error {
		return apply(secret)
	}))

	require.NoError(t, err)
	require.Equal(t, "kubernetes:core/v1:Secret", registered["ns/s"].TypeToken)
	require.True(t, registered["ns/s"].Inputs["data"].IsSecret())
	require.Contains(t, registered["ns/s"].Provider, checkpoint.ProviderType+"::"+checkpoint.Pinned)
	require.NotContains(t, registered[checkpoint.Pinned].Inputs, resource.PropertyKey("kubeconfig"))
}

func TestAProgramStartsOnceItsProviderIsKnown(t *testing.T) {
	var provider string
	var exports []string
	pinning := inline.Pinning{Registered: func(p string) { provider = p }, Exports: func(names []string) { exports = names }}

	_, err := run(inline.Pinned(func(ctx *pulumi.Context) error {
		ctx.Export("provider "+provider, pulumi.String(""))
		return nil
	}, pinning))

	require.NoError(t, err)
	urn := "urn:pulumi:dev::shop::" + checkpoint.ProviderType + "::" + checkpoint.Pinned
	require.Equal(t, []string{"provider " + urn + "::id"}, exports)
}
