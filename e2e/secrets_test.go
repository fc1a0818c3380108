package e2e_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/getsops/sops/v3"
	"github.com/getsops/sops/v3/aes"
	sopsage "github.com/getsops/sops/v3/age"
	"github.com/getsops/sops/v3/cmd/sops/common"
	sopsconfig "github.com/getsops/sops/v3/config"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/orchestrator/result"
)

// writeEncrypted writes a file as `sops encrypt` does.
func writeEncrypted(p *project, name, content string, identity *age.X25519Identity) {
	store := common.DefaultStoreForPath(sopsconfig.NewStoresConfig(), name)
	branches, err := store.LoadPlainFile([]byte(strings.TrimPrefix(content, "---\n")))
	require.NoError(p.t, err)
	key, err := sopsage.MasterKeyFromRecipient(identity.Recipient().String())
	require.NoError(p.t, err)
	tree := sops.Tree{Branches: branches, Metadata: sops.Metadata{
		KeyGroups: []sops.KeyGroup{{key}}, Version: "3.11.0", UnencryptedSuffix: "_unencrypted", LastModified: time.Now(),
	}}
	dataKey, errs := tree.GenerateDataKey()
	require.Empty(p.t, errs)
	require.NoError(p.t, common.EncryptTree(common.EncryptTreeOpts{Tree: &tree, Cipher: aes.NewCipher(), DataKey: dataKey}))
	encrypted, err := store.EmitEncryptedFile(tree)
	require.NoError(p.t, err)
	p.write(name, string(encrypted))
}

func requireNoCanary(t *testing.T, where, content string) {
	t.Helper()
	for _, form := range []string{
		"CANARY", base64.StdEncoding.EncodeToString([]byte("CANARY")), world.first.Token, "9090909", "9.090909", "Ж1", "Ж2",
	} {
		if at := strings.Index(content, form); at >= 0 {
			t.Fatalf("a secret is in %s: %s", where, content[max(at-300, 0):min(at+100, len(content))])
		}
	}
}

// rejectsWith answers each write as an admission webhook would.
func rejectsWith(message string) proxy.Fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet {
			return false
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, `{"kind":"Status","apiVersion":"v1","status":"Failure","code":400,"message":%q}`,
			`admission webhook "strength" denied the request: `+message)
		return true
	}
}

func TestNoSecretIsEverInClear(t *testing.T) {
	p := newProject(t)
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	posted := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body json.RawMessage
		_ = json.NewDecoder(r.Body).Decode(&body)
		posted <- string(body)
		w.WriteHeader(http.StatusForbidden)
	}))
	defer hook.Close()
	p.env = append(p.env, "SOPS_AGE_KEY="+identity.String(), "HOOK="+hook.URL+"/CANARY",
		"GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY=out/summary")
	p.write("out/summary", "")
	sources := func(version string) {
		p.write("k8s/plain.yaml", secret("plain", "CANARY-plain"+version)+secret("adopted", "CANARY-adopted"))
		sealed := secret("sealed", "CANARY-sops"+version) + configMap("sealed", "CANARY-sops-config"+version)
		writeEncrypted(p, "k8s/sealed.yaml", sealed, identity)
		writeEncrypted(p, "overlay/sealed.yaml", configMap("overlaid", "CANARY-kustomize"+version), identity)
		writeEncrypted(p, "overlay/creds.env", "TOKEN=CANARY-dotenv"+version+"\n", identity)
		writeEncrypted(p, "overlay/creds.ini", "[main]\ntoken = CANARY-ini"+version+"\n", identity)
		writeEncrypted(p, "overlay/creds.bin", "\xffCANARY-binary"+version, identity)
		writeEncrypted(p, "values.yaml", "{sealed: CANARY-values"+version+", pin: 9090909"+version+", word: Ж"+version+"}", identity)
		p.workloads("app: {manifests: [k8s/]}", "overlay: {kustomize: overlay}",
			"chart: {helm: {chart: charts/app, valuesFiles: [values.yaml], values: {inline: CANARY-inline"+version+"}}}")
		p.setTop("notify: [{webhookEnv: HOOK}]")
	}
	p.write("overlay/kustomization.yaml", "resources: [sealed.yaml]\ngeneratorOptions: {disableNameSuffixHash: true}\n"+
		"secretGenerator: [{name: generated, envs: [creds.env], files: [creds.bin]}]\n"+
		"configMapGenerator: [{name: generated, files: [creds.ini]}]")
	p.chart("app", configMap("rendered", "{{ .Values.inline }} and {{ .Values.sealed }}")+secret("rendered", "{{ .Values.sealed }}")+
		configMap("short", "{{ int .Values.pin }} or {{ .Values.pin }}, {{ .Values.word }}"))
	p.apply(secret("adopted", "CANARY-adopted"))
	p.kubectl("annotate", "secret/adopted", `kapp.k14s.io/original={"stringData":{"password":"CANARY-earlier"}}`,
		"was=CANARY-adopted")
	check := func(code int, verb string, flags ...string) {
		t.Helper()
		o := p.belay(code, verb, flags...)
		requireNoCanary(t, verb, o.stdout+o.stderr)
		for _, dir := range []string{".belay", "tmp", "out"} {
			for file, content := range p.files(dir) {
				requireNoCanary(t, file+" after "+verb, content)
			}
		}
	}
	sources("1")
	check(0, "deploy", "--adopt")
	require.Equal(t, "CANARY-sops-config1", p.get("configmap/sealed", ".data.key"))
	require.Equal(t, "CANARY-inline1 and CANARY-values1", p.get("configmap/rendered", ".data.key"))
	require.Contains(t, p.get("configmap/generated", `.data.creds\.ini`), "token = CANARY-ini1")
	for key, want := range map[string]string{"TOKEN": "CANARY-dotenv1", `creds\.bin`: "\xffCANARY-binary1"} {
		require.Equal(t, base64.StdEncoding.EncodeToString([]byte(want)), p.get("secret/generated", ".data."+key))
	}
	check(0, "refresh")

	p.kubectl("patch", "secret/plain", "-p", `{"stringData":{"password":"CANARY-drift"}}`)
	p.kubectl("patch", "configmap/sealed", "-p", `{"data":{"key":"CANARY-drift"}}`)
	p.kubectl("patch", "configmap/rendered", "-p", `{"data":{"key":"edited"}}`)
	check(2, "drift", "--metrics-file", "out/metrics")
	requireNoCanary(t, "the notification", <-posted)
	sources("2")
	p.write("k8s/new.yaml", secret("new", "CANARY-new"))
	check(2, "plan", "--out", "out/plan")

	// A run that is killed leaves its work folder behind.
	reached, release := p.holdAt(providerWrites("/configmaps/rendered"))
	deploy := p.launch("deploy")
	p.reach(reached)
	requireNoCanary(t, "argv", fmt.Sprint(childrenOf(p)))
	require.NoError(t, deploy.Process.Kill())
	deploy.wait()
	release()
	require.NotEmpty(t, p.files("tmp"))
	check(0, "status")
	check(0, "refresh")
	check(0, "deploy")
	check(0, "export")

	for _, broken := range []string{"[CANARY-invalid]", "!!int CANARY-tagged", "*CANARY-alias"} {
		p.write("k8s/new.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: new}, stringData: {password: "+broken+"}}")
		check(7, "deploy")
	}
	p.write("k8s/new.yaml", secret("new", "CANARY"))
	p.proxy.Inject(proxy.On("/secrets/new", rejectsWith("CANARY is too weak")))
	check(1, "deploy")
	p.proxy.Inject(nil)
	p.write("k8s/new.yaml", secret("new", "CANARY-new"))
	for _, failing := range []string{
		"{{ fail .Values.inline }}", "{{ fail .Values.word }}", "{{ fail (print .Values.pin) }}", "k: *{{ .Values.sealed }}",
		"k: !!int {{ .Values.word }}",
	} {
		p.chart("app", failing)
		check(7, "plan")
	}
	p.env = append(p.env, "SOPS_AGE_KEY=")
	p.fails(7, result.ReasonInput, "validate", "sealed.yaml", "SOPS_AGE_KEY")
	for _, url := range []string{"postgres://me:CANARY-db@127.0.0.1:1/db", "postgres://me:CANARY/%db@127.0.0.1:1/db"} {
		p.workloads("app: {manifests: [k8s/plain.yaml]}")
		p.setTop(fmt.Sprintf("backend: %q", url))
		check(1, "deploy")
	}
}

func TestPassphraseMistakesAreNamed(t *testing.T) {
	p := deployed(t, 1)
	state := p.read(stateFile)
	p.env = []string{"PULUMI_CONFIG_PASSPHRASE=wrong"}
	for _, verb := range []string{"deploy", "drift", "refresh", "rollback --to 2"} {
		p.fails(7, result.ReasonPassphrase, verb, "wrong passphrase")
	}
	p.env = []string{}
	p.fails(7, result.ReasonPassphrase, "deploy", "none is set")
	require.NoFileExists(t, p.path(".belay/key"))
	require.Equal(t, state, p.read(stateFile))

	p.write("passphrase", passphrase+"\n")
	p.env = []string{"PULUMI_CONFIG_PASSPHRASE_FILE=passphrase", "CI=true"}
	require.Contains(t, p.belay(0, "deploy").Warnings[0], "will vanish with this CI runner")
}

func TestAPipedPassphraseServesEveryStack(t *testing.T) {
	p := newProject(t)
	config := "project: $NS\nstacks:\n"
	for _, name := range []string{"dev", "b", "c"} {
		p.write(name+".yaml", configMap(name, "a"))
		config += fmt.Sprintf("  %s: {namespace: $NS, cluster: {kubeconfig: kubeconfig, context: local}, "+
			"workloads: {app: {manifests: [%[1]s.yaml]}}}\n", name)
	}
	p.write("belay.yaml", config)
	right := p.env

	p.write("empty", "\n")
	p.env = append(slices.Clone(right), "PULUMI_CONFIG_PASSPHRASE=", "PULUMI_CONFIG_PASSPHRASE_FILE=empty")
	p.fails(7, result.ReasonPassphrase, "deploy", "PULUMI_CONFIG_PASSPHRASE_FILE is empty")
	require.Empty(t, p.uids("configmaps"))

	runShell(p, 0, "echo '"+passphrase+"' | PULUMI_CONFIG_PASSPHRASE_FILE=/dev/stdin belay deploy --all --parallel 3 --yes")
	p.env = right
	p.start(p.binary, "plan", "--all").expect(0)
}

// TestKeyFromASecretsProvider uses a stand-in for Vault's transit engine, which Pulumi reaches as it does any KMS.
func TestKeyFromASecretsProvider(t *testing.T) {
	p := newProject(t)
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Plaintext, Ciphertext string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		_, _ = fmt.Fprintf(w, `{"data":{"ciphertext":"vault:%s","plaintext":%q}}`,
			request.Plaintext, strings.TrimPrefix(request.Ciphertext, "vault:"))
	}))
	defer vault.Close()
	p.env = []string{"VAULT_SERVER_URL=" + vault.URL, "VAULT_SERVER_TOKEN=dummy"}
	p.setTop("secretsProvider: hashivault://key")
	p.write("k8s/all.yaml", secret("s", "CANARY-vault"))
	for _, verb := range []string{"deploy", "refresh", "drift"} {
		p.belay(0, verb)
	}
	requireNoCanary(t, "the state", p.read(stateFile))
	require.Contains(t, p.read(stateFile), `"type":"cloud"`)
}

func TestAChangedPassphraseKeepsTheHistory(t *testing.T) {
	p := newProject(t)
	p.write("k8s/all.yaml", secret("creds", "a"))
	p.belay(0, "deploy")

	p.write("Pulumi.yaml", "name: $NS\nruntime: yaml\n")
	runShell(p, 0, `pulumi stack export -s dev | grep -o '"v1:[^"]*"' | head -1 | sed 's/^/encryptionsalt: /' > Pulumi.dev.yaml
		echo another | pulumi stack change-secrets-provider passphrase -s dev`,
		"HOME="+p.path("tmp"), "USER=test", "PULUMI_BACKEND_URL=file://"+p.path(".belay/state"), "PULUMI_SKIP_UPDATE_CHECK=true")
	p.fails(7, result.ReasonPassphrase, "deploy")

	p.env = append(p.env, "PULUMI_CONFIG_PASSPHRASE=another")
	for _, value := range []string{"b", "c"} {
		p.write("k8s/all.yaml", secret("creds", value))
		p.belay(0, "deploy")
	}
	p.belay(0, "undo")
	require.Equal(t, "b", inventoryOf(p)["Secret/creds"].value)
	p.belay(0, "undo", "--to", "1")
	require.Equal(t, "a", inventoryOf(p)["Secret/creds"].value)
	require.Len(t, historyOf(p), 5)

	p.env = append(p.env, "PULUMI_CONFIG_PASSPHRASE=wrong")
	p.fails(7, result.ReasonPassphrase, "history")
}
