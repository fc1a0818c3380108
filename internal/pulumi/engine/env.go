package engine

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/cmdutil"

	"github.com/belay/belay/internal/base/environ"
	"github.com/belay/belay/internal/pulumi/shim"
)

// passed lists the variables that reach the engine: what backends, secrets providers and other clouds' plugins need
// for their credentials. KUBECONFIG, PULUMI_K8S_* and HELM_* are not among them, since they could undo a guard.
func passed() []string {
	return []string{
		"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "XDG_*", "SSL_CERT_*", "GOMAXPROCS", "GOMEMLIMIT", "GOGC",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
		"AWS_*", "GOOGLE_*", "CLOUDSDK_*", "GCE_*", "STORAGE_EMULATOR_HOST", "AZURE_*", "ARM_*", "IDENTITY_*", "MSI_*",
		"VAULT_*", "PG*", "ACTIONS_ID_TOKEN_*", "PULUMI_DIY_BACKEND_GZIP", "PULUMI_DIY_BACKEND_ZSTD",
		"PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", noDownloads, noJournal,
	}
}

// holdingPaths lists the variables whose value may be a path.
func holdingPaths() []string {
	return []string{
		"*_FILE", "*_FILE_OVERRIDE", "*_PATH", "*_DIR", "*_CREDENTIALS", "*_CA_BUNDLE", "CLOUDSDK_CONFIG", "GOOGLE_CLOUD_KEYFILE_JSON",
		"VAULT_CACERT", "VAULT_CAPATH", "VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY", "PGSSLCERT", "PGSSLKEY", "PGSSLROOTCERT",
		"PGPASSFILE", "PGSERVICEFILE",
	}
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
		return matched
	})
}

// anchored makes the path of a file absolute, since the engine runs in another folder. Other values stay as they are.
func anchored(value string) string {
	if _, err := os.Stat(value); err != nil {
		return value
	}
	absolute, _ := filepath.Abs(value) // It is empty if the working folder has gone.
	return cmp.Or(absolute, value)
}

// forEngine takes the password out of a PostgreSQL URL, since the engine writes its backend's URL to a file in its home.
func forEngine(backend string) (address, password string) {
	u, err := url.Parse(backend)
	if err != nil || u.Scheme != "postgres" {
		return backend, ""
	}

	query := u.Query()
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey"} {
		if query.Has(name) {
			query.Set(name, anchored(query.Get(name)))
		}
	}
	inUser, _ := u.User.Password()
	password = cmp.Or(inUser, query.Get("password"))
	query.Del("password")

	u.RawQuery = query.Encode()
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	return u.String(), password
}

func (j job) environment(w *workDir) []string {
	// Without a HOME or a USER, the engine cannot name the owner of its lock.
	env := []string{"HOME=" + w.join("home"), "USER=belay"}
	patterns := append(passed(), j.PassEnv...)
	for _, variable := range j.Environ {
		name, value, _ := strings.Cut(variable, "=")
		if value == "" || !matchesAny(patterns, name) {
			continue
		}
		if matchesAny(holdingPaths(), name) {
			value = anchored(value)
		}
		env = append(env, name+"="+value)
	}

	env = append(env, j.commonEnvironment(w)...)
	if j.binary.Embedded && !j.OtherPlugins {
		env = append(env, noDownloads+"=true")
	}
	if j.binary.Embedded {
		env = append(env, KeyVariable+"="+hex.EncodeToString(j.Key.Derived))
	}
	return append(env,
		"TMPDIR="+w.join("tmp"), "KUBECONFIG="+w.join("kubeconfig"),
		"HELM_CACHE_HOME="+w.join("tmp", "helm"),
		"PULUMI_DISABLE_REGISTRY_RESOLVE=true", "PULUMI_DIY_BACKEND_NO_LEGACY_WARNING=true",
		// These are not inputs of the provider, so that its entry in the state never changes.
		fmt.Sprint("PULUMI_K8S_CLIENT_QPS=", j.QPS), fmt.Sprint("PULUMI_K8S_CLIENT_BURST=", 2*j.QPS),
		fmt.Sprint("PULUMI_K8S_ENABLE_PATCH_FORCE=", j.ForceApply),
		"PULUMI_K8S_ENABLE_CONFIGMAP_MUTABLE=true", "PULUMI_K8S_ENABLE_SECRET_MUTABLE=true",
		"PULUMI_K8S_UPSERT_EXISTING_OBJECTS=true",
	)
}

// commonEnvironment is what an inline program and a project have in common.
func (j job) commonEnvironment(w *workDir) []string {
	backend, password := forEngine(cmp.Or(j.account.API, j.Backend))
	env := []string{
		fmt.Sprint(parentVariable, "=", os.Getpid()), "PULUMI_HOME=" + w.join("home"), "PULUMI_BACKEND_URL=" + backend,
		"PULUMI_AUTOMATION_API=true", "PULUMI_DEBUG_COMMANDS=true", "PULUMI_SKIP_UPDATE_CHECK=true",
		fmt.Sprint("PULUMI_SKIP_CHECKPOINTS=", j.SkipCheckpoints),
		fmt.Sprint("PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS=", j.SkipCheckpoints),
	}

	if password != "" {
		env = append(env, "PGPASSWORD="+password)
	}
	if j.account.Logins != "" && j.Project != nil {
		env = append(env, "PULUMI_CREDENTIALS_PATH="+j.account.Logins) // A copy would lose what the CLI renews.
	} else if j.account.Token != "" {
		env = append(env, "PULUMI_ACCESS_TOKEN="+j.account.Token)
	}
	if j.Key.Passphrase != nil {
		env = append(env, "PULUMI_CONFIG_PASSPHRASE="+*j.Key.Passphrase)
	}
	return env
}

// withheld lists the variables that a project's engine does not get: those that would change what an operation does
// from what was planned, or lead past a shim.
func withheld() []string {
	return []string{
		"PULUMI_OPTION_*", "PULUMI_RUN_PROGRAM", "PULUMI_CONTINUE_ON_ERROR", "PULUMI_DEBUG_PROVIDERS", "PULUMI_DEBUG_LANGUAGES",
	}
}

// projectEnvironment is the user's own. It sets nothing for the provider, since an SDK copies that into the state.
func (j job) projectEnvironment(w *workDir) []string {
	var env []string
	for _, variable := range j.Environ {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PULUMI_CONFIG_PASSPHRASE_FILE" {
			value = anchored(value)
		}
		if !matchesAny(withheld(), name) {
			env = append(env, name+"="+value)
		}
	}

	env = append(env, shim.OnlyFor(ProviderRole, j.providerEnvironment(w)))
	path := "PATH=" + w.join("bin") + string(filepath.ListSeparator) + j.getenv("PATH")
	return append(append(env, path, noDownloads+"=true"), j.commonEnvironment(w)...)
}

// providerEnvironment is what a project's Kubernetes provider gets besides. That leaves copies of its kubeconfig in TMPDIR.
func (j job) providerEnvironment(w *workDir) []string {
	env := []string{
		"TMPDIR=" + w.join("tmp"),
		"PULUMI_K8S_CLIENT_QPS=" + cmp.Or(j.getenv("PULUMI_K8S_CLIENT_QPS"), strconv.Itoa(j.QPS)),
		"PULUMI_K8S_CLIENT_BURST=" + cmp.Or(j.getenv("PULUMI_K8S_CLIENT_BURST"), strconv.Itoa(2*j.QPS)),
	}
	if j.ForceApply {
		env = append(env, "PULUMI_K8S_ENABLE_PATCH_FORCE=true") // Older plugins have no such setting.
	}
	return env
}

func (s Settings) getenv(name string) string { return environ.Get(s.Environ, name) }

func (s Settings) isOn(variable string) bool { return cmdutil.IsTruthy(s.getenv(variable)) }
