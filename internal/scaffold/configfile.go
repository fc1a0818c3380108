package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/durable"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/setting"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/source/helm"
)

// configFile is the one that releases are taken into. It may not exist yet.
type configFile struct {
	path string
	// loaded is nil for a new file, and stack the zero value for a new stack.
	loaded   *config.Config
	stack    config.Stack
	hasStack bool
	// namespace is the stack's.
	namespace string
	// added names the new workloads.
	added []string
}

// openConfig returns the options with what a file that exists says of the stack and its cluster.
func (o Options) openConfig(root string) (_ Options, file *configFile, err error) {
	file = &configFile{path: o.File}
	switch {
	case o.AllNamespaces && len(o.Namespaces) > 0:
		return o, nil, fault.New(fault.Input, "give --namespace or --all-namespaces, not both")
	case slices.Contains(o.Namespaces, ""):
		return o, nil, fault.New(fault.Input, "--namespace has an empty name")
	case !o.exists():
		o.Project = cmp.Or(o.Project, nameFrom(root))
		o.Stack = cmp.Or(o.Stack, "dev")
		return o, file, nil
	}

	if file.loaded, err = config.Load(o.File); err != nil {
		return o, nil, err
	}
	names := slices.Sorted(maps.Keys(file.loaded.Stacks))
	switch {
	case o.Project != "" && o.Project != file.loaded.Project:
		return o, nil, fault.New(fault.Input, "%s names the project %s", o.File, file.loaded.Project).WithHint("Leave --project out.")
	case o.Stack == "" && len(names) > 1:
		return o, nil, fault.New(fault.Input, "%s has several stacks:%s", o.File, text.Bullets(names)).
			WithHint("Name the one to add to, or a new one, as in `belay init %s --from-cluster`.", names[0])
	}

	o.Project = file.loaded.Project
	o.Stack = cmp.Or(o.Stack, names[0])
	if _, file.hasStack = file.loaded.Stacks[o.Stack]; !file.hasStack {
		return o, file, nil
	}
	if file.stack, err = file.loaded.Stack(o.Stack); err != nil {
		return o, nil, err
	}
	o, err = file.withCluster(o)
	return o, file, err
}

// withCluster has the releases come from the cluster that the stack deploys to.
func (f *configFile) withCluster(o Options) (Options, error) {
	where := f.loaded.Where("stacks." + o.Stack)
	own := f.stack.Cluster
	isPlain := own.Context != "" && !strings.Contains(own.Context+own.Kubeconfig, "${")
	switch {
	case f.stack.Program != "", f.stack.External, f.stack.GKE != nil, setting.IsPattern(o.Stack):
		return o, fault.New(fault.Input, "%s: the stack %s cannot take releases over", where, o.Stack).WithHint("Name a new stack.")
	case !isPlain && o.Context == "":
		return o, fault.New(fault.Input, "%s: the stack has no plain context", where).
			WithHint("Name that of its cluster with --context.")
	case isPlain && o.Context != "" && o.Context != own.Context:
		return o, fault.New(fault.Input, "%s: the stack has the context %s", where, own.Context).
			WithHint("Leave --context out, or name a new stack.")
	}

	if isPlain {
		o.Context = own.Context
	}
	if isPlain && own.Kubeconfig != "" {
		o.kubeconfigFile = f.loaded.Path(own.Kubeconfig)
	}
	hasFixedNamespace := f.stack.Namespace != "" && !strings.Contains(f.stack.Namespace, "${")
	if len(o.Namespaces) == 0 && hasFixedNamespace {
		o.Namespaces = []string{f.stack.Namespace}
	}
	return o, nil
}

// chooseNamespace gives a new stack the first of the options', and checks the names before the cluster is asked.
func (f *configFile) chooseNamespace(o Options) error {
	f.namespace = o.Namespaces[0]
	if f.hasStack {
		f.namespace = cmp.Or(f.stack.Namespace, "default")
	}

	for _, namespace := range o.Namespaces {
		stack := config.Stack{Cluster: config.Cluster{Context: o.Context}, Namespace: namespace}
		if err := (&config.Config{Project: o.Project, Stacks: map[string]config.Stack{o.Stack: stack}}).Validate(); err != nil {
			return err
		}
	}
	return nil
}

// workloadOf returns the one that declares a release already, or "".
func (f *configFile) workloadOf(release helm.Installed) string {
	for name, w := range f.stack.Workloads {
		hasItsName := w.Helm != nil && cmp.Or(w.Helm.Release, name) == release.Name
		if hasItsName && cmp.Or(w.Namespace, f.namespace) == release.Namespace {
			return name
		}
	}
	return ""
}

// nameFor adds a workload. It has the release's name, unless that is taken.
func (f *configFile) nameFor(release helm.Installed) string {
	isTaken := func(name string) bool {
		_, isDeclared := f.stack.Workloads[name]
		return isDeclared || slices.Contains(f.added, name)
	}
	name := release.Name
	if isTaken(name) {
		name = freeName(fmt.Sprintf("%.56s", release.Name+"-"+release.Namespace), isTaken)
	}
	f.added = append(f.added, name)
	return name
}

// valuesName tells the files of a workload from those of another stack's.
func (f *configFile) valuesName(stack, workload string) string {
	if f.loaded == nil {
		return workload
	}
	if f.hasStack && len(f.loaded.Stacks) == 1 {
		return workload
	}
	return stack + "." + workload
}

// content returns the whole file. workloads is indented as in a new one.
func (f *configFile) content(o Options, workloads string) (string, error) {
	if f.loaded == nil {
		return o.content("", o.Context, f.namespace, workloads), nil
	}
	written, err := text.ReadFile(f.path)
	if err != nil {
		return "", err
	}

	stack := o.stackText("", o.Context, f.namespace, workloads)
	if f.hasStack {
		stack = "  " + quote(o.Stack) + ":\n    workloads:\n" + workloads
	}
	edited, err := withEntries(string(written), "stacks:\n"+stack)
	if err == nil {
		err = f.check(o.Stack, edited)
	}
	if err != nil {
		return "", fault.New(fault.Input, "cannot add to %s, so nothing was written: %w", f.path, err).
			WithHint("Write the workloads to another file with -f, and copy them over.")
	}
	return edited, nil
}

// check requires that an edit has added the workloads, and has changed nothing else.
func (f *configFile) check(stack, edited string) error {
	trial, err := os.CreateTemp("", "belay-init-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(trial.Name()) }()
	if _, err := trial.WriteString(edited); errors.Join(err, trial.Close()) != nil {
		return errors.New("cannot write a temporary file")
	}
	after, err := config.Load(trial.Name())
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), trial.Name(), "with them, line "))
	}

	if !f.hasStack {
		delete(after.Stacks, stack)
	} else if own := after.Stacks[stack]; len(own.Workloads) == len(f.stack.Workloads)+len(f.added) {
		maps.DeleteFunc(own.Workloads, func(name string, _ config.Workload) bool { return slices.Contains(f.added, name) })
		if len(own.Workloads) == 0 {
			own.Workloads = f.stack.Workloads
		}
		after.Stacks[stack] = own
	}
	if !reflect.DeepEqual(after.Stacks, f.loaded.Stacks) {
		return errors.New("through an anchor, that would change other settings too")
	}
	return nil
}

func (f *configFile) write(content string) error {
	if f.loaded == nil {
		return create(f.path, content)
	}

	target, err := filepath.EvalSymlinks(f.path)
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	return durable.WriteFile(target, []byte(content), info.Mode().Perm())
}
