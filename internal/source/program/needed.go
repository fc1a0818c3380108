package program

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/checkpoint"
)

// findNeeded is the reverse of findNeedless. The provider takes a change for an update if the fixed field that goes is one that
// the entry lacks, and its preview then fails. It returns the URNs of the resources to replace.
func (w *clusterWork) findNeeded(ctx context.Context, state *checkpoint.State, failure error) map[string]bool {
	needed := map[string]bool{}
	if w.cluster.Client == nil {
		return needed
	}
	for _, e := range w.cluster.Entries(state) {
		hasFailed := w.previewed.outcome.Failed[e.URN] && !slices.Contains(w.scope.Replace, e.URN)
		if hasFailed && w.failsForFixedField(ctx, e, failure) {
			needed[e.URN] = true
		}
	}
	return needed
}

// failsForFixedField needs the server's word twice: in belay's own dry run, and in the provider's failure. The dry run alone
// would also blame a field that the program ignores, and the provider passes on nothing but the text.
func (w *clusterWork) failsForFixedField(ctx context.Context, e checkpoint.Entry, failure error) bool {
	if !e.Ref.IsObject() || !e.Claims() {
		return false
	}
	inputs := w.previewed.declared[e.URN].inputs
	if inputs == nil || inputs.ContainsUnknowns() {
		return false
	}

	sent := asSent(objectIn(inputs), e.Ref, e.Version)
	// If that cannot be asked, the preview's failure stands.
	fixed, _ := observe.DryRun{Client: w.cluster.Client}.Immutable(ctx, sent, cmp.Or(e.Manager, w.mark.Manager))
	isBlamed := func(field string) bool { return strings.Contains(failure.Error(), field+": ") }
	return slices.ContainsFunc(fixed, isBlamed)
}
