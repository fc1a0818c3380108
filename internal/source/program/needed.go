package program

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
)

// replaceWhatCannotChange is the reverse of findNeedless. The provider takes a change for an update if the fixed field that goes
// is one that the entry lacks, and its preview then fails. It reports whether there is a replacement to preview in its place.
func replaceWhatCannotChange(ctx context.Context, w *work, state *checkpoint.State, failure error) (found bool) {
	for _, on := range w.Target.Parts() {
		for _, e := range on.Entries(state) {
			hasFailed := w.previewed.outcome.Failed[e.URN] && !slices.Contains(w.scope.Replace, e.URN)
			if hasFailed && failsForFixedField(ctx, w, on, e, failure) {
				w.scope.Replace = append(w.scope.Replace, e.URN)
				found = true
			}
		}
	}
	return found
}

// failsForFixedField needs the server's word twice: in belay's own dry run, and in the provider's failure.
func failsForFixedField(ctx context.Context, w *work, on *target.Cluster, e checkpoint.Entry, failure error) bool {
	if on.Client == nil || !e.Ref.IsObject() || !e.Claims() {
		return false
	}
	inputs := w.previewed.declared[e.URN].inputs
	if inputs == nil || inputs.ContainsUnknowns() {
		return false
	}

	sent := asSent(objectIn(inputs), e.Ref, e.Version)
	// If that cannot be asked, the preview's failure stands.
	fixed, _ := observe.DryRun{Client: on.Client}.Immutable(ctx, sent, cmp.Or(e.Manager, w.mark.Manager))
	isBlamed := func(field string) bool { return strings.Contains(failure.Error(), field+": ") }
	return slices.ContainsFunc(fixed, isBlamed)
}
