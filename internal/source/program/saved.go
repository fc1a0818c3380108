package program

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
)

// noteInputs keeps what a resource is given, secrets included, for a saved plan to be held to. A provider's credentials may be
// renewed meanwhile, and a chart may draw values, so of that only its own inputs and its files count.
func (p *pinner) noteInputs(r *engine.Registration) {
	if r.Type == checkpoint.ProviderType || strings.Contains(r.URN, ":Chart$") {
		return
	}
	encoded, _ := json.Marshal(plain(pulumi.NewProperty(r.Inputs))) // What cannot be encoded is the same each time.

	p.mu.Lock()
	defer p.mu.Unlock()
	if len(r.Inputs) > 0 || p.inputs[r.URN] == "" { // The provider registers a Chart a second time, with none.
		p.inputs[r.URN] = string(encoded)
	}
}

// digestOfInputs identifies what the program has given the resources that a plan changes, less the names and values that
// this preview has drawn.
func (w *work) digestOfInputs(planned *plan.Plan, parts []*clusterWork) string {
	changing := map[string]bool{}
	for _, c := range planned.Whole().Changes {
		changing[c.Origin.URN] = true
	}

	var pairs []string
	for _, part := range parts {
		for _, r := range part.resources {
			for _, name := range drawnNames(r, w.previewed.inputs[r.urn]) {
				pairs = append(pairs, name, checkpoint.NameOf(r.urn))
			}
		}
	}
	for _, value := range w.previewed.outcome.Assigned {
		pairs = append(pairs, value, "")
	}
	if w.undoing != nil {
		for key, path := range w.undoing.staged {
			pairs = append(pairs, path, key)
		}
	}
	undrawn := strings.NewReplacer(pairs...)

	digests := map[string]string{}
	for urn, inputs := range w.previewed.inputs {
		if changing[urn] || strings.Contains(urn, ":Chart::") {
			digests[urn] = object.Digest(undrawn.Replace(inputs)) + w.chartFiles[urn]
		}
	}
	for _, c := range w.previewed.components.all() {
		if c.files != "" {
			digests[c.release.String()] = c.files
		}
	}
	return object.Digest(digests)
}

// digestOfOutputs identifies the values of the outputs that change, secrets included. It is empty if any resource changes, since
// they may then follow from what each preview draws anew.
func (w *work) digestOfOutputs(ctx context.Context, planned *plan.Plan) (string, error) {
	if len(planned.Outputs) == 0 || len(planned.Whole().Visible()) > 0 {
		return "", nil
	}
	if w.Project && w.Stack.State.Outputs() == nil {
		return "", nil // Only the engine knows the key of a project that has not been deployed.
	}
	values, err := checkpoint.Revealed(ctx, w.key, w.previewed.outcome.Outputs)
	if err != nil {
		return "", fmt.Errorf("cannot decrypt the planned outputs: %w", err)
	}
	return object.Digest(values), nil
}

// drawnNames returns those that a provider has put among a new resource's inputs: they begin with the resource's own name, and
// the program has not given them. given is its inputs as JSON.
func drawnNames(r *resource, given string) []string {
	if r.op != apitype.OpCreate && r.op != apitype.OpReplace {
		return nil
	}
	own := checkpoint.NameOf(r.urn)
	return slices.DeleteFunc(redact.Scalars(r.new.shown.Object), func(value string) bool {
		isLonger := len(value) > len(own) && strings.EqualFold(value[:len(own)], own)
		isOtherField := r.isKubernetes() && value != r.new.ref.Name
		mayBeDrawn := isLonger && !isOtherField
		return !mayBeDrawn || strings.Contains(given, strconv.Quote(value))
	})
}

// refuseUnshown stops an update under a saved plan at a resource that is new, and that no preview has shown, as one that is made
// inside an apply.
func (p *pinner) refuseUnshown(r *engine.Registration) error {
	if !p.Saved || !p.isPlanned {
		return nil
	}
	if !r.Custom || strings.HasPrefix(r.Type, "pulumi:") {
		return nil
	}
	_, wasShown := p.previewed.options[r.URN]
	isItsEntry := func(e checkpoint.Entry) bool { return e.URN == r.URN }
	if wasShown || len(checkpoint.Select(p.Stack.State, isItsEntry)) > 0 {
		return nil
	}
	return unshown(r.Type + " " + r.Name)
}

// refuseUnshownMembers does the same for the objects that Helm is about to install for a Release.
func (g *lateGate) refuseUnshownMembers(release object.Ref, urn string, objects map[object.Ref]*object.Object) error {
	if !g.Saved {
		return nil
	}

	// A release with a generated name had another in the preview.
	previewed := release
	for _, c := range g.part.Changes {
		if c.Origin.URN == urn {
			previewed = c.Ref
		}
	}
	shown := map[object.Ref]bool{}
	for _, c := range g.part.Changes {
		if c.Origin.Release == previewed {
			shown[c.RefIn(release)] = true
		}
	}

	for _, ref := range object.Sorted(objects) {
		isNew := g.part.Inventory.Live[ref] == nil && g.part.Inventory.Releases[release].Objects[ref] == nil
		if !shown[ref] && isNew {
			return unshown(fmt.Sprint(ref, " in ", release))
		}
	}
	return nil
}

func unshown(what string) error {
	return fault.New(fault.StalePlan, "the program would make %s, which the saved plan does not show", what).
		WithHint("A preview cannot see what depends on values that are not known yet. Some of those are by now: make a new plan "+
			"with %s, or deploy without one.", fault.Run("plan", "--out", "FILE"))
}
