package target

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
)

// ForEngine returns a stack's state with what the engine needs to act on it: a key, the pinned provider, and API versions
// that are served.
func (t *Target) ForEngine(stack stored.Stack, key *seal.Key) *checkpoint.State {
	next := checkpoint.New(stack.Name, key.Provider)
	if stack.State != nil {
		next = t.AtServedVersions(stack.State)
		next.Secrets = key.Provider
	}
	if t.isPinned() && !next.HasPinned(stack.Name) {
		next = next.Pin(stack.Name)
	}
	return next
}

// isPinned reports whether belay's own provider leads to the stack's cluster.
func (t *Target) isPinned() bool { return t.Client() != nil && t.project == nil }

// AtServedVersions returns a copy of a state with its entries moved off API versions that the cluster no longer serves. The
// provider would take their objects for gone. A state that plain Pulumi writes too stays as it is.
func (t *Target) AtServedVersions(state *checkpoint.State) *checkpoint.State {
	var kinds map[schema.GroupKind]cluster.Kind
	if t.isPinned() && !t.stack.External {
		kinds = t.Client().API().Kinds
	}

	return state.Map(func(e checkpoint.Entry) checkpoint.Entry {
		kind, isServed := kinds[e.Ref.GroupKind()]
		if !isServed || !e.IsKubernetes() {
			return e
		}
		if kind.Serves(e.Version) {
			return e
		}
		return e.WithVersion(kind.Version(e.Version))
	})
}
