package cluster

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/model/object"
)

// Expectation is what a stack knows about its cluster.
type Expectation struct {
	// Pinned is the config's cluster.uid, and Recorded the UID that the first deploy saw.
	Pinned, Recorded string
	// Anchors holds the UIDs of other things that last, as an earlier proof saw them, and Namespaces says where to look
	// for such things. They are for an account that may not read kube-system.
	Anchors    map[string]string
	Namespaces []string
	// Objects holds the UIDs of the stack's objects. They are the proof where none of the above can be.
	Objects map[object.Ref]string
	// Releases is the proof for a stack that holds nothing but Helm releases.
	Releases []object.Ref
	// Emptied is set if this very run has proved the cluster, and has then set about deleting each of those objects.
	Emptied bool
	Kinds   map[schema.GroupKind]bool
}

// Need is one permission that a run needs on one object.
type Need struct {
	Verb string
	Ref  object.Ref
}

// Needs returns the given verbs on one object. A Helm release needs them on the Secrets that hold its records.
func Needs(ref object.Ref, verbs ...string) []Need {
	if ref.IsRelease() {
		ref = object.Ref{Kind: "Secret", Namespace: ref.Namespace}
	}
	needs := make([]Need, len(verbs))
	for i, verb := range verbs {
		needs[i] = Need{verb, ref}
	}
	return needs
}
