package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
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
		c := &plan.Change{Origin: plan.Origin{Workload: "app"}, Desired: ot.Parse(t, content)}
		c.NoteSecrets(known, inventory.Inventory{}, diff.Rules{}, nil)
		require.Equal(t, isCopy, len(c.Secrets.Hidden) > 0, content)
		require.False(t, c.Secrets.Withheld, content)
	}
}
