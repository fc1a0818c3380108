package redact_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/redact"
)

func shownWithPasswords(t *testing.T, text string) string {
	t.Helper()
	o := ot.Parse(t, text)
	shown, err := json.Marshal(redact.Masks{Known: &redact.Redactor{}}.WithPasswords(redact.PasswordsOf(o)).Value(nil, o.Object))
	require.NoError(t, err)
	return string(shown)
}

func TestWhatGivesItselfAwayAsAPasswordIsMasked(t *testing.T) {
	places := []string{
		`data: {DB_PASSWORD: %s}`,
		`data: {PGPASSWORD: %s}`,
		`spec: {auth: {clientSecret: %s}}`,
		`spec: {apiKey: {value: %s}}`,
		`spec: {passwords: {admin: %s}}`,
		`metadata: {annotations: {example.com/token: %s}}`,
		`env: [{name: API_TOKEN, value: %s}]`,
		`headers: [{name: Authorization, value: Bearer %s}]`,
		`args: [--password, %s]`,
		`args: [--db-password=%s]`,
		`command: [sh, -c, "run --token %s --fast"]`,
		`data: {url: "postgres://shop:%s@db/shop"}`,
		`data: {url: "https://a.example/hook?token=%s&x=1"}`,
		`data: {db: "shop:%s@tcp(db)/shop"}`,
		`data: {db: "Server=db;User Id=shop;Password=%s;Pooling=true"}`,
		`data: {app.yaml: "db:\n  password: %s\n  host: db\n"}`,
		`data: {app.json: '{"db":{"password":"%s"}}'}`,
		`data: {app.xml: "<db><password>%s</password></db>"}`,
		`data: {redis.conf: "port 6379\nrequirepass %s\n"}`,
		`data: {init.sql: "CREATE USER shop WITH PASSWORD '%s';"}`,
		`data: {pem: "-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----"}`,
		`args: [redis-server, --requirepass, %s]`,
		`{command: [mysqladmin], args: [ping, -p%s]}`,
		`exec: {command: [curl, -u, "admin:%s", localhost]}`,
		`params: [{key: db.password, value: %s}]`,
		`spec: {secrets: {stripe: %s}}`,
		`env: [{name: AUTH_SECRET, value: %s}]`,
		`metadata: {annotations: {example.com/client-secret: %s}}`,
		`data: {password: %[1]s, repeated: "sign in with %[1]s"}`,
	}
	ot.ForSeeds(t, 200, func(t *testing.T, dice ot.Dice) {
		password := "q" + object.Digest(dice.Int())[:5+dice.IntN(30)]
		for _, place := range places {
			shown := shownWithPasswords(t, fmt.Sprintf(place, password))
			require.NotContains(t, shown, password, place)
			require.Contains(t, shown, redact.Mask, place)
		}
	})
}

func TestOrdinaryValuesAreShown(t *testing.T) {
	for ordinary := range strings.Lines(`data: {LOG_LEVEL: debug, url: "https://db.example:5432/shop?ssl=true"}
env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db-login, key: password}}}]
env: [{name: PASSWORD_FILE, value: /keys/db}, {name: TOKEN_TTL, value: 24 hours}, {name: USE_AUTH, value: basic}]
env: [{name: PASSWORD, value: $(FROM_ELSEWHERE)}, {name: AUTH, value: "false"}]
spec: {automountServiceAccountToken: false, volumes: [{name: tls, secret: {secretName: shop-tls}}]}
spec: {tolerations: [{key: dedicated, value: batch}], existingSecret: db-login, imagePullSecrets: [{name: registry}]}
metadata: {labels: {auth: required}, annotations: {checksum/secret: 0a1b2c3d4e5f}}
data: {MAX_TOKEN: "1000", LLM_MAX_OUTPUT_TOKEN: "4096"}
metadata: {annotations: {cert-manager.io/inject-ca-from-secret: shop/ca, nginx.ingress.kubernetes.io/auth-secret: logins}}
metadata: {annotations: {nginx.ingress.kubernetes.io/proxy-ssl-secret: shop/ca, copy: '{"nginx.org/basic-auth-secret":"logins"}'}}
spec: {tolerations: [{key: auth, value: batch}], secrets: [db-login], vault: {secrets: {provider: vault, mountPath: /keys}}}
{command: [mysql], args: [-h, db, -P3306, -p, shop]}
args: [--password-stdin, --verbose, --token, --next]
data: {app.yaml: "password: {{ .Password }}\nbypass: always\ncompass: north"}
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {description: "the password: required"}}`) {
		require.NotContains(t, shownWithPasswords(t, ordinary), redact.Mask)
	}
}

func TestAFieldThatHasHeldASecretShowsOnlyWhatItKeeps(t *testing.T) {
	known := &redact.Redactor{}
	known.Add("hunter22")
	places := redact.PlacesIn(ot.Parse(t, `{env: [{name: a, value: x hunter22}, {name: b, value: x}], pin: "[secret]"}`), known)
	require.Len(t, places, 2)
	require.Equal(t, places, places.With(places))
	require.NotContains(t, fmt.Sprint(places), "env")

	live := ot.Parse(t, `{env: [{name: b, value: plain}, {name: a, value: x forgotten}], pin: 1234}`)
	wanted := ot.Parse(t, `{env: [{name: a, value: x y}]}`)
	require.Equal(t, ot.Parse(t, `{env: [{name: b, value: plain}, {name: a, value: "x [secret]"}], pin: "[secret]"}`).Object,
		places.Hide(nil, live.Object, wanted.Object))
	require.Equal(t, live.Object, redact.PlacesIn(nil).Hide(nil, live.Object, nil))
}
