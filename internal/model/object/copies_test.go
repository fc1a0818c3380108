package object_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func TestCopiesOfASecretAreDropped(t *testing.T) {
	secret := ot.Parse(t, `{kind: Secret, data: {long: aHVudGVyMjI=, short: dGVhbQ==}, metadata: {annotations: {
		kapp: '{"stringData": {"old": "x"}}', rancher: H4sIAAAA/x+A=, plain: 'was hunter22', encoded: 'aHVudGVyMjI=',
		declared: hunter22, owner: team, settings: '{"every": "1h"}'}}}`)

	require.True(t, object.DropCopies(secret, func(name string) bool { return name == "declared" }))
	require.Equal(t, map[string]string{"declared": "hunter22", "owner": "team", "settings": `{"every": "1h"}`},
		secret.GetAnnotations())
	require.False(t, object.DropCopies(secret, func(string) bool { return true }))
}

func TestCopiesOfAnyOtherObjectAreDropped(t *testing.T) {
	o := ot.Parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {annotations: {
		kubectl.kubernetes.io/last-applied-configuration: '{"kind":"Deployment","spec":{}}', declared: '{"spec": 1}', owner: team}}}`)

	require.True(t, object.DropCopies(o, func(name string) bool { return name == "declared" }))
	require.Equal(t, map[string]string{"declared": `{"spec": 1}`, "owner": "team"}, o.GetAnnotations())
}

func TestOnlyTheNotesThatSteerTheProviderReachTheState(t *testing.T) {
	o := ot.New(ot.Secret("a")).In(ot.Release("web")).Annotated("note", "hunter22").Marked(ot.OwnMark()).Build()
	bare := object.WithoutNotes(o)

	require.Equal(t, ot.OwnMark().Annotations(), bare.GetAnnotations())
	require.Empty(t, bare.GetLabels())
	require.Contains(t, o.GetAnnotations(), "note")
}
