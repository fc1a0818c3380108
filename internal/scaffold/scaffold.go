// Package scaffold writes a first belay.yaml from what it finds.
package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/internal/source/workload"
)

const placeholder = "CHOOSE-A-CONTEXT"

// Options says what to write. Only File and Getenv are required.
type Options struct {
	File, Project, Stack, Context string
	Getenv                        func(string) string
	// Environ is for the Pulumi CLI, which is asked for a project's stacks.
	Environ []string

	// FromCluster takes the workloads from the Helm releases in Namespaces, by default the context's, or in all.
	// It adds them to a File that exists.
	FromCluster, AllNamespaces bool
	Namespaces                 []string
	// Repos gives the repository of each chart, by its name. Ask, if set, is asked for one that nothing else tells.
	Repos map[string]string
	Ask   func(question string) string

	// kubeconfigFile is that of a stack which is added to, if it names one.
	kubeconfigFile string
}

// Write writes the config, and returns what the user should know about it.
func Write(ctx context.Context, o Options) ([]string, error) {
	root, err := filepath.Abs(filepath.Dir(o.File))
	if err != nil {
		return nil, err
	}
	if o.FromCluster {
		return o.writeForCluster(ctx, root)
	}
	if o.exists() {
		return nil, fault.New(fault.Input, "%s exists already, and was left as it is", o.File).
			WithHint("Edit it, or name another file with -f.")
	}
	if len(o.Namespaces)+len(o.Repos) > 0 || o.AllNamespaces {
		return nil, fault.New(fault.Input, "--namespace, --all-namespaces and --repo go with --from-cluster")
	}

	projects, notes, err := findProjects(root, filepath.Base(o.File))
	if err != nil {
		return nil, err
	}
	if len(projects) == 0 {
		return o.writeForWorkloads(ctx, root)
	}
	more, err := o.writeForProjects(ctx, root, projects)
	return append(notes, more...), err
}

func (o Options) exists() bool {
	_, err := os.Lstat(o.File)
	return err == nil
}

func (o Options) writeForWorkloads(ctx context.Context, root string) ([]string, error) {
	o.Project = cmp.Or(o.Project, nameFrom(root))
	o.Stack = cmp.Or(o.Stack, "dev")
	contexts := o.contexts()
	if len(contexts) == 1 {
		o.Context = cmp.Or(o.Context, contexts[0])
	}
	stack := config.Stack{Cluster: config.Cluster{Context: cmp.Or(o.Context, placeholder)}, Workloads: map[string]config.Workload{}}
	cfg := &config.Config{File: o.File, Project: o.Project, Stacks: map[string]config.Stack{o.Stack: stack}}
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	workloads, notes, err := o.workloads(ctx, cfg, root)
	if err != nil {
		return nil, err
	}
	choices := ""
	if o.Context == "" {
		choices = "      # Name one of your contexts. belay never uses the current one.\n"
		for _, name := range contexts {
			choices += "      # context: " + quote(name) + "\n"
		}
	}

	if err := create(o.File, o.content(choices, stack.Cluster.Context, "default", workloads)); err != nil {
		return nil, err
	}

	next := o.plan(o.Stack)
	counted := text.Count(len(stack.Workloads), "workload")
	notes = append(notes, fmt.Sprintf("wrote %s: the stack %s, with %s", o.File, o.Stack, counted))
	if o.Context == "" {
		return append(notes, "Next: set cluster.context in it, then run `"+next+"`."), nil
	}
	return append(notes, fmt.Sprintf("Next: check that %s is the cluster you mean, then run `%s`.", o.Context, next)), nil
}

func (o Options) content(choices, context, namespace, workloads string) string {
	return fmt.Sprintf("project: %s\n"+
		"# State is kept in .belay/, out of git. For a team or for CI, name a backend that you share:\n"+
		"# backend: s3://bucket/prefix\nstacks:\n%s", quote(o.Project), o.stackText(choices, context, namespace, workloads))
}

func (o Options) stackText(choices, context, namespace, workloads string) string {
	return fmt.Sprintf("  %s:\n    cluster:\n%s      context: %s\n    namespace: %s\n    workloads:\n%s",
		quote(o.Stack), choices, quote(context), quote(namespace), workloads)
}

func (o Options) plan(stack string) string {
	if filepath.Clean(o.File) != "belay.yaml" {
		return "belay -f " + text.ShellQuote(o.File) + " plan " + stack
	}
	return "belay plan " + stack
}

func (o Options) kubeconfig() (*clientcmdapi.Config, error) {
	if o.kubeconfigFile != "" {
		return cluster.LoadKubeconfig([]string{o.kubeconfigFile})
	}
	return cluster.LoadKubeconfig(cluster.AmbientKubeconfigs(o.Getenv))
}

func (o Options) contexts() []string {
	kubeconfig, err := o.kubeconfig()
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(kubeconfig.Contexts))
}

// workloads adds each candidate with which the stack still validates. The others are left in as comments.
func (o Options) workloads(ctx context.Context, cfg *config.Config, root string) (found string, notes []string, err error) {
	candidates, projects, err := find(root, filepath.Base(o.File))
	if err != nil {
		return found, nil, err
	}
	for _, dir := range projects {
		notes = append(notes, "left out the Pulumi project in "+dir+": run `belay init` there")
	}

	// Of several overlays, the one that is named like the stack is the one.
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		rank := func(c candidate) int { return map[bool]int{true: -1}[filepath.Base(c.path) == o.Stack] }
		return rank(a) - rank(b)
	})

	added, chosen := cfg.Stacks[o.Stack].Workloads, overlays{}
	var accepted []*render.Workload
	taken := map[string]bool{}
	for _, c := range candidates {
		name := freeName(nameFrom(filepath.Join(root, c.path)), func(name string) bool { return taken[name] })
		taken[name] = true

		rendered, err := o.renderAlone(ctx, cfg.File, name, c.workload)
		if err == nil {
			_, err = workload.Render(ctx, slices.Concat(accepted, rendered), helm.Cluster{}, workload.Choice{}, runlog.Silent{})
		}
		if err == nil {
			err = chosen.choose(c)
		}
		if err != nil {
			reason, _, _ := strings.Cut(err.Error(), "\n")
			found += entry(name, c.workload, "# ")
			notes = append(notes, "left "+c.path+" commented out: "+reason)
			continue
		}

		found += entry(name, c.workload, "")
		accepted = append(accepted, rendered...)
		added[name] = c.workload
	}
	if len(added) > 0 {
		return found, notes, nil
	}

	const sample = "belay-hello.yaml"
	added["hello"] = config.Workload{Manifests: []string{sample}}
	notes = append(notes, "found nothing to deploy, so wrote the sample "+cfg.Path(sample))
	err = create(cfg.Path(sample), "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: belay-hello\ndata:\n  greeting: hello\n")
	found += entry("hello", added["hello"], "")
	return found, notes, err
}

// renderAlone renders a workload as if the stack had no other.
func (o Options) renderAlone(ctx context.Context, file, name string, w config.Workload) ([]*render.Workload, error) {
	stack := config.Stack{Workloads: map[string]config.Workload{name: w}}
	alone := &config.Config{File: file, Stacks: map[string]config.Stack{o.Stack: stack}}
	return render.Stack(ctx, render.Input{Config: alone, Stack: o.Stack, Getenv: o.Getenv, Redactor: &redact.Redactor{}})
}

// overlays has the overlay that was chosen from each folder of overlays.
type overlays map[string]string

// choose takes the first overlay of a folder, and refuses the later ones. A candidate that is no overlay passes.
func (chosen overlays) choose(c candidate) error {
	parent := filepath.Dir(c.path)
	if c.workload.Kustomize == "" || !slices.Contains([]string{"overlays", "envs", "environments"}, filepath.Base(parent)) {
		return nil
	}

	chosen[parent] = cmp.Or(chosen[parent], c.path)
	if chosen[parent] != c.path {
		return errors.New("it is an alternative to " + chosen[parent] + ", and belongs in a stack of its own")
	}
	return nil
}

func entry(name string, w config.Workload, comment string) string {
	lines := []string{quote(name) + ":"}
	switch {
	case w.Helm != nil:
		lines = append(lines, "  helm:", "    chart: "+quote(w.Helm.Chart),
			"    secretValuesFiles: [] # List the files of secrets here. Plans show the other values.")
	case w.Kustomize != "":
		lines = append(lines, "  kustomize: "+quote(w.Kustomize))
	default:
		lines = append(lines, "  manifests:")
		for _, path := range w.Manifests {
			lines = append(lines, "    - "+quote(path))
		}
	}
	return "      " + comment + strings.Join(lines, "\n      "+comment) + "\n"
}

var (
	plain    = regexp.MustCompile(`^[A-Za-z.][A-Za-z0-9_./-]*$`)
	notLabel = regexp.MustCompile(`[^a-z0-9]+`)
)

func quote(s string) string {
	if plain.MatchString(s) && !strings.EqualFold(s, "null") {
		return s
	}
	return strconv.Quote(s)
}

// nameFrom makes a name that suits a project, a workload and a Helm release.
func nameFrom(path string) string {
	label := notLabel.ReplaceAllString(strings.ToLower(filepath.Base(path)), "-")
	return cmp.Or(strings.Trim(fmt.Sprintf("%.40s", label), "-"), "app")
}

func create(file, content string) error { return writeFile(file, content, os.O_EXCL, 0o644) }

func writeFile(file, content string, flag int, mode os.FileMode) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|flag, mode)
	if err == nil {
		_, err = f.WriteString(content)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		return fault.New(fault.Input, "cannot write %s: %w", file, err)
	}
	return nil
}
