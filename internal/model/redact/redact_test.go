package redact_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/redact"
)

func TestRedact(t *testing.T) {
	for name, c := range map[string]struct {
		secrets    []string
		text, want string
	}{
		"no secrets":           {nil, "plain", "plain"},
		"a very short one":     {[]string{"1"}, "1 of 10", "1 of 10"},
		"with a line end":      {[]string{"hunter2\n"}, "is hunter2.", "is [secret]."},
		"one starts another":   {[]string{"hunter", "hunter22"}, "hunter22", "[secret]"},
		"in a name that stays": {[]string{"postgres"}, "Service/postgres: postgres", "Service/postgres: [secret]"},
	} {
		var r redact.Redactor
		r.Add(c.secrets...)
		r.Exempt("Service/postgres")
		require.Equal(t, c.want, r.Redact(c.text), name)
	}
}

func TestNoFormOfASecretGetsThrough(t *testing.T) {
	ot.ForSeeds(t, 200, func(t *testing.T, dice ot.Dice) {
		var r redact.Redactor
		var users sync.WaitGroup
		for range 3 {
			secret := "<"
			for range 3 + dice.IntN(8) {
				secret += ot.Pick(dice, "a", "b", `"`, `\`, "\nc", "é")
			}
			secret += ">"

			users.Go(func() {
				r.Add(secret)
				text := fmt.Sprintf("%s, %q, %s", secret, secret, base64.StdEncoding.EncodeToString([]byte(secret)))
				assert.Equal(t, `[secret], "[secret]", [secret]`, r.Redact(text))
			})
		}
		users.Wait()
	})
}

func TestAddURL(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://ann:p@ss/word@db/x":      "postgres://ann:[secret]@db/x",
		"postgres://ann:100%zz@db":           "postgres://ann:[secret]@db",
		"azblob://state?sig=abcdef&region=x": "azblob://state?sig=[secret]&region=x",
		"s3://state?endpoint=host:9000":      "s3://state?endpoint=host:9000",
	} {
		var r redact.Redactor
		r.AddURL(address)
		require.Equal(t, want, r.Redact(address))
	}

	var r redact.Redactor
	r.AddURL("postgres://ann:pass%20word@db")
	require.Equal(t, redact.Mask, r.Redact("pass word"))
}

func TestRedactValueMasksACopy(t *testing.T) {
	var r redact.Redactor
	r.Add("hunter2")
	const text = "{args: [--password=hunter2, 3]}"
	value := ot.Parse(t, text).Object

	require.Equal(t, ot.Parse(t, "{args: ['--password=[secret]', 3]}").Object, r.RedactValue(value))
	require.Equal(t, ot.Parse(t, text).Object, value)
}

func TestWhatCouldBeASecret(t *testing.T) {
	values := ot.Parse(t, "{tag: v1, list: [long enough], auth: {user: anne, db: x}, apiKey: abcd, port: 123456789}")
	require.ElementsMatch(t, []string{"long enough", "anne", "abcd"}, redact.Candidates(values.Object, false))

	secret := ot.Parse(t, "{kind: Secret, data: {token: YWJjZA==, mode: YWJk, bad: '!'}, stringData: {password: hunter2}}")
	require.ElementsMatch(t, []string{"abcd", "hunter2"}, redact.InSecret(secret))
	require.Subset(t, redact.AllInSecret(secret), []string{"abcd", "YWJjZA==", "abd", "!", "hunter2"})

	secret.SetKind("ConfigMap")
	require.Empty(t, redact.InSecret(secret))
}

func TestALogHoldsNoSecret(t *testing.T) {
	var r redact.Redactor
	r.Add("hunter2")
	var out strings.Builder
	logger := slog.New(redact.Handler(slog.NewTextHandler(&out, nil), r.Redact)).With("early", "hunter2").WithGroup("g")

	logger.Info("hunter2", "text", "hunter2", "error", errors.New("hunter2"), slog.Group("inner", "a", "hunter2"), "count", 3)

	require.NotContains(t, out.String(), "hunter2")
	require.Equal(t, 5, strings.Count(out.String(), redact.Mask))
	require.Contains(t, out.String(), "g.count=3")
}

func TestASecretIsMaskedWhateverItsLengthOrType(t *testing.T) {
	var r redact.Redactor
	r.Add(redact.Scalars(ot.Parse(t, "{pin: 12345678, count: 7, word: qzx, odd: 'a!', flag: true, rate: 0.25}").Object)...)

	value := ot.Parse(t, "{a: [12345678, '1.2345678e+07', 7, 'n=7', qzx, 'a!', true, 0.25], b: [77, qzxy, false]}")
	masked := ot.Parse(t, `{a: ["[secret]", "[secret]", "[secret]", "n=[secret]", "[secret]", "[secret]", "[secret]", "[secret]"],
		b: [77, qzxy, false]}`)
	require.Equal(t, masked.Object, r.RedactValue(value.Object))
	require.Equal(t, "7 of [secret]: Invalid value: [secret]: qzxy", r.Redact("7 of qzx: Invalid value: 7: qzxy"))
}

func TestCommonWordsAreMaskedOnlyWhereTheyAreTheSecret(t *testing.T) {
	var words, echoes redact.Redactor
	words.AddWords("prod", "secret")
	echoes.AddEchoes("prod", "80")

	require.Equal(t, "[secret] is no product", words.Redact("prod is no product"))
	require.Equal(t, "deploy prod: Invalid value: [secret]: {Value:[secret]}, value: 81",
		echoes.Redact(`deploy prod: Invalid value: "prod": {Value:80}, value: 81`))
}

func TestASecretIsMaskedAsTemplatesPrintIt(t *testing.T) {
	var r redact.Redactor
	r.Add(redact.Printed([]string{"can<&ary", "can'ary", `can"\ary`, "can@ary", "4815", "canary sings loudly"})...)
	for _, printed := range []string{`can\u003c\u0026ary`, `can''ary`, `can\'ary`, `can"\\ary`, "can%40ary", "4,815"} {
		require.Equal(t, redact.Mask, r.Redact(printed))
	}
	require.Equal(t, "[secret] [secret]\n  [secret]", r.RedactValue("canary sings\n  loudly"))
}
