package workload

import (
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/source/helm"
	"github.com/belay/belay/internal/source/render"
)

// revisionOf returns what a round adds to the history.
func revisionOf(r *round) (_ *plan.Revision, err error) {
	revision := &plan.Revision{IsWhole: len(r.untouched) == 0 && r.Undo == nil}
	for _, u := range r.units {
		if u.failure != nil || u.Unread != nil {
			continue
		}
		encoded, err := u.encode()
		if err != nil {
			return nil, err
		}
		revision.Workloads = append(revision.Workloads, encoded)
	}

	if r.StartsHistory {
		revision.Before, revision.BeforeIsWhole, err = deployedContent(r)
	}
	return revision, err
}

func (u *unit) encode() (w plan.Workload, err error) {
	w = plan.Workload{Name: u.Name, Namespace: u.Namespace, DependsOn: u.DependsOn, Depth: u.Depth, Wait: u.Wait,
		Timeout: u.Timeout, ReadyWhen: u.ReadyWhen.Written()}
	for _, o := range slices.Concat(u.objects, u.aside) {
		w.Objects = append(w.Objects, plan.RenderedObject{Object: o.Object, Digest: o.Digest, Encrypted: o.Encrypted})
	}
	if u.Chart != nil {
		w.Release, err = u.Chart.Encode(u.rendering)
	}
	return w, err
}

// Decode returns the workloads in the content of a revision. source is for messages.
func Decode(content plan.Content, source string) ([]*render.Workload, error) {
	var workloads []*render.Workload
	for _, encoded := range content.Workloads {
		w, err := decode(encoded, source)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}

		// The workloads may be from several deploys, and then may name one that is gone, or each other.
		for _, other := range content.Workloads {
			if slices.Contains(encoded.DependsOn, other.Name) && other.Depth < encoded.Depth {
				w.DependsOn = append(w.DependsOn, other.Name)
			}
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func decode(encoded plan.Workload, source string) (w *render.Workload, err error) {
	w = &render.Workload{Name: encoded.Name, Source: source, Namespace: encoded.Namespace, Depth: encoded.Depth,
		Wait: encoded.Wait, Timeout: encoded.Timeout}
	for _, o := range encoded.Objects {
		w.Objects = append(w.Objects, render.Object{Object: o.Object, Source: source, Digest: o.Digest, Encrypted: o.Encrypted})
	}
	if w.ReadyWhen, err = readiness.Compile(encoded.ReadyWhen); err != nil {
		return nil, err
	}

	if encoded.Release != nil {
		w.CRDs = plan.Skip
		w.Chart, w.Rendering, err = helm.Decode(encoded.Release)
	}
	return w, err
}

// ImagesOf returns those of a revision's workloads, hooks included. withheld names the ones in objects from an encrypted file.
func ImagesOf(content plan.Content) (_ override.Seen, withheld []string, _ error) {
	workloads, err := Decode(content, "the revision")
	if err != nil {
		return nil, nil, err
	}

	var objects []*object.Object
	for _, w := range workloads {
		hooks, err := hooksOf(w)
		if err != nil {
			return nil, nil, err
		}
		for _, o := range slices.Concat(w.Objects, hooks) {
			objects = append(objects, o.Object)
			if o.Encrypted {
				withheld = slices.AppendSeq(withheld, maps.Keys(override.ImagesIn(o.Object)))
			}
		}
	}
	return override.ImagesIn(objects...), withheld, nil
}

func hooksOf(w *render.Workload) ([]render.Object, error) {
	if w.Rendering == nil {
		return nil, nil
	}
	var files []helm.File
	for _, hook := range w.Rendering.Hooks {
		files = append(files, hook.File())
	}
	return render.ReleaseObjects(files)
}
