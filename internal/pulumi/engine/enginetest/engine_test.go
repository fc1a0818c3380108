package enginetest_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/engine/enginetest"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/bucket/buckettest"
)

// stack is an empty one, on a cluster that has no permit in front of it.
type stack struct {
	*enginetest.Engine
	t       *testing.T
	server  *clustertest.Server
	network *clustertest.Faults
	backend *buckettest.Memory
	file    store.StateFile
	op      engine.Operation
	kill    chan struct{}
}

func withStack(t *testing.T, test func(*testing.T, *stack)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stack{t: t, server: clustertest.New(), backend: &buckettest.Memory{}, kill: make(chan struct{})}
		s.network = clustertest.NewFaults(s.server)
		s.file = store.StateFile{Bucket: s.backend, Name: checkpoint.Name{Project: "shop", Stack: "dev"}}
		s.Engine = enginetest.New(engine.Settings{Name: s.file.Name, Namespace: "default", Kill: s.kill}, s.backend)

		client, err := cluster.New(s.server.Config(), cluster.Options{QPS: -1, Logger: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		require.NoError(t, client.Discover(t.Context()))
		client.Config = s.server.Config()
		client.Config.Transport = s.network

		s.op = engine.Operation{Key: sealtest.Keyring("key").Key(), Routes: []engine.Route{{Client: client}}}
		require.NoError(t, s.file.Write(t.Context(), checkpoint.New(s.file.Name, s.op.Key.Provider)))
		test(t, s)
	})
}

// declared is a ConfigMap. One with no name gets a generated one.
type declared struct {
	resource, name string
	value          pulumi.Input
	options        []pulumi.ResourceOption
}

func named(name, value string, options ...pulumi.ResourceOption) declared {
	return declared{resource: name, name: name, value: pulumi.String(value), options: options}
}

func (s *stack) with(maps ...declared) engine.Operation {
	op := s.op
	op.Program = func(ctx *pulumi.Context) error {
		var provider struct{ pulumi.ProviderResourceState }
		errs := []error{ctx.RegisterResource(checkpoint.ProviderType, "provider", nil, &provider)}
		for _, m := range maps {
			inputs := pulumi.Map{"apiVersion": pulumi.String("v1"), "kind": pulumi.String("ConfigMap"), "data": pulumi.Map{"key": m.value}}
			if m.name != "" {
				inputs["metadata"] = pulumi.Map{"name": pulumi.String(m.name)}
			}
			var made struct{ pulumi.CustomResourceState }
			options := append(m.options, pulumi.Provider(&provider))
			errs = append(errs, ctx.RegisterResource("kubernetes:core/v1:ConfigMap", m.resource, inputs, &made, options...))
			ctx.Export(m.resource, m.value)
		}
		return errors.Join(errs...)
	}
	return op
}

// up returns the steps on objects, in their order.
func (s *stack) up(maps ...declared) []string {
	s.t.Helper()
	outcome, err := s.Up(s.t.Context(), s.with(maps...))
	require.NoError(s.t, err)
	return stepsOf(outcome)
}

func stepsOf(outcome engine.Outcome) (steps []string) {
	for _, step := range outcome.Steps {
		if strings.HasPrefix(step.Type, "kubernetes:") {
			steps = append(steps, fmt.Sprint(step.Op, " ", checkpoint.NameOf(step.URN)))
		}
	}
	return steps
}

func (s *stack) state() *checkpoint.State {
	state, err := s.file.Read(s.t.Context())
	require.NoError(s.t, err)
	return state
}

// values returns those of the live ConfigMaps, sorted.
func (s *stack) values() (values []string) {
	for _, o := range s.server.Objects() {
		if value := object.String(o, "data", "key"); value != "" {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

func configMap(name string) object.Ref {
	return object.Ref{Kind: "ConfigMap", Namespace: "default", Name: name}
}

func TestAPreviewFindsTheStepsOfAnUpdateAndChangesNothing(t *testing.T) {
	withStack(t, func(t *testing.T, s *stack) {
		s.up(named("same", "1"), named("edited", "2"), named("gone", "3"))
		next := []declared{named("same", "1"), named("edited", "4"), named("new", "5")}
		want := []string{"same same", "update edited", "create new", "delete gone"}

		before := s.backend.Contents("")
		previewed, err := s.Preview(t.Context(), s.with(next...), false)
		require.NoError(t, err)
		require.ElementsMatch(t, want, stepsOf(previewed))
		require.Equal(t, []string{"1", "2", "3"}, s.values())
		require.Equal(t, before, s.backend.Contents(""))

		require.ElementsMatch(t, want, s.up(next...))
		require.Equal(t, []string{"1", "4", "5"}, s.values())
	})
}

func TestAReplacementComesBeforeOrAfterItsDelete(t *testing.T) {
	withStack(t, func(t *testing.T, s *stack) {
		onEdit := pulumi.ReplaceOnChanges([]string{"data"})
		generated := func(value string) declared {
			return declared{resource: "a", value: pulumi.String(value), options: []pulumi.ResourceOption{onEdit}}
		}
		s.up(generated("1"))
		require.Equal(t, []string{"same a"}, s.up(generated("1")), "a generated name is kept")
		require.Equal(t, []string{"create-replacement a", "replace a", "delete-replaced a"}, s.up(generated("2")))
		require.Equal(t, []string{"2"}, s.values())

		first := pulumi.DeleteBeforeReplace(true)
		require.Equal(t, []string{"delete-replaced a", "replace a", "create-replacement a"}, s.up(named("a", "3", onEdit, first)))
		require.Equal(t, []string{"3"}, s.values())
	})
}

func TestAnAliasKeepsAnObjectAndProtectKeepsItFromGoing(t *testing.T) {
	withStack(t, func(t *testing.T, s *stack) {
		s.up(named("a", "1"))
		renamed := named("a", "1", pulumi.Aliases([]pulumi.Alias{{Name: pulumi.String("a")}}), pulumi.Protect(true))
		renamed.resource = "b"
		require.Equal(t, []string{"same b"}, s.up(renamed))

		_, err := s.Destroy(t.Context(), s.op)
		require.True(t, fault.Is(err, fault.Protected), err)
		require.Equal(t, []string{"1"}, s.values())
	})
}

func TestSecretsAreEncryptedInTheStateAndBlankInEvents(t *testing.T) {
	withStack(t, func(t *testing.T, s *stack) {
		hidden := declared{resource: "a", name: "a", value: pulumi.ToSecret("CANARY")}
		outcome, err := s.Up(t.Context(), s.with(hidden))
		require.NoError(t, err)
		require.Equal(t, []string{"CANARY"}, s.values())
		require.NotContains(t, fmt.Sprint(s.backend.Contents(""), outcome.Steps[2].New.Inputs), "CANARY")

		outputs, err := s.state().SecretOutputs(t.Context(), s.op.Key)
		require.NoError(t, err)
		require.JSONEq(t, `"CANARY"`, string(outputs["a"]))
		require.Equal(t, []string{"same a"}, s.up(hidden))
	})
}

func TestARefreshDropsWhatIsGoneAndShowsWhatWasEdited(t *testing.T) {
	withStack(t, func(t *testing.T, s *stack) {
		s.op.ForceApply = true
		maps := []declared{named("edited", "1"), named("gone", "2")}
		s.up(maps...)
		require.NoError(t, s.server.Delete(configMap("gone")))
		require.NoError(t, s.server.Edit("kubectl-edit", configMap("edited"), func(o *object.Object) {
			o.Object["data"] = map[string]any{"key": "by hand"}
		}))

		_, refreshErr := s.Refresh(t.Context(), s.op)
		require.NoError(t, refreshErr)
		require.Len(t, s.state().Resources(), 1)
		require.ElementsMatch(t, []string{"update edited", "create gone"}, s.up(maps...))
		require.Equal(t, []string{"1", "2"}, s.values())
	})
}

func TestAFailedStepStopsTheDeletes(t *testing.T) {
	withStack(t, func(t *testing.T, s *stack) {
		s.up(named("old", "1"))
		s.network.Inject(clustertest.Fault{Answer: clustertest.Status(http.StatusInternalServerError)})

		outcome, err := s.Up(t.Context(), s.with(named("new", "2")))
		require.ErrorContains(t, err, "ConfigMap/new")
		require.True(t, outcome.Failed[s.file.Name.URN("kubernetes:core/v1:ConfigMap", "new")])
		require.Equal(t, []string{"1"}, s.values())
		require.Empty(t, s.backend.Contents(".pulumi/locks"))
	})
}

func TestAKilledEngineLeavesItsPendingCreateAndItsLock(t *testing.T) {
	withStack(t, func(t *testing.T, s *stack) {
		s.network.Inject(clustertest.Fault{After: true, Answer: func(r *http.Request) (*http.Response, error) {
			close(s.kill)
			<-r.Context().Done()
			return nil, context.Cause(r.Context())
		}})

		_, err := s.Up(t.Context(), s.with(named("a", "1")))
		require.ErrorContains(t, err, "killed")
		require.Equal(t, []string{"1"}, s.values())
		require.Empty(t, s.state().Resources())
		require.EqualValues(t, apitype.OperationTypeCreating, s.state().Pending[0].Type)
		require.Len(t, s.backend.Contents(".pulumi/locks"), 1)
	})
}

func TestWhatItCannotDoIsRefused(t *testing.T) {
	withStack(t, func(t *testing.T, s *stack) {
		s.op.Program = func(ctx *pulumi.Context) error {
			var bucket struct{ pulumi.CustomResourceState }
			return ctx.RegisterResource("gcp:storage/bucket:Bucket", "bucket", nil, &bucket)
		}
		_, err := s.Up(t.Context(), s.op)
		require.ErrorContains(t, err, "the fake engine cannot handle the type gcp:storage/bucket:Bucket")
	})
}
