package object_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/object"
	ot "github.com/belay/belay/internal/object/objecttest"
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
