package plan

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/object"
)

// Content is what a revision keeps: the workloads as they were rendered. It is a stored format.
type Content struct {
	// Workloads has those first that were deployed last.
	Workloads []Workload `json:"workloads"`
	// Left holds what the stack had besides.
	Left []object.Ref `json:"left,omitempty"`
}

// Workload is one, with its objects and its place in the order.
type Workload struct {
	Name      string        `json:"name"`
	Namespace string        `json:"namespace"`
	DependsOn []string      `json:"dependsOn,omitempty"`
	Depth     int           `json:"depth,omitempty"`
	Wait      bool          `json:"wait,omitempty"`
	Timeout   time.Duration `json:"timeout"`
	ReadyWhen []ReadyRule   `json:"readyWhen,omitempty"`
	// Release is set for a chart. But for its Ref, only package helm reads it.
	Release json.RawMessage  `json:"release,omitempty"`
	Objects []RenderedObject `json:"objects,omitempty"`
}

// RenderedObject is one of a workload's.
type RenderedObject struct {
	Object    *object.Object `json:"object"`
	Digest    string         `json:"digest,omitempty"`
	Encrypted bool           `json:"encrypted,omitempty"`
}

// Revision is what a plan adds to the stack's history.
type Revision struct {
	// Workloads holds those that it deploys. Kept names those that it leaves as they are.
	Workloads []Workload
	Kept      []string
	// Before holds what was deployed, if the plan was asked for that. BeforeIsWhole is unset if a deploy has left anything
	// half done.
	Before        *Content
	BeforeIsWhole bool
}

// Content returns that of the plan's revision. The workloads that it keeps are taken from that of the last good one.
func (p *Plan) Content(lastGood Content) Content {
	workloads := slices.Clone(p.Revision.Workloads)
	for _, earlier := range lastGood.Workloads {
		if slices.Contains(p.Revision.Kept, earlier.Name) {
			workloads = append(workloads, earlier)
		}
	}

	var held []object.Ref
	for _, part := range p.Parts {
		deployed := part.Inventory.Baseline.Items
		for _, ref := range slices.Concat(object.Sorted(part.Inventory.Entries), object.Sorted(deployed)) {
			if part.Declared[ref] && !deployed[ref].InCRDs {
				held = append(held, ref)
			}
		}
	}
	return ContentOf(workloads, held)
}

// ContentOf returns the content of some workloads, in a stack that holds the given objects and releases. A workload loses what
// an earlier one has, since that has taken it over.
func ContentOf(workloads []Workload, held []object.Ref) Content {
	var content Content
	covered := map[object.Ref]bool{}
	claim := func(ref object.Ref) (isFree bool) {
		isFree = !covered[ref]
		covered[ref] = true
		return isFree
	}

	for _, w := range workloads {
		if w.Release != nil && !claim(w.releaseRef()) {
			continue
		}
		w.Objects = slices.DeleteFunc(slices.Clone(w.Objects), func(o RenderedObject) bool { return !claim(object.RefOf(o.Object)) })
		content.Workloads = append(content.Workloads, w)
	}
	for _, ref := range held {
		if claim(ref) {
			content.Left = append(content.Left, ref)
		}
	}
	return content
}

func (w Workload) releaseRef() object.Ref {
	var release struct {
		Ref object.Ref `json:"ref"`
	}
	_ = json.Unmarshal(w.Release, &release) // What does not read fails when it is deployed, with a better message.
	return release.Ref
}
