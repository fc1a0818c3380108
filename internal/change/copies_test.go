package change_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/inventory"
	ot "github.com/belay/belay/internal/object/objecttest"
	"github.com/belay/belay/internal/redact"
)

func TestACopyOfASecretIsEncryptedButNotWithheld(t *testing.T) {
	known := &redact.Redactor{}
	known.Add("postgres")
	known.AddEchoes("4711", "1", "true")

	for content, isCopy := range map[string]bool{
		`{spec: {url: "pg://postgres@db"}}`:                  true,
		`{spec: {encoded: cG9zdGdyZXM=}}`:                    true,
		`{spec: {image: "postgres:16"}}`:                     true,
		`{spec: {pin: "4711"}}`:                              true,
		`{spec: {}, metadata: {annotations: {a: postgres}}}`: true,
		`{spec: {replicas: 1, paused: true, port: 47110}}`:   false,
	} {
		c := &change.Change{Workload: "app"}
		c.Declared = ot.Parse(t, content)
		c.Sent = c.Declared
		c.NoteSecrets(known, inventory.Inventory{}, drift.Rules{}, nil)
		require.Equal(t, isCopy, len(c.Hidden) > 0, content)
		require.False(t, c.Secret, content)
	}
}
