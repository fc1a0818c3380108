package workload

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// frozenStack is the content of a revision: the workloads as they were rendered.
type frozenStack struct {
	// Workloads has those first that were deployed last.
	Workloads []frozenWorkload `json:"workloads"`
	// Left holds what the stack had besides.
	Left []object.Ref `json:"left,omitempty"`
}

type frozenWorkload struct {
	Name      string              `json:"name"`
	Namespace string              `json:"namespace"`
	DependsOn []string            `json:"dependsOn,omitempty"`
	Depth     int                 `json:"depth,omitempty"`
	Wait      bool                `json:"wait,omitempty"`
	Timeout   time.Duration       `json:"timeout"`
	ReadyWhen []cluster.ReadyRule `json:"readyWhen,omitempty"`
	Release   *helm.Frozen        `json:"release,omitempty"`
	Objects   []frozenObject      `json:"objects,omitempty"`
}

type frozenObject struct {
	Object    *object.Object `json:"object"`
	Digest    string         `json:"digest,omitempty"`
	Encrypted bool           `json:"encrypted,omitempty"`
}

// Declared returns the content of this run's revision. The workloads that it has not deployed are taken from that of the
// last good one, which is asked for only then.
func (w *work) Declared(lastGood func() ([]byte, error)) ([]byte, error) {
	var stack frozenStack
	covered := map[object.Ref]bool{}
	for _, u := range w.units {
		if u.failure == nil {
			stack.add(u.freeze(), covered)
		}
	}

	if len(w.Only) > 0 {
		earlier, err := thaw(lastGood())
		if err != nil {
			return nil, err
		}
		deployed := w.inv.Baseline.Workloads()
		for _, other := range earlier.Workloads {
			if !w.selects(other.Name) && (w.named[other.Name] != nil || slices.Contains(deployed, other.Name)) {
				stack.add(other, covered)
			}
		}
	}

	for _, ref := range slices.Concat(object.Sorted(w.inv.Entries), object.Sorted(w.inv.Baseline.Items)) {
		if !covered[ref] && w.set.Declared[ref] && !w.inv.Baseline.Items[ref].Folder {
			covered[ref], stack.Left = true, append(stack.Left, ref)
		}
	}
	return json.Marshal(stack)
}

// add leaves out what an earlier workload has, since that has taken it over.
func (s *frozenStack) add(w frozenWorkload, covered map[object.Ref]bool) {
	if w.Release != nil {
		if covered[w.Release.Ref] {
			return
		}
		covered[w.Release.Ref] = true
	}

	w.Objects = slices.DeleteFunc(w.Objects, func(o frozenObject) bool { return covered[object.RefOf(o.Object)] })
	for _, o := range w.Objects {
		covered[object.RefOf(o.Object)] = true
	}
	s.Workloads = append(s.Workloads, w)
}

func (u *unit) freeze() frozenWorkload {
	w := frozenWorkload{Name: u.Name, Namespace: u.Namespace, DependsOn: u.DependsOn, Depth: u.Depth, Wait: u.Wait,
		Timeout: u.Timeout, ReadyWhen: u.ReadyWhen.Rules()}
	if u.Chart != nil {
		release := u.Chart.Freeze(u.rendering)
		w.Release = &release
	}
	for _, o := range slices.Concat(u.objects, u.aside) {
		w.Objects = append(w.Objects, frozenObject{Object: o.Object, Digest: o.Digest, Encrypted: o.Encrypted})
	}
	return w
}

func thaw(content []byte, err error) (frozenStack, error) {
	var stack frozenStack
	if err != nil || content == nil {
		return stack, err
	}
	if err := json.Unmarshal(content, &stack); err != nil {
		return stack, fmt.Errorf("the workloads of a revision cannot be read: %w", err)
	}
	return stack, nil
}

// Thaw returns the workloads in the content of a revision, and what the stack had besides. source is for messages.
func Thaw(content []byte, source string) (workloads []*render.Workload, left []object.Ref, _ error) {
	stack, err := thaw(content, nil)
	if err != nil {
		return nil, nil, err
	}

	for _, frozen := range stack.Workloads {
		w := &render.Workload{Name: frozen.Name, Source: source, Namespace: frozen.Namespace, Depth: frozen.Depth,
			Wait: frozen.Wait, Timeout: frozen.Timeout}
		// The workloads may be from several deploys, and then may name one that is gone, or each other.
		for _, other := range stack.Workloads {
			if slices.Contains(frozen.DependsOn, other.Name) && other.Depth < frozen.Depth {
				w.DependsOn = append(w.DependsOn, other.Name)
			}
		}

		for _, rule := range frozen.ReadyWhen {
			if w.ReadyWhen, err = w.ReadyWhen.With(rule); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", source, err)
			}
		}
		if frozen.Release != nil {
			w.Chart, w.Rendering, w.CRDs = frozen.Release.Thaw(), frozen.Release.Rendering, plan.Skip
		}
		for _, o := range frozen.Objects {
			w.Objects = append(w.Objects, render.Object{Object: o.Object, Source: source, Digest: o.Digest, Encrypted: o.Encrypted})
		}
		workloads = append(workloads, w)
	}
	return workloads, stack.Left, nil
}
