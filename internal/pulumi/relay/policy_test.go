package relay

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/object/objecttest"
)

// steered is a provider's view of a cluster through a policy. No permit is in its way.
type intercepted struct {
	dynamic.ResourceInterface
	server  *clustertest.Server
	network *clustertest.Faults
}

func intercept(t *testing.T, policy Policy) intercepted {
	server := clustertest.New()
	network := clustertest.NewFaults(server)
	config := server.Config()
	config.Transport = &interceptor{Policy: policy, client: connect(t, server), next: network}
	return intercepted{configMaps(config), server, network}
}

func holding(value string) *object.Object {
	return objecttest.New(settings()).With("data.k", value).Build()
}

func (s intercepted) apply(t *testing.T, manager, value string, dryRun ...string) error {
	_, err := s.Apply(t.Context(), settings().Name, holding(value), metav1.ApplyOptions{FieldManager: manager, DryRun: dryRun})
	return err
}

func (s intercepted) get(t *testing.T) (*object.Object, error) {
	return s.Get(t.Context(), settings().Name, metav1.GetOptions{})
}

func (s intercepted) stored() string { return object.String(s.server.Get(settings()), "data", "k") }

func TestExactTakesThePlaceOfAnApplyButNotOfADryRun(t *testing.T) {
	var rehearsed []*object.Object
	s := intercept(t, Policy{
		Exact:        func(object.Ref) (Apply, bool) { return Apply{Object: holding("exact"), Force: true}, true },
		SentAsDryRun: func(o *object.Object) { rehearsed = append(rehearsed, o) },
	})
	require.NoError(t, s.apply(t, "stack", "tried", metav1.DryRunAll))
	require.Equal(t, []*object.Object{holding("tried")}, rehearsed)

	require.NoError(t, s.server.Apply("someone", holding("theirs")))
	require.NoError(t, s.apply(t, "stack", "rounded"))
	require.Equal(t, "exact", s.stored())
}

func TestAPatchTakesFieldsOnlyIfThePolicySaysSo(t *testing.T) {
	s := intercept(t, Policy{Manager: "stack", Patch: func(_ context.Context, _ object.Ref, sent *object.Object) bool {
		return object.String(sent, "data", "k") == "allowed"
	}})
	require.NoError(t, s.server.Apply("someone", holding("theirs")))

	require.True(t, apierrors.IsConflict(s.apply(t, "patch", "other")))
	require.NoError(t, s.apply(t, "patch", "allowed"))
	require.Equal(t, "allowed", s.stored())
}

func TestWritesCanBeHeldBackOrEdited(t *testing.T) {
	s := intercept(t, Policy{
		BeforeApply: func(context.Context, object.Ref) error { return errors.New("not yet") },
		Edit: func(_ context.Context, ref object.Ref, sent *object.Object) (bool, error) {
			sent.Object["data"] = map[string]any{"k": "for " + ref.Name}
			return true, nil
		},
	})
	require.ErrorContains(t, s.apply(t, "stack", "v"), "not yet")
	require.Nil(t, s.server.Get(settings()))

	_, err := s.Create(t.Context(), holding("drawn"), metav1.CreateOptions{})
	require.NoError(t, err)
	require.Equal(t, "for settings", s.stored())
}

func TestDeletes(t *testing.T) {
	before := func(err error) Policy {
		return Policy{BeforeDelete: func(context.Context, object.Ref) error { return err }}
	}
	waited := func(context.Context, object.Ref) (bool, error) { return true, nil }
	for name, c := range map[string]struct {
		policy Policy
		answer func(error) bool
		stays  bool
	}{
		"plain":      {Policy{}, func(err error) bool { return err == nil }, false},
		"spared":     {before(ErrRetained), apierrors.IsNotFound, true},
		"held back":  {before(errors.New("no")), apierrors.IsMethodNotSupported, true},
		"waited for": {Policy{AfterDelete: waited}, apierrors.IsNotFound, false},
	} {
		s := intercept(t, c.policy)
		require.NoError(t, s.server.Apply("stack", holding("v")))

		err := s.Delete(t.Context(), settings().Name, metav1.DeleteOptions{})
		require.True(t, c.answer(err), "%s: %v", name, err)
		require.Equal(t, c.stays, s.server.Get(settings()) != nil, name)
	}
}

func TestSecrecy(t *testing.T) {
	for secrecy, want := range map[Secrecy][]string{
		Whole: {"in-a-copy", "in-a-note", "in-data"}, NoCopies: {"in-a-note", "in-data"}, NoNotes: {"in-data"}, Bare: nil,
	} {
		s := intercept(t, Policy{Secrecy: map[object.Ref]Secrecy{settings(): secrecy}})
		require.NoError(t, s.server.Create("kubectl", objecttest.New(settings()).With("data.k", "in-data").
			Annotated(corev1.LastAppliedConfigAnnotation, `{"data": {"k": "in-a-copy"}}`).Annotated("note", "in-a-note").Build()))

		told, err := s.get(t)
		require.NoError(t, err)
		require.Equal(t, s.server.Get(settings()).GetUID(), told.GetUID())
		require.ElementsMatch(t, want, regexp.MustCompile(`in-(a-copy|a-note|data)`).FindAllString(fmt.Sprint(told), -1), secrecy)
	}
}

func TestWhatHasFinishedIsThereUntilItIsWritten(t *testing.T) {
	s := intercept(t, Policy{Finished: map[object.Ref]*object.Object{settings(): holding("as it was")}})
	told, err := s.get(t)
	require.NoError(t, err)
	require.Equal(t, holding("as it was"), told)

	require.NoError(t, s.apply(t, "stack", "again"))
	require.NoError(t, s.server.Delete(settings()))
	_, err = s.get(t)
	require.True(t, apierrors.IsNotFound(err))
}

func TestOnlyTheServersOwn404IsConfirmed(t *testing.T) {
	s := intercept(t, Policy{ConfirmAbsence: true})
	_, err := s.get(t)
	require.True(t, apierrors.IsNotFound(err))

	s.network.Inject(clustertest.Fault{Answer: clustertest.ForeignNotFound})
	_, err = s.get(t)
	require.ErrorContains(t, err, "in the API server's place")
	require.False(t, apierrors.IsNotFound(err))
}
