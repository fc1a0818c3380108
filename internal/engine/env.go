package engine

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
)

// passed lists the variables that reach the engine: what backends, secrets providers and other clouds' plugins need
// for their credentials. KUBECONFIG, PULUMI_K8S_* and HELM_* are not among them, since they could undo a guard.
func passed() []string {
	return []string{
		"PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "XDG_*", "SSL_CERT_*", "GOMAXPROCS", "GOMEMLIMIT",
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
		"AWS_*", "GOOGLE_*", "CLOUDSDK_*", "GCE_*", "STORAGE_EMULATOR_HOST", "AZURE_*", "ARM_*", "IDENTITY_*", "MSI_*",
		"VAULT_*", "PG*", "ACTIONS_ID_TOKEN_*", "PULUMI_DIY_BACKEND_GZIP", "PULUMI_DIY_BACKEND_ZSTD",
		"PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION",
	}
}

func (j job) environment(w *workDir) []string {
	// Without a HOME or a USER, the engine cannot name the owner of its lock.
	env := []string{"HOME=" + w.join("home"), "USER=belay"}
	patterns := append(passed(), j.PassEnv...)
	for _, variable := range j.Environ {
		name, value, _ := strings.Cut(variable, "=")
		matches := func(pattern string) bool { matched, _ := path.Match(pattern, name); return matched }
		if value != "" && slices.ContainsFunc(patterns, matches) {
			env = append(env, variable)
		}
	}

	backend := j.Backend
	// The engine writes its backend's URL to a file in its home.
	if u, err := url.Parse(backend); err == nil && u.Scheme == "postgres" {
		query := u.Query()
		inUser, _ := u.User.Password()
		if password := cmp.Or(inUser, query.Get("password")); password != "" {
			query.Del("password")
			u.User, u.RawQuery = url.User(u.User.Username()), query.Encode()
			backend, env = u.String(), append(env, "PGPASSWORD="+password)
		}
	}
	if j.binary.Embedded && !j.OtherPlugins {
		env = append(env, "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true")
	}
	if j.Key.Passphrase != nil {
		env = append(env, "PULUMI_CONFIG_PASSPHRASE="+*j.Key.Passphrase)
	}
	return append(env,
		fmt.Sprint(parentVariable, "=", os.Getpid()),
		"TMPDIR="+w.join("tmp"), "PULUMI_HOME="+w.join("home"), "KUBECONFIG="+w.join("kubeconfig"),
		"HELM_CACHE_HOME="+w.join("tmp", "helm"),
		"PULUMI_BACKEND_URL="+backend,
		"PULUMI_AUTOMATION_API=true", "PULUMI_DEBUG_COMMANDS=true", "PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE=true", "PULUMI_DIY_BACKEND_NO_LEGACY_WARNING=true",
		fmt.Sprint("PULUMI_SKIP_CHECKPOINTS=", j.SkipCheckpoints),
		fmt.Sprint("PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS=", j.SkipCheckpoints),
		// These are not inputs of the provider, so that its entry in the state never changes.
		fmt.Sprint("PULUMI_K8S_CLIENT_QPS=", j.QPS), fmt.Sprint("PULUMI_K8S_CLIENT_BURST=", 2*j.QPS),
		fmt.Sprint("PULUMI_K8S_ENABLE_PATCH_FORCE=", j.ForceApply),
		"PULUMI_K8S_ENABLE_CONFIGMAP_MUTABLE=true", "PULUMI_K8S_ENABLE_SECRET_MUTABLE=true",
		"PULUMI_K8S_UPSERT_EXISTING_OBJECTS=true",
	)
}
