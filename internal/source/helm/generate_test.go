package helm_test

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/source/helm"
)

// release goes through the revisions of a chart, each of which knows the one before it only as that was stored.
type release struct {
	*testing.T
	last       *helm.Rendering
	regenerate []object.Ref
}

// fields has a rendering's values by the object's name and the field's own, with a Secret's decoded.
type fields map[string]string

func (r *release) try(template, values string) (*helm.Rendering, error) {
	dir := r.TempDir()
	require.NoError(r, os.CopyFS(dir, fstest.MapFS{
		"Chart.yaml":         {Data: []byte("{apiVersion: v2, name: app, version: 1.0.0}")},
		"templates/all.yaml": {Data: []byte(template)},
	}))
	chart, err := helm.Load(r.Context(), helm.Source{Chart: dir}, ot.Release("app"), ot.Parse(r.T, values).Object)
	require.NoError(r, err)

	revision, deployed := helm.Revision{Number: 1}, helm.Deployed{Regenerate: r.regenerate}
	if r.last != nil {
		revision = helm.Revision{Number: 2, Upgrade: true}
		deployed.Renderings = []*helm.Rendering{r.last}
	}
	return chart.Generate(r.Context(), helm.Cluster{}, revision, deployed)
}

func (r *release) deploy(template, values string) fields {
	r.Helper()
	rendering, err := r.try(template, values)
	require.NoError(r, err)
	r.last, err = helm.ParseRendering(rendering.Encode())
	require.NoError(r, err)

	found := fields{}
	for _, file := range rendering.Files() {
		o := ot.Parse(r.T, file.Text)
		for field := range object.Fields(nil, o.Object) {
			value := fmt.Sprint(field.Value)
			if o.GetKind() == "Secret" && field.Path[0].Field == "data" {
				plain, err := base64.StdEncoding.DecodeString(value)
				require.NoError(r, err)
				value = string(plain)
			}
			found[o.GetName()+"."+field.Path[len(field.Path)-1].Field] = value
		}
	}
	return found
}

// asHelmRecordsIt forgets all of the last revision but its manifest.
func (r *release) asHelmRecordsIt() { r.last = &helm.Rendering{Manifest: r.last.Manifest} }

func secret(name string, lines ...string) string {
	return "\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: " + name + "}\ndata:\n  " + strings.Join(lines, "\n  ") + "\n"
}

func configMap(name string, lines ...string) string {
	return strings.Replace(secret(name, lines...), "Secret", "ConfigMap", 1)
}

func TestAnyDrawOutlivesAnyOtherChange(t *testing.T) {
	draws := []string{`randAlphaNum 20`, `randAlpha 8 | lower`, `randNumeric 12`, `randAscii 24`, `randBytes 16`, `uuidv4`,
		`randAlphaNum 16 | sha256sum`, `randAlphaNum 32 | trunc 10`, `randAlphaNum 16 | b64enc`, `randInt 100000 999999999 | toString`,
		`printf "%s-%s" (randAlpha 6) (randAlpha 6)`, `genPrivateKey "ed25519"`, `.Values.unset | default (randAlphaNum 16)`,
		`printf "redis://:%s@cache" (randAlphaNum 16)`, `tpl "{{ randAlphaNum 12 }}" .`}

	ot.ForSeeds(t, 60, func(t *testing.T, dice ot.Dice) {
		r, deployed := &release{T: t}, fields{}
		var lines []string
		for round := range 4 {
			key := fmt.Sprint("key", round)
			lines = append(lines, fmt.Sprintf("%s: {{ %s | b64enc }}", key, ot.Pick(dice, draws...)))
			dice.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })

			now := r.deploy(configMap("c", "round: r{{ .Values.round }}")+secret("s", lines...), fmt.Sprintf("{round: %d}", round))
			deployed["s."+key] = now["s."+key]
			require.Subset(t, now, deployed, lines)
			require.Equal(t, fmt.Sprint("r", round), now["c.round"])
			if dice.OneIn(2) {
				r.asHelmRecordsIt()
			}
		}
	})
}

func TestAPasswordStaysInsideATextThatChanges(t *testing.T) {
	template := `{{ $password := randAlphaNum 16 }}` +
		secret("s", `url: {{ printf "postgres://shop:%s@%s/shop" $password .Values.host | b64enc }}`) +
		configMap("c", `ini: "[db]\nhost = {{ .Values.host }}\nlogin = {{ $password }}\nsalt = {{ randAlphaNum 16 }}\n"`)
	r := &release{T: t}
	before := r.deploy(template, "{host: first}")
	r.asHelmRecordsIt()
	after := r.deploy(template, "{host: second.example}")

	for _, name := range []string{"s.url", "c.ini"} {
		require.Equal(t, strings.ReplaceAll(before[name], "first", "second.example"), after[name])
	}
}

func TestAValueThatTheUserGivesWins(t *testing.T) {
	template := secret("s", `password: {{ .Values.password | default (randAlphaNum 16) | b64enc }}`)
	r := &release{T: t}
	r.deploy(template, "{}")
	require.Equal(t, "mine", r.deploy(template, "{password: mine}")["s.password"])
	require.Equal(t, "mine", r.deploy(template, "{}")["s.password"], "it is the deployed one now")
}

func TestOnlyWhatIsNamedIsGeneratedAnew(t *testing.T) {
	template := secret("a", `key: {{ randAlphaNum 16 | b64enc }}`) + secret("b", `key: {{ randAlphaNum 16 | sha1sum | b64enc }}`)
	for name, want := range map[object.Ref][2]bool{
		ot.Secret("a"): {true, false}, ot.Secret("b"): {false, true}, ot.Secret("*"): {true, true}, ot.Release("app"): {true, true},
	} {
		r := &release{T: t}
		before := r.deploy(template, "{}")
		r.regenerate = []object.Ref{name}
		after := r.deploy(template, "{}")
		require.Equal(t, want, [2]bool{before["a.key"] != after["a.key"], before["b.key"] != after["b.key"]}, name)
	}

	require.NoError(t, helm.CheckRegenerate([]object.Ref{ot.Secret("*")}, []object.Ref{ot.Secret("a")}))
	require.ErrorContains(t, helm.CheckRegenerate([]object.Ref{ot.Secret("c")}, []object.Ref{ot.Secret("a")}), "Secret/ns/c")
}

func TestAHashStaysWhileItIsOneOfThePassword(t *testing.T) {
	template := secret("s", `users: {{ htpasswd "admin" .Values.password | b64enc }}`)
	r := &release{T: t}
	before := r.deploy(template, "{password: first}")
	require.Equal(t, before, r.deploy(template, "{password: first, other: 1}"))

	hash := strings.TrimPrefix(r.deploy(template, "{password: second}")["s.users"], "admin:")
	require.NoError(t, bcrypt.CompareHashAndPassword([]byte(hash), []byte("second")))
}

func TestAnAuthorityStaysAndSignsWhatIsAskedNext(t *testing.T) {
	template := `{{ $ca := genCA "ca" 365 }}{{ $leaf := genSignedCert "shop" nil (list .Values.host) 365 $ca }}` +
		secret("s", `ca: {{ $ca.Cert | b64enc }}`, `crt: {{ $leaf.Cert | b64enc }}`, `key: {{ $leaf.Key | b64enc }}`)
	r := &release{T: t}
	before := r.deploy(template, "{host: a.example}")
	require.Equal(t, before, r.deploy(template, "{host: a.example, other: 1}"))
	require.Len(t, r.last.Expiries, 2)

	after := r.deploy(template, "{host: b.example}")
	require.Equal(t, before["s.ca"], after["s.ca"])
	leaf, err := tls.X509KeyPair([]byte(after["s.crt"]), []byte(after["s.key"]))
	require.NoError(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(before["s.ca"]))
	_, err = leaf.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "b.example"})
	require.NoError(t, err)

	// Helm's records do not have the authority's key.
	r.asHelmRecordsIt()
	require.Equal(t, after, r.deploy(template, "{host: b.example}"))
	_, err = r.try(template, "{host: c.example}")
	require.True(t, fault.Is(err, fault.Protected), err)

	r.regenerate = []object.Ref{ot.Secret("s")}
	require.NotEqual(t, before["s.ca"], r.deploy(template, "{host: c.example}")["s.ca"])
}

func TestAChecksumChangesOnlyWithTheSettingsOfItsPods(t *testing.T) {
	template := `{{ define "s" }}` + secret("s", `key: {{ randAlphaNum 16 | b64enc }}`, `user: {{ .Values.user | b64enc }}`) +
		`{{ end }}{{ include "s" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: d}
spec:
  replicas: {{ .Values.replicas }}
  template:
    metadata: {annotations: {checksum: {{ include "s" . | sha256sum | quote }} }}
    spec: {containers: [{envFrom: [{secretRef: {name: s}}]}]}`

	for _, fromHelm := range []bool{false, true} {
		r := &release{T: t}
		before := r.deploy(template, "{user: first, replicas: 1}")
		if fromHelm {
			r.asHelmRecordsIt()
		}
		require.Equal(t, before["d.checksum"], r.deploy(template, "{user: first, replicas: 2}")["d.checksum"])

		after := r.deploy(template, "{user: second, replicas: 2}")
		require.NotEqual(t, before["d.checksum"], after["d.checksum"])
		require.Equal(t, before["s.key"], after["s.key"])

		r.regenerate = []object.Ref{ot.Secret("s")}
		require.NotEqual(t, after["d.checksum"], r.deploy(template, "{user: second, replicas: 2}")["d.checksum"])
	}
}

func TestAValueThatCannotBeKeptIsRefused(t *testing.T) {
	template := secret("s", `key: {{ printf "%s%s" .Values.user (randAlphaNum 16) | sha256sum | b64enc }}`)
	r := &release{T: t}
	r.deploy(template, "{user: first}")

	_, err := r.try(template, "{user: second}")
	require.True(t, fault.Is(err, fault.Protected), err)
	require.ErrorContains(t, err, "Secret/ns/s cannot keep a value")
}

func TestWhatAChartMakesOfASecretIsKnown(t *testing.T) {
	r := &release{T: t}
	shown := r.deploy(configMap("c", `basic: {{ printf "%s:%s" .Values.user .Values.password | b64enc }}`,
		`loud: {{ .Values.password | upper }}`, `drawn: {{ randAlpha 12 }}`, `user: {{ .Values.user | upper }}`,
		`part: "{{ (fromJson .Values.token).id }}"`), `{user: admin, password: hunter22, token: '{"id": "inside"}'}`)
	require.ElementsMatch(t, []string{shown["c.basic"], shown["c.loud"], shown["c.drawn"], "inside"}, r.last.Derived)
}

func TestABlockKeepsTheBlankLinesThatHelm4GaveIt(t *testing.T) {
	template := configMap("a", "text: |+", "  {{ .Values.first }}", "  last") + configMap("b", "text: |+", "  last")
	r := &release{T: t}
	require.Subset(t, r.deploy(template, "{first: one}"), fields{"a.text": "one\nlast\n", "b.text": "last\n"})

	r.last = &helm.Rendering{Manifest: strings.ReplaceAll(r.last.Manifest, "last\n", "last\n\n")}
	for range 2 {
		require.Subset(t, r.deploy(template, "{first: two}"), fields{"a.text": "two\nlast\n\n", "b.text": "last\n\n"})
	}
}

func TestAGeneratedArgumentStaysAsOthersComeAndGo(t *testing.T) {
	const template = `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {args: [{{ range .Values.flags }}{{ . }}, {{ end }}
		--cookie={{ randAlphaNum 16 }}, --salt={{ randAlphaNum 16 }}, --key, k{{ randAlphaNum 16 }}, {{ .Values.last }} ]}}`
	drawn := regexp.MustCompile(`(?s)--cookie=\w+, --salt=\w+, --key, \w+`)

	ot.ForSeeds(t, 20, func(t *testing.T, dice ot.Dice) {
		r, first := &release{T: t}, ""
		for range 4 {
			flags := strings.Join([]string{"--debug", "--cookies=many", "--key-file", "other"}[dice.IntN(5):], ", ")
			r.deploy(template, fmt.Sprintf("{flags: [%s], last: v%d}", flags, dice.Int32()))
			first = cmp.Or(first, drawn.FindString(r.last.Manifest))
			require.Contains(t, r.last.Manifest, first)
		}
		require.NotEmpty(t, first)
	})
}

func TestEachElementOfAListKeepsItsOwnPassword(t *testing.T) {
	const user = "login: {{ . }}, role: {{ $.Values.role }}, password: {{ randAlpha 16 }}"
	each := func(text string) string { return "{{ range .Values.users }}" + text + "{{ end }}" }
	templates := []string{
		"{apiVersion: a.example/v1, kind: A, metadata: {name: a}, users: [" + each("{ "+user+" }, ") + "]}",
		configMap("c", "users: |"+each("\n    - "+strings.ReplaceAll(user, ", ", "\n      "))),
		configMap("c", "users: |"+each("\n    "+user)),
	}
	entry := regexp.MustCompile(`login: (\w+),?\s+role: \w+,?\s+password: (\w+)`)

	ot.ForSeeds(t, 60, func(t *testing.T, dice ot.Dice) {
		r, template := &release{T: t}, ot.Pick(dice, templates...)
		deployed, holders := map[string]string{}, map[string]string{}
		for round := range 4 {
			users := []string{"alice", "bob", "carl", "dave", "erin"}
			dice.Shuffle(len(users), func(i, j int) { users[i], users[j] = users[j], users[i] })
			r.deploy(template, fmt.Sprintf("{users: [%s], role: r%d}", strings.Join(users[dice.IntN(3):], ", "), round))

			now := map[string]string{}
			for _, match := range entry.FindAllStringSubmatch(r.last.Manifest, -1) {
				user, password := match[1], match[2]
				require.Equal(t, cmp.Or(deployed[user], password), password, user)
				require.Equal(t, cmp.Or(holders[password], user), user)
				now[user] = password
				holders[password] = user
			}
			require.Greater(t, len(now), 2)
			deployed = now
		}
	})
}

func TestADrawThatIsEscapedOrHashedStays(t *testing.T) {
	for _, draw := range []string{`dict "k" (randAscii 6) | toJson`, `randAscii 6 | urlquery | printf "x:%s"`,
		`printf "%s%s" (randAlpha 2) (randAscii 6 | quote)`} {
		r := &release{T: t}
		template := secret("s", "key: {{ "+draw+" | b64enc }}")
		first := r.deploy(template, "{}")
		for round := range 20 {
			require.Equal(t, first, r.deploy(template, fmt.Sprintf("{round: %d}", round)), draw)
		}
	}
}

func TestAValueStaysWholeUnderAnotherEncoding(t *testing.T) {
	r := &release{T: t}
	first := r.deploy(secret("s", `key: {{ randAlphaNum 10 | b64enc }}`), "{}")["s.key"]
	second := r.deploy(secret("s", `key: {{ randAlphaNum 10 | b64enc | b64enc }}`), "{}")["s.key"]
	require.Equal(t, base64.StdEncoding.EncodeToString([]byte(first)), second)
}
