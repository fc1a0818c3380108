package plan

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/replay"
)

// Content is what a revision keeps: the workloads as they were rendered, or a program's resources. It is a stored format.
type Content struct {
	Workloads []Workload `json:"workloads"`
	// Left holds what the stack had besides, in a form that is not known.
	Left    []object.Ref    `json:"left,omitempty"`
	Program *replay.Program `json:"program,omitempty"`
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
	// Release is set for a chart. But for its Ref and its digest, only package helm reads it.
	Release json.RawMessage  `json:"release,omitempty"`
	Objects []RenderedObject `json:"objects,omitempty"`
}

// RenderedObject is one of a workload's.
type RenderedObject struct {
	Object    *object.Object `json:"object"`
	Digest    string         `json:"digest,omitempty"`
	Encrypted bool           `json:"encrypted,omitempty"`
	// Failed is set if it was live, and had not become ready.
	Failed bool `json:"failed,omitempty"`
}

// Revision is what a plan of workloads adds to the stack's history.
type Revision struct {
	// Workloads holds those that it deploys. IsWhole is set if the stack then has nothing else.
	Workloads []Workload
	IsWhole   bool
	// Before holds what was deployed, if the plan was asked for that. BeforeIsWhole is unset if a deploy has left anything
	// half done.
	Before        *Content
	BeforeIsWhole bool
}

// ContentOf returns the content of some workloads, in a stack that holds the given objects and releases.
func ContentOf(workloads []Workload, held []object.Ref) Content {
	content := Content{Workloads: workloads}
	known := content.versions()
	for _, ref := range held {
		if _, isKnown := known[ref]; !isKnown && !slices.Contains(content.Left, ref) {
			content.Left = append(content.Left, ref)
		}
	}
	return content
}

// version is one object or release in a content.
type version struct {
	RenderedObject
	workload *Workload
}

func (c Content) versions() map[object.Ref]version {
	versions := map[object.Ref]version{}
	for i := range c.Workloads {
		w := &c.Workloads[i]
		if w.Release != nil {
			var release struct {
				Ref    object.Ref `json:"ref"`
				Digest string     `json:"digest"`
			}
			_ = json.Unmarshal(w.Release, &release) // What does not read fails when it is deployed, with a better message.
			versions[release.Ref] = version{RenderedObject{Digest: release.Digest}, w}
		}
		for _, o := range w.Objects {
			versions[object.RefOf(o.Object)] = version{o, w}
		}
	}
	return versions
}

// Has reports whether the content has a workload of a name.
func (c Content) Has(workload string) bool {
	return slices.ContainsFunc(c.Workloads, func(w Workload) bool { return w.Name == workload })
}
