// Package render turns a stack's workloads into objects and charts. It needs no cluster.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/grace"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/source/helm"
)

// Workload is one workload with its defaults filled in. It has Objects or a Chart.
type Workload struct {
	Name string
	// Source is its place in the config.
	Source    string
	Namespace string
	DependsOn []string
	// Depth is the length of the longest chain of workloads that it depends on.
	Depth   int
	Wait    bool
	Timeout time.Duration
	Objects []Object
	// Images holds those that Objects would have without any flag, if any is to be set.
	Images override.Seen
	Chart  *helm.Chart
	// CRDs says what becomes of the chart's crds folder.
	CRDs plan.Policy
	// SecretVars holds the values of the secret variables that the chart is given.
	SecretVars []string
	// Floats is set if neither the config nor a lock says which version the chart is.
	Floats bool
	// Edits have been made to Objects, and are yet to be made to what the chart renders.
	Edits           Edits
	RestartOnChange bool
	ReadyWhen       readiness.Rules
	// Rendering is set on a chart from an earlier revision, which is not rendered again. Objects then has its objects.
	Rendering *helm.Rendering
	// Unread says why an optional workload could not be read. It then has neither objects nor a chart.
	Unread error
}

// AsUnread returns the workload with nothing but its place in the order.
func (w *Workload) AsUnread(why error) *Workload {
	return &Workload{Name: w.Name, Source: w.Source, Namespace: w.Namespace, DependsOn: w.DependsOn, Depth: w.Depth, Unread: why}
}

// Input is what rendering needs.
type Input struct {
	Config *config.Config
	Stack  string
	Getenv func(string) string
	// Redactor learns the secrets that are read.
	Redactor *redact.Redactor
	// Secrets holds the values of the secret variables in each setting that has any.
	Secrets map[string][]string
	// Overrides holds the images that flags set, over the stack's own.
	Overrides map[string]override.Image
	// Only, if set, names the workloads to read.
	Only []string
	// Optional holds those that may turn out unread, each with the error of a variable that it lacks, or nil.
	Optional map[string]error
	// UnsetImages holds that error for each of the stack's images that lacks one, by object.ImageName.
	UnsetImages map[string]error

	Indexes *helm.Indexes
	Cache   helm.Cache
	Lock    *helm.Lock
}

type renderer struct{ Input }

// Stack reads every workload of a stack, and fetches its charts. Its errors have the reason fault.Input, unless a
// repository or the lock is to blame.
func Stack(ctx context.Context, in Input) ([]*Workload, error) {
	// Neither kustomize, SOPS nor Helm's getters take a context.
	return grace.Await(ctx, func() ([]*Workload, error) { return readStack(ctx, in) })
}

func readStack(ctx context.Context, in Input) ([]*Workload, error) {
	readyWhen, err := Readiness(in.Config, in.Stack)
	if err != nil {
		return nil, err
	}

	stack, r := in.Config.Stacks[in.Stack], renderer{in}
	depths := map[string]int{}
	var workloads []*Workload
	var fetches errgroup.Group
	fetches.SetLimit(8)
	faults, total := make([]error, len(stack.Workloads)), 0
	for _, name := range slices.Sorted(maps.Keys(stack.Workloads)) {
		if len(in.Only) > 0 && !slices.Contains(in.Only, name) {
			continue
		}
		spec, setting := stack.Workloads[name], settingOf(in.Stack, name)
		w := &Workload{
			Name: name, Source: in.Config.Where(setting), Namespace: cmp.Or(spec.Namespace, stack.Namespace, "default"),
			DependsOn: spec.DependsOn, Depth: depth(stack, name, depths),
			Wait: spec.Wait == nil || *spec.Wait, Timeout: cmp.Or(spec.Timeout, 5*time.Minute),
			RestartOnChange: spec.RestartOnChange, ReadyWhen: readyWhen[name],
		}
		i := len(workloads)
		workloads = append(workloads, w)

		if spec.Helm != nil {
			fetches.Go(func() error {
				faults[i] = r.readWorkload(ctx, w, spec, setting)
				return nil
			})
			continue
		}
		faults[i] = r.readWorkload(ctx, w, spec, setting)
		if total += len(w.Objects); total > MaxObjects {
			_ = fetches.Wait()
			return nil, classify(fmt.Errorf("%s: the stack holds more than the limit of %d objects", w.Source, MaxObjects))
		}
	}

	_ = fetches.Wait() // Each has its place among the faults.
	for i, w := range workloads {
		if _, isOptional := in.Optional[w.Name]; isOptional && faults[i] != nil {
			workloads[i] = w.AsUnread(faults[i])
			faults[i] = nil
		}
	}
	return workloads, classify(faults...)
}

// readWorkload gives one its objects, or its chart.
func (r renderer) readWorkload(ctx context.Context, w *Workload, spec config.Workload, setting string) (err error) {
	if err := r.Optional[w.Name]; err != nil {
		return err
	}
	if w.Edits, err = r.edits(spec, w.Namespace, setting); err != nil {
		return err
	}
	if spec.Helm == nil {
		return r.fill(w, spec, setting)
	}

	w.CRDs = cmp.Or(plan.Policy(spec.Helm.CRDs), plan.Own)
	w.Chart, err = r.chart(ctx, w, *spec.Helm, setting+".helm")
	return err
}

func settingOf(stack, workload string) string { return "stacks." + stack + ".workloads." + workload }

// classify joins faults. A mistake in the input goes before an outage, since only that one needs a person.
func classify(faults ...error) error {
	err := errors.Join(faults...)
	isInput := func(err error) bool { return err != nil && !fault.Is(err, fault.Repository, fault.LockMismatch) }
	if slices.ContainsFunc(faults, isInput) {
		return fault.New(fault.Input, "%w", err)
	}
	return err
}

// fill gives a workload that is no chart its objects.
func (r renderer) fill(w *Workload, spec config.Workload, setting string) error {
	objects, err := r.objects(spec, setting)
	if err != nil {
		return err
	}

	editor := w.Edits.Editor()
	for _, o := range objects {
		edited, err := editor.Edit(o)
		if err != nil {
			return err
		}
		if edited.Object != nil {
			r.Redactor.Add(redact.InSecret(edited.Object)...)
			w.Objects = append(w.Objects, edited)
		}
	}

	if len(w.Objects) == 0 {
		return fmt.Errorf("%s: the workload %s renders no objects", w.Source, w.Name)
	}
	w.Images = editor.Images
	return editor.Unmatched()
}

// Readiness compiles the readyWhen of each of a stack's workloads.
func Readiness(cfg *config.Config, stack string) (map[string]readiness.Rules, error) {
	compiled, workloads := map[string]readiness.Rules{}, cfg.Stacks[stack].Workloads
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		for i, rule := range workloads[name].ReadyWhen {
			var err error
			if compiled[name], err = compiled[name].With(plan.ReadyRule(rule)); err != nil {
				return nil, fault.New(fault.Input, "%s: %w", cfg.Where(fmt.Sprint(settingOf(stack, name), ".readyWhen.", i)), err)
			}
		}
	}
	return compiled, nil
}

// secretsIn returns the values of the secret variables in a setting, or below it.
func (r renderer) secretsIn(setting string) (secrets []string) {
	for _, at := range slices.Sorted(maps.Keys(r.Secrets)) {
		if at == setting || strings.HasPrefix(at, setting+".") {
			secrets = append(secrets, r.Secrets[at]...)
		}
	}
	return secrets
}

func depth(stack config.Stack, name string, known map[string]int) int {
	if _, ok := known[name]; !ok {
		known[name] = 0
		for _, needed := range stack.Workloads[name].DependsOn {
			known[name] = max(known[name], depth(stack, needed, known)+1)
		}
	}
	return known[name]
}

func (r renderer) objects(spec config.Workload, setting string) ([]Object, error) {
	var objects []Object
	if spec.Kustomize != "" {
		var err error
		if objects, err = r.kustomize(r.Config.Path(spec.Kustomize)); err != nil {
			return nil, fmt.Errorf("%s: %w", r.Config.Where(setting+".kustomize"), err)
		}
	}

	seen := map[string]bool{}
	for i, pattern := range spec.Manifests {
		files, err := r.expand(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Config.Where(fmt.Sprintf("%s.manifests.%d", setting, i)), err)
		}

		for _, file := range files {
			if seen[file] || len(objects) > MaxObjects {
				continue
			}
			seen[file] = true

			parsed, err := r.manifest(file)
			if err != nil {
				return nil, &fileError{file: file, cause: err}
			}
			objects = append(objects, parsed...)
		}
	}

	for _, o := range objects {
		r.Redactor.Add(redact.InSecret(o.Object)...)
	}
	return objects, nil
}

// manifest returns the objects of one file.
func (r renderer) manifest(file string) ([]Object, error) {
	opened, err := r.read(file)
	if err != nil {
		return nil, err
	}

	objects, err := Parse(file, opened.data)
	if err != nil {
		return nil, err
	}

	for i := range objects {
		objects[i].Encrypted = opened.encrypted
	}
	return objects, nil
}

// fileError is a fault in a file, worded with its line if the cause has one.
type fileError struct {
	file  string
	cause error
}

func (e *fileError) Error() string { return text.Where(e.file, e.cause) }

func (e *fileError) Unwrap() error { return e.cause }

// Digest identifies everything that the workloads declare.
func Digest(workloads []*Workload) string {
	var parts []any
	for _, w := range workloads {
		parts = append(parts, w.Name, w.Namespace, w.DependsOn, w.Wait)
		for _, o := range w.Objects {
			parts = append(parts, o.Object.Object)
		}
		if w.Chart != nil {
			parts = append(parts, w.Chart.Ref, w.Chart.Digest, w.CRDs)
		}
		// Left out where there are none, so that the digest in an earlier release's plan still holds.
		hasRules := w.RestartOnChange || len(w.ReadyWhen) > 0
		if !w.Edits.isEmpty() || hasRules {
			parts = append(parts, w.Edits.digest(), w.RestartOnChange, w.ReadyWhen.Written())
		}
	}
	return object.Digest(parts)
}

// LearnSecrets tells a redactor of those in workloads that have not been read from files.
func LearnSecrets(redactor *redact.Redactor, workloads []*Workload) {
	for _, w := range workloads {
		if w.Chart != nil {
			redactor.AddWords(redact.Printed(w.Chart.Secrets)...)
		}
		for _, o := range w.Objects {
			redactor.Add(redact.InSecret(o.Object)...)
			for name, value := range o.Object.Object {
				if o.Encrypted && object.Confidential(name) {
					redactor.AddEchoes(redact.Scalars(value)...)
				}
			}
		}
	}
}
