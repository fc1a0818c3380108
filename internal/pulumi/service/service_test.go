package service_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate/client"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/pulumicloud"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/pulumi/service"
	"github.com/belay/belay/internal/store/bucket"
)

const stateKey = ".pulumi/stacks/shop/dev.json"

func connect(t *testing.T, address string) *service.Stack {
	stack, err := service.Connect(t.Context(), address, checkpointtest.Name(),
		service.Login{Environ: []string{"PULUMI_ACCESS_TOKEN=" + pulumicloud.Token}})
	require.NoError(t, err)
	return stack
}

func newStack(t *testing.T) *service.Stack {
	cloud := pulumicloud.Start()
	t.Cleanup(cloud.Close)

	stack := connect(t, cloud.URL)
	owner := client.NewClient(cloud.URL, pulumicloud.Token, false,
		diag.DefaultSink(io.Discard, io.Discard, diag.FormatOptions{Color: colors.Never}))
	_, _, err := owner.CreateStack(t.Context(), stack.ID, nil, nil, nil, nil)
	require.NoError(t, err)
	return stack
}

func TestOrganizationIsNamedOrTheDefault(t *testing.T) {
	stack := newStack(t)
	require.Equal(t, pulumicloud.Organization, stack.ID.Owner)

	_, err := connect(t, stack.API+"/other").Over(nil).Read(t.Context(), stateKey)
	require.ErrorIs(t, err, bucket.ErrNotFound)

	_, err = service.Connect(t.Context(), stack.API, checkpointtest.Name(), service.Login{})
	require.ErrorContains(t, err, "no access token")
}

func TestStateIsWrittenOnlyOverTheVersionThatWasRead(t *testing.T) {
	stack := newStack(t)
	ours, theirs := stack.Over(nil), stack.Over(nil)
	holding := func(name string) []byte {
		return checkpointtest.New(checkpointtest.Entry(ot.ConfigMap(name), name)).Bytes()
	}

	require.NoError(t, theirs.Write(t.Context(), stateKey, holding("theirs")))
	require.True(t, fault.Is(ours.Write(t.Context(), stateKey, holding("ours")), fault.EngineLock))

	data, err := ours.Read(t.Context(), stateKey)
	require.NoError(t, err)
	stored, err := checkpoint.Parse(data)
	require.NoError(t, err)
	require.Contains(t, stored.Resources(), ot.ConfigMap("theirs"))
	require.NoError(t, ours.Write(t.Context(), stateKey, holding("ours")))
}

func TestKeySealsMoreThanTheServiceTakes(t *testing.T) {
	stack, snapshot := newStack(t), strings.Repeat("CANARY", 100_000)
	sealed, err := stack.Key().EncryptValue(t.Context(), snapshot)
	require.NoError(t, err)
	require.NotContains(t, sealed, "CANARY")

	opened, err := stack.Key().DecryptValue(t.Context(), sealed)
	require.NoError(t, err)
	require.Equal(t, snapshot, opened)

	_, err = newStack(t).Key().DecryptValue(t.Context(), sealed)
	require.Error(t, err, "another stack's key")
}

func TestASecretForTheStateIsOneThatTheServiceOpens(t *testing.T) {
	key := newStack(t).Key()
	secret, err := checkpoint.Encrypt(t.Context(), key, "CANARY")
	require.NoError(t, err)
	ciphertext := fmt.Sprint(secret["ciphertext"])
	_, err = base64.StdEncoding.DecodeString(ciphertext)
	require.NoError(t, err, "the engine decodes it before it asks the service")

	opened, err := key.DecryptValue(t.Context(), ciphertext)
	require.NoError(t, err)
	require.JSONEq(t, `"CANARY"`, opened)
}
