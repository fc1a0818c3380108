// Package config holds the types of belay.yaml, and loads and validates it.
// A Config built in Go means the same as one that was loaded: every zero value is the documented default.
package config

import "time"

// Config is one belay.yaml.
type Config struct {
	// Project is the Pulumi project's name. A stack with a program has the one in its Pulumi.yaml.
	Project string `yaml:"project" jsonschema:"required"`
	// Backend is where state is kept: a file, gs, s3, azblob or postgres URL, or the https URL of Pulumi Cloud. The default
	// is file://.belay/state. ${NAME} stands for an environment variable.
	Backend string `yaml:"backend"`
	// Records is where belay keeps its own files if the backend is Pulumi Cloud: a file, gs, s3, azblob or postgres URL.
	Records string `yaml:"records"`
	// SecretsProvider encrypts a new stack's secrets: passphrase, the default, or a key URL that Pulumi takes.
	SecretsProvider string `yaml:"secretsProvider"`
	// Engine tunes the Pulumi engine, or selects another.
	Engine Engine `yaml:"engine"`
	// Snapshots sets how many snapshots and revisions are kept.
	Snapshots Snapshots `yaml:"snapshots"`
	// Notify lists where alarms go.
	Notify []Notify `yaml:"notify"`
	// Vars declares variables, which strings use as ${var.NAME}. A file that declares none is taken as it is.
	Vars map[string]Var `yaml:"vars"`
	// Templates holds settings that stacks share through extends.
	Templates map[string]Stack `yaml:"templates"`
	// Stacks holds the stacks by name. A name with a star, such as pr-*, is a pattern for stacks that come and go. In a config
	// that has one, ${stack} stands for each stack's own name.
	Stacks map[string]Stack `yaml:"stacks" jsonschema:"required"`

	// File is the path that the config was loaded from. Other paths are relative to its folder, or if it is
	// empty, to the working directory.
	File string `yaml:"-"`

	positions map[string]position
}

// Var is a variable. Its value is the one that the run is given, or else that of Env, or else Default, and is always text.
// In a file, a single value is short for a default.
type Var struct {
	// Default is the value if there is no other. Without one, a run that needs the variable must be given it.
	Default *string `yaml:"default"`
	// Env names an environment variable that holds the value. One that is empty counts as not set.
	Env string `yaml:"env"`
	// Secret keeps the value out of reports, and encrypts what it lands in.
	Secret bool `yaml:"secret"`
	// Type is what a value is where it is all of one of a chart's values, or of one in a patch. In a file, the default gives it.
	Type VarType `yaml:"-"`
}

// VarType is the type of a variable. The zero value is text.
type VarType string

// The other types.
const (
	Boolean VarType = "boolean"
	Number  VarType = "number"
)

// Engine tunes the Pulumi engine.
type Engine struct {
	// Pulumi is the path of a stock Pulumi CLI, to use with its own plugins in place of the embedded engine.
	Pulumi string `yaml:"pulumi"`
	// Env names further environment variables for the engine and its plugins.
	Env []string `yaml:"env"`
	// Parallel is the number of operations in flight. The default is 32.
	Parallel int `yaml:"parallel"`
	// QPS bounds the requests per second of each Kubernetes client. The default is 1000.
	QPS int `yaml:"qps"`
}

// Snapshots sets retention.
type Snapshots struct {
	// Keep is the number of snapshots kept for each stack, and of revisions. The default is 30.
	Keep int `yaml:"keep"`
}

// Notify is one receiver of alarms. Set one of WebhookEnv and SlackEnv.
type Notify struct {
	// WebhookEnv names the environment variable that holds a URL to post the JSON report to.
	WebhookEnv string `yaml:"webhookEnv"`
	// SlackEnv names the environment variable that holds a Slack incoming webhook's URL.
	SlackEnv string `yaml:"slackEnv"`
	// On lists the events to send. The default is all.
	On []string `yaml:"on" jsonschema:"enum=drift,enum=refusal,enum=rollback,enum=failure"`
}

// Stack is one set of objects on one cluster, a stack of a Pulumi project, or one GKE cluster.
type Stack struct {
	// Extends names a template to start from. Maps are merged, and other values replaced. It applies when loading.
	Extends string `yaml:"extends"`
	// After lists the stacks that go first under --all.
	After []string `yaml:"after"`
	// Cluster says how to reach the cluster.
	Cluster Cluster `yaml:"cluster"`
	// Namespace is for objects that name none. The default is "default".
	Namespace string `yaml:"namespace"`
	// Vars declares variables for this stack, over those at the top.
	Vars map[string]Var `yaml:"vars"`
	// Images gives the reference to use, in every workload, for each image of a name such as example.com/shop/web.
	Images map[string]string `yaml:"images"`
	// Guards holds the budgets, and rules of the stack's own.
	Guards Guards `yaml:"guards"`
	// Ignore lists fields that drift does not report and deploy does not overwrite.
	Ignore []Ignore `yaml:"ignore"`
	// HandEdits says what becomes of fields that a person has added with kubectl: alarm (the default) makes them drift,
	// but for labels and annotations, report only has drift warn of them, revert makes all of them drift and has deploy take them
	// back, and ignore does nothing.
	HandEdits string `yaml:"handEdits" jsonschema:"enum=alarm,enum=report,enum=revert,enum=ignore"`
	// OnFailure says what becomes of a deploy that fails: keep (the default) leaves what it has applied, and undo goes back
	// to the last good revision at once.
	OnFailure string `yaml:"onFailure" jsonschema:"enum=keep,enum=undo"`
	// FailFast stops a deploy once a pod has been stuck for 20 seconds on a cause that seldom mends itself.
	FailFast bool `yaml:"failFast"`
	// Verify holds the checks that follow each deploy. If one fails, so has the deploy.
	Verify Verify `yaml:"verify"`
	// Workloads holds what is deployed, by name. null turns off one of the template's.
	Workloads map[string]Workload `yaml:"workloads"`
	// Program is the folder of a Pulumi project, which is deployed as it stands.
	Program string `yaml:"program"`
	// Stack is Pulumi's name for that project's stack. The default is the key.
	Stack string `yaml:"stack"`
	// External marks a stack that plain Pulumi deploys, and belay only guards.
	External bool `yaml:"external"`
	// GKE makes this the stack of a GKE cluster and its node pools.
	GKE *GKE `yaml:"gke"`
	// Config holds Pulumi configuration, in clear, for a Go program.
	Config map[string]string `yaml:"config"`
}

// Verify holds the checks that follow a deploy, in the order in which they run.
type Verify struct {
	// HelmTests runs the tests of each Helm release, as helm test does.
	HelmTests bool `yaml:"helmTests"`
	// Soak is how long to watch that no container restarts, and that nothing stops being ready.
	Soak time.Duration `yaml:"soak"`
	// Command is a program and its arguments. It runs in the config's folder, and must exit 0.
	Command []string `yaml:"command"`
	// Timeout bounds that command, and each test. The default is 5m.
	Timeout time.Duration `yaml:"timeout"`
}

// Cluster says how to reach a cluster: by Context, InCluster or GKE.
type Cluster struct {
	// Kubeconfig is the file that holds the context. The default is $KUBECONFIG, then ~/.kube/config.
	Kubeconfig string `yaml:"kubeconfig"`
	// Context is the kubeconfig context. The current context is never used.
	Context string `yaml:"context"`
	// InCluster uses the service account of the pod that belay runs in.
	InCluster bool `yaml:"inCluster"`
	// GKE reaches a GKE cluster with Application Default Credentials.
	GKE *GKECluster `yaml:"gke"`
	// UID pins the UID of the cluster's kube-system namespace ahead of the first deploy.
	UID string `yaml:"uid"`
}

// Guards holds a stack's budgets and rules. Its lists are behind pointers, so that it stays comparable.
type Guards struct {
	// MaxShrink is how many objects a refresh may find gone. The default is 20%.
	MaxShrink Budget `yaml:"maxShrink"`
	// MaxDeletes is how many objects a deploy may delete or replace. The default is 20%.
	MaxDeletes Budget `yaml:"maxDeletes"`
	// Protect selects objects that are deleted or replaced only when --allow-delete names them.
	Protect *[]Protect `yaml:"protect"`
	// Namespaces lists the only ones that the stack may write to, as names or globs. The default is all.
	Namespaces *[]string `yaml:"namespaces"`
}

// Protect selects objects by all that it sets.
type Protect struct {
	// Kind is the objects' kind, or Kind.group, or a glob of either.
	Kind string `yaml:"kind"`
	// Namespace is the objects' namespace, or a glob.
	Namespace string `yaml:"namespace"`
	// Name is the objects' name, or a glob.
	Name string `yaml:"name"`
	// Workload is the one that has deployed the objects, or a glob.
	Workload string `yaml:"workload"`
}

// Ignore selects fields of objects. What it leaves empty matches every object.
type Ignore struct {
	// Kind is the objects' kind.
	Kind string `yaml:"kind"`
	// Namespace is the objects' namespace, or a glob.
	Namespace string `yaml:"namespace"`
	// Name is the objects' name, or a glob.
	Name string `yaml:"name"`
	// Fields lists paths such as spec.replicas or spec.template.spec.containers[name=web].image.
	Fields []string `yaml:"fields" jsonschema:"required"`
}

// Workload is one source of objects. Set one of Manifests, Kustomize and Helm.
type Workload struct {
	// Manifests lists files, folders and globs of YAML or JSON.
	Manifests []string `yaml:"manifests"`
	// Kustomize is the folder of a kustomization.
	Kustomize string `yaml:"kustomize"`
	// Helm installs a chart as a Helm release.
	Helm *Helm `yaml:"helm"`
	// Namespace is for objects that name none. The default is the stack's.
	Namespace string `yaml:"namespace"`
	// DependsOn lists the workloads that are applied, and waited for, first.
	DependsOn []string `yaml:"dependsOn"`
	// Wait says whether deploy waits until the objects are ready. The default is true.
	Wait *bool `yaml:"wait"`
	// Timeout bounds that wait, and each Helm hook. The default is 5m.
	Timeout time.Duration `yaml:"timeout"`
	// Patches edits the objects, in order, as in a kustomization.
	Patches []Patch `yaml:"patches"`
	// RestartOnChange rolls the workload's pods when a ConfigMap or Secret of the stack that they use changes.
	RestartOnChange bool `yaml:"restartOnChange"`
	// ReadyWhen says when the objects of some kinds are ready, in the place of the usual rules.
	ReadyWhen []ReadyWhen `yaml:"readyWhen"`
}

// Patch is a strategic merge patch, or a list of JSON patch operations. Set one of Patch and Path.
type Patch struct {
	// Target selects the objects. A strategic merge patch that has none goes to the object that it names.
	Target *Target `yaml:"target"`
	// Patch is the text of the patch.
	Patch string `yaml:"patch"`
	// Path is a file that holds it.
	Path string `yaml:"path"`
}

// Target selects objects by all that it sets. All but the selectors are regular expressions that must match whole.
type Target struct {
	// Group is the API group.
	Group string `yaml:"group"`
	// Version is the API version.
	Version string `yaml:"version"`
	// Kind is the objects' kind.
	Kind string `yaml:"kind"`
	// Namespace is the objects' namespace.
	Namespace string `yaml:"namespace"`
	// Name is the objects' name.
	Name string `yaml:"name"`
	// LabelSelector is a selector as kubectl takes it.
	LabelSelector string `yaml:"labelSelector"`
	// AnnotationSelector is the same for annotations.
	AnnotationSelector string `yaml:"annotationSelector"`
}

// ReadyWhen judges one kind by CEL expressions. They see the object as self, and its metadata, spec and status by name.
type ReadyWhen struct {
	// Kind is the objects' kind, or Kind.group.
	Kind string `yaml:"kind" jsonschema:"required"`
	// Ready is true once an object is ready.
	Ready string `yaml:"ready" jsonschema:"required"`
	// Failed is true if waiting cannot help.
	Failed string `yaml:"failed"`
}

// Helm is one Helm release.
type Helm struct {
	// Chart is a folder, an archive, an oci:// reference, or a chart's name in Repo.
	Chart string `yaml:"chart"`
	// Repo is the URL of a chart repository.
	Repo string `yaml:"repo"`
	// Version is the version of a remote chart, or a range. The default is the latest.
	Version string `yaml:"version"`
	// Release is the release's name. The default is the workload's.
	Release string `yaml:"release"`
	// ValuesFiles lists values files; later ones win.
	ValuesFiles []string `yaml:"valuesFiles"`
	// ExtraValuesFiles come after ValuesFiles, so that a stack can add to its template's.
	ExtraValuesFiles []string `yaml:"extraValuesFiles"`
	// SecretValuesFiles lists values files whose every value is secret. They win over ValuesFiles. If it is set, even to an
	// empty list, reports show the other values, but for those that look like secrets.
	SecretValuesFiles []string `yaml:"secretValuesFiles"`
	// Values win over all files.
	Values Values `yaml:"values"`
	// CRDs says what becomes of the chart's crds folder: own (the default) makes what is missing and updates what this
	// stack has installed, upgrade also updates what others have, install only makes what is missing, and skip does nothing.
	CRDs string `yaml:"crds"`
	// UsernameEnv names the environment variable that holds the user name for the repository or registry.
	UsernameEnv string `yaml:"usernameEnv"`
	// PasswordEnv names the environment variable that holds the password.
	PasswordEnv string `yaml:"passwordEnv"`
	// CAFile is a CA bundle for the repository or registry.
	CAFile string `yaml:"caFile"`
	// PlainHTTP reaches an OCI registry without TLS. That is the default on loopback without CAFile. It also lets the index of
	// an https repository give an http address for the chart.
	PlainHTTP bool `yaml:"plainHTTP"`
}

// Values is a chart's values, whose shape only the chart knows.
type Values map[string]any

// Budget is a count, such as "3", or a share of a stack's objects, such as "20%". The zero value is 20%.
type Budget string
