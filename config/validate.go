package config

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
)

var (
	// Two of these fit in the 128 characters of a field manager's name.
	namePattern     = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,59}$`)
	labelPattern    = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	releasePattern  = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	backendPattern  = regexp.MustCompile(`^((file|gs|s3|azblob|postgres)://.|\$\{)`)
	servicePattern  = regexp.MustCompile(`^https?://.`)
)

// Validate checks c without reading any other file. Load calls it.
func (c *Config) Validate() error {
	c = c.sampled()
	v := validator{config: c}
	v.open = v.vars()
	if c.Project == "" {
		v.fault("project", "project is required")
	} else {
		v.name("project", c.Project)
	}
	v.backend(c)
	isPassphrase := c.SecretsProvider == "" || c.SecretsProvider == "passphrase"
	if !isPassphrase && !strings.Contains(c.SecretsProvider, "://") {
		v.fault("secretsProvider", "secretsProvider must be passphrase or a URL such as awskms://alias/name")
	}
	v.notNegative("engine.parallel", c.Engine.Parallel)
	v.notNegative("engine.qps", c.Engine.QPS)
	v.notNegative("snapshots.keep", c.Snapshots.Keep)
	for i, name := range c.Engine.Env {
		setting := fmt.Sprintf("engine.env.%d", i)
		if v.variable(setting, name); name == "KUBECONFIG" || strings.HasPrefix(name, "PULUMI_K8S_") {
			v.fault(setting, "%s is never passed on, since it could undo a guard", name)
		}
	}
	for i, n := range c.Notify {
		v.notify(fmt.Sprintf("notify.%d", i), n)
	}
	if len(c.Stacks) == 0 {
		v.fault("stacks", "stacks must hold at least one stack")
	}
	after := map[string][]string{}
	for _, name := range keys(c.Stacks) {
		v.key("stacks."+name, name, c.Stacks[name])
		v.stack("stacks."+name, c.Stacks[name])
		after[name] = c.Stacks[name].After
	}
	v.order("stacks", "after", "stack", after)
	return errorOf(v.faults)
}

type validator struct {
	config *Config
	faults setting.Faults
	// open holds the settings that cannot be judged until their variables have values.
	open map[string]bool
}

func (v *validator) fault(at, format string, args ...any) {
	if !v.open[at] {
		v.faults = append(v.faults, setting.Fault{Setting: at, Where: v.config.Where(at), Message: fmt.Sprintf(format, args...)})
	}
}

const notAName = "%q is not a name: use up to 60 letters, digits, dots, hyphens and underscores"

func (v *validator) name(setting, name string) {
	if !namePattern.MatchString(name) {
		v.fault(setting, notAName, name)
	}
}

func (v *validator) namespace(setting, name string) {
	if strings.Contains(name, "${stack}") {
		v.fault(setting, "%q is not a namespace: ${stack} stands for a name only in a stack whose key is a pattern, such as pr-*", name)
		return
	}
	if name != "" && !labelPattern.MatchString(name) {
		v.fault(setting, "%q is not a namespace: use up to 63 lower-case letters, digits and hyphens", name)
	}
}

// variable does not quote the value: a common mistake is to put the secret itself here.
func (v *validator) variable(setting, name string) {
	if name != "" && !variablePattern.MatchString(name) {
		v.fault(setting, "%s must be the name of an environment variable, not its value", setting)
	}
}

func (v *validator) notNegative(setting string, n int) {
	if n < 0 {
		v.fault(setting, "%s must not be negative", setting)
	}
}

func (v *validator) budget(at string, budget Budget) {
	if _, err := setting.Budget(budget, 0); err != nil {
		v.fault(at, "%s: %v", strings.TrimPrefix(path.Ext(at), "."), err)
	}
}

func (v *validator) oneOf(setting, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		v.fault(setting, "%q is not one of %s", value, strings.Join(allowed, ", "))
	}
}

func count(set ...bool) int {
	return len(slices.DeleteFunc(set, func(b bool) bool { return !b }))
}

func (v *validator) backend(c *Config) {
	const stores = "a file://, gs://, s3://, azblob:// or postgres:// URL"

	switch service := servicePattern.MatchString(c.Backend); {
	case c.Backend != "" && !service && !backendPattern.MatchString(c.Backend):
		v.fault("backend", "backend must be %s, or the https:// URL of Pulumi Cloud", stores)
	case service && c.Records == "":
		v.fault("backend", "Pulumi Cloud has no place for belay's snapshots and lease: set records to %s", stores)
	case c.Records != "" && !service && !strings.HasPrefix(c.Backend, "${"):
		v.fault("records", "records is for a backend that is Pulumi Cloud; any other holds belay's files itself")
	case c.Records != "" && !backendPattern.MatchString(c.Records):
		v.fault("records", "records must be %s", stores)
	}

	for _, name := range keys(c.Stacks) {
		if s := c.Stacks[name]; c.Records != "" && s.Program == "" && !s.External {
			v.fault("stacks."+name, "on Pulumi Cloud, a stack needs program or external")
		}
	}
}

func (v *validator) notify(setting string, n Notify) {
	if count(n.WebhookEnv != "", n.SlackEnv != "") != 1 {
		v.fault(setting, "a receiver needs one of webhookEnv and slackEnv")
	}
	v.variable(setting+".webhookEnv", n.WebhookEnv)
	v.variable(setting+".slackEnv", n.SlackEnv)
	for i, event := range n.On {
		v.oneOf(fmt.Sprintf("%s.on.%d", setting, i), event, "drift", "refusal", "rollback", "failure")
	}
}

func (v *validator) stack(setting string, s Stack) {
	if count(len(s.Workloads) > 0, s.Program != "", s.External, s.GKE != nil) > 1 {
		v.fault(setting, "a stack has only one of workloads, program, external and gke")
	}
	if s.Program != "" && len(s.Config) > 0 {
		v.fault(setting+".config", "a program has its configuration in its own Pulumi.STACK.yaml: use `pulumi config set`")
	}
	switch {
	case s.GKE != nil && s.Cluster != Cluster{}:
		v.fault(setting+".cluster", "a gke stack takes no cluster; put the workloads in a stack of their own")
	case s.GKE != nil:
		v.gke(setting+".gke", s.GKE)
	case s.Cluster != Cluster{}, !s.External && s.Program == "":
		v.cluster(setting+".cluster", s.Cluster)
	}
	v.namespace(setting+".namespace", s.Namespace)
	v.budget(setting+".guards.maxShrink", s.Guards.MaxShrink)
	v.budget(setting+".guards.maxDeletes", s.Guards.MaxDeletes)
	v.rules(setting+".guards", s.Guards)
	v.images(setting+".images", s)
	v.handEdits(setting+".handEdits", s)
	v.onFailure(setting+".onFailure", s)
	v.verify(setting+".verify", s)
	v.pulumiName(setting+".stack", s)
	for i, rule := range s.Ignore {
		v.ignore(fmt.Sprintf("%s.ignore.%d", setting, i), rule)
	}
	dependsOn := map[string][]string{}
	for _, name := range keys(s.Workloads) {
		v.name(setting+".workloads."+name, name)
		v.workload(setting+".workloads."+name, name, s.Workloads[name])
		dependsOn[name] = s.Workloads[name].DependsOn
	}
	v.order(setting+".workloads", "dependsOn", "workload", dependsOn)
}

func (v *validator) handEdits(setting string, s Stack) {
	if s.HandEdits != "" {
		v.oneOf(setting, s.HandEdits, "alarm", "report", "revert", "ignore")
	}
	if s.HandEdits == "revert" && len(s.Workloads) == 0 {
		v.fault(setting, "only a stack with workloads can revert hand edits; use alarm, report or ignore")
	}
}

func (v *validator) onFailure(setting string, s Stack) {
	if s.OnFailure != "" {
		v.oneOf(setting, s.OnFailure, "keep", "undo")
	}
	if s.OnFailure == "undo" && s.External {
		v.fault(setting, "belay does not deploy an external stack, so it undoes nothing there; use keep")
	}
}

func (v *validator) cluster(setting string, c Cluster) {
	switch ways := count(c.Context != "" || c.Kubeconfig != "", c.InCluster, c.GKE != nil); {
	case ways > 1:
		v.fault(setting, "cluster takes only one of context, inCluster and gke")
	case c.GKE != nil:
		v.gkeName(setting+".gke", *c.GKE)
	case !c.InCluster && c.Context == "":
		v.fault(setting, "cluster.context is required (or inCluster, or gke): belay never uses the current context")
	}
}

func (v *validator) ignore(setting string, rule Ignore) {
	if len(rule.Fields) == 0 {
		v.fault(setting, "an ignore rule needs fields")
	}
	for i, field := range rule.Fields {
		if _, err := object.ParsePattern(field); err != nil {
			v.fault(fmt.Sprintf("%s.fields.%d", setting, i), "%v", err)
		}
	}
	v.globs(setting, rule.Name, rule.Namespace)
}

func (v *validator) globs(setting string, globs ...string) {
	for _, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil {
			v.fault(setting, "%q is not a valid glob", glob)
		}
	}
}

func (v *validator) workload(setting, name string, w Workload) {
	if count(len(w.Manifests) > 0, w.Kustomize != "", w.Helm != nil) != 1 {
		v.fault(setting, "workload %q needs exactly one of manifests, kustomize and helm", name)
	}
	if i := slices.Index(w.Manifests, ""); i >= 0 {
		v.fault(fmt.Sprintf("%s.manifests.%d", setting, i), "the path is empty")
	}
	v.namespace(setting+".namespace", w.Namespace)
	v.notNegative(setting+".timeout", int(w.Timeout))
	v.edits(setting, w)
	if w.Helm == nil {
		return
	}
	if w.Helm.Chart == "" {
		v.fault(setting+".helm", "helm.chart is required")
	}
	if release := cmp.Or(w.Helm.Release, name); !releasePattern.MatchString(release) {
		v.fault(setting+".helm.release",
			"%q is not a release name: set helm.release to up to 53 lower-case letters, digits and hyphens", release)
	}
	if w.Helm.CRDs != "" {
		v.oneOf(setting+".helm.crds", w.Helm.CRDs, "own", "upgrade", "install", "skip")
	}
	v.variable(setting+".helm.usernameEnv", w.Helm.UsernameEnv)
	v.variable(setting+".helm.passwordEnv", w.Helm.PasswordEnv)
}

func (v *validator) gkeName(setting string, c GKECluster) {
	parts := []string{c.Project, c.Location, c.Name}
	if slices.Contains(parts, "") || strings.Contains(strings.Join(parts, ""), "/") {
		v.fault(setting, "gke needs project, location and name, none with a slash")
	}
}

func (v *validator) gke(setting string, g *GKE) {
	v.gkeName(setting, GKECluster{g.Project, g.Location, g.Name})
	if g.ReleaseChannel != "" {
		v.oneOf(setting+".releaseChannel", g.ReleaseChannel, "RAPID", "REGULAR", "STABLE", "EXTENDED")
	}
	for i, block := range g.AuthorizedNetworks {
		if _, err := netip.ParsePrefix(block); err != nil {
			v.fault(fmt.Sprintf("%s.authorizedNetworks.%d", setting, i), "%q is not a CIDR block such as 203.0.113.0/24", block)
		}
	}
	if len(g.NodePools) == 0 {
		v.fault(setting, "gke needs at least one entry in nodePools")
	}
	for _, name := range keys(g.NodePools) {
		pool, at := g.NodePools[name], setting+".nodePools."+name
		if !labelPattern.MatchString(name) || len(name) > 40 {
			v.fault(at, "%q is not a node pool's name: use up to 40 lower-case letters, digits and hyphens", name)
		}
		v.notNegative(at+".nodes", pool.Nodes)
		v.notNegative(at+".diskSizeGB", pool.DiskSizeGB)
		a := pool.Autoscaling
		if a == nil {
			continue
		}
		isRange := a.Min >= 0 && a.Max >= max(a.Min, 1)
		if pool.Nodes != 0 || !isRange {
			v.fault(at+".autoscaling", "autoscaling needs 0 <= min <= max and max >= 1, and takes the place of nodes")
		}
	}
}

// order checks that the edges name known nodes and form no cycle.
func (v *validator) order(parent, key, noun string, edges map[string][]string) {
	done := map[string]bool{}
	var visit func(trail []string)
	visit = func(trail []string) {
		name := trail[len(trail)-1]
		for i, next := range edges[name] {
			setting := fmt.Sprintf("%s.%s.%s.%d", parent, name, key, i)
			if _, known := edges[next]; !known {
				v.fault(setting, "%s: there is no %s %q%s", key, noun, next, text.DidYouMean(next, keys(edges)))
			} else if start := slices.Index(trail, next); start >= 0 {
				v.fault(setting, "%s forms a cycle: %s -> %s", key, strings.Join(trail[start:], " -> "), next)
			} else if !done[next] {
				visit(append(slices.Clip(trail), next))
			}
		}
		done[name] = true
	}
	for _, name := range keys(edges) {
		if !done[name] {
			visit([]string{name})
		}
	}
}
