// Package render turns a stack's workloads into objects and charts. It needs no cluster.
package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/change"
	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/grace"
	"github.com/belay/belay/internal/helm"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/redact"
	"github.com/belay/belay/internal/text"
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
	Chart   *helm.Chart
	// CRDs says what becomes of the chart's crds folder.
	CRDs change.Policy
	// Rendering is set on a chart from an earlier revision, which is not rendered again. Objects then has its objects.
	Rendering *helm.Rendering
}

// Input is what rendering needs.
type Input struct {
	Config *config.Config
	Stack  string
	Getenv func(string) string
	// Redactor learns the secrets that are read.
	Redactor *redact.Redactor
}

type renderer struct{ Input }

// Stack reads every workload of a stack, and fetches its charts. Its errors have the reason fault.Input.
func Stack(ctx context.Context, in Input) ([]*Workload, error) {
	// Neither kustomize, SOPS nor Helm's getters take a context.
	return grace.Await(ctx, func() ([]*Workload, error) { return readStack(ctx, in) })
}

func readStack(ctx context.Context, in Input) ([]*Workload, error) {
	stack := in.Config.Stacks[in.Stack]
	depths := map[string]int{}
	var workloads []*Workload
	var fetches errgroup.Group
	fetches.SetLimit(8)
	faults, total := make([]error, len(stack.Workloads)), 0
	for i, name := range slices.Sorted(maps.Keys(stack.Workloads)) {
		spec, setting := stack.Workloads[name], "stacks."+in.Stack+".workloads."+name
		w := &Workload{
			Name: name, Source: in.Config.Where(setting), Namespace: cmp.Or(spec.Namespace, stack.Namespace, "default"),
			DependsOn: spec.DependsOn, Depth: depth(stack, name, depths),
			Wait: spec.Wait == nil || *spec.Wait, Timeout: cmp.Or(spec.Timeout, 5*time.Minute),
		}
		workloads = append(workloads, w)
		if spec.Helm != nil {
			w.CRDs = cmp.Or(change.Policy(spec.Helm.CRDs), change.Own)
			fetches.Go(func() error {
				w.Chart, faults[i] = renderer{in}.chart(ctx, w, *spec.Helm, setting+".helm")
				return nil
			})
			continue
		}
		w.Objects, faults[i] = renderer{in}.objects(spec, setting)
		if total += len(w.Objects); faults[i] == nil && len(w.Objects) == 0 {
			faults[i] = fmt.Errorf("%s: the workload %s renders no objects", w.Source, name)
		} else if total > MaxObjects {
			faults[i] = fmt.Errorf("%s: the stack holds more than the limit of %d objects", w.Source, MaxObjects)
			break
		}
	}
	if err := errors.Join(append(faults, fetches.Wait())...); err != nil {
		return nil, fault.New(fault.Input, "%w", err)
	}
	return workloads, nil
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
