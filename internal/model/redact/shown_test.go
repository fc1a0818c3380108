package redact_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/redact"
)

func TestImagesAndVersionLabelsAreShown(t *testing.T) {
	masks := redact.Masks{Known: &redact.Redactor{}, Values: []*redact.Redactor{{}}}
	masks.Known.Add("surely-secret")
	masks.Values[0].Add("from-values")

	shown := masks.Value(nil, ot.Parse(t, `
kind: Thing
metadata: {labels: {app.kubernetes.io/version: from-values, team: from-values}}
data: {image: from-values, from-values: 1}
spec: {containers: [{image: "a.example:5000/shop:from-values"}, {image: "shop:surely-secret"},
	{image: "me:from-values@host"}]}`).Object)
	require.Equal(t, ot.Parse(t, `
kind: Thing
metadata: {labels: {app.kubernetes.io/version: from-values, team: "[secret]"}}
data: {image: "[secret]", "[secret]": 1}
spec: {containers: [{image: "a.example:5000/shop:from-values"}, {image: "shop:[secret]"},
	{image: "me:[secret]@host"}]}`).Object, shown)
}

func TestTelltaleValues(t *testing.T) {
	values := ot.Parse(t, `
kind: Values
region: europe-west
enabled: true
auth: {enabled: true, existingSecret: the-name, rootPassword: by-key}
credentials: [{user: below-key}]
pinToken: 12345
env: [{name: API_TOKEN, value: by-variable}, {name: MODE, value: production}]
url: postgres://app:in%2Furl@db/shop
file: "level = information\npassword = in-a-file"
args: [--password, after-flag, --verbose, plain]
header: "Authorization: Bearer in-header"
repo: https://as-the-user@git.example
pepper: lands-in-secret`)
	rendered := ot.Parse(t, `{apiVersion: v1, kind: Secret, stringData: {config: "pepper=lands-in-secret"}}`)

	found := redact.Telltale(values.Object, []*object.Object{rendered})
	slices.Sort(found)
	require.Equal(t, []string{"12345", "after-flag", "as-the-user", "below-key", "by-key", "by-variable", "in%2Furl", "in-a-file",
		"in-header", "in/url", "lands-in-secret"}, slices.Compact(found))
}
