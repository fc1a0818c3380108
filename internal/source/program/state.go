package program

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/pulumi/engine"
)

// What a program changes in the state alone is in the plan too: other stacks read its outputs, and later runs go by its options.

// outputChanges returns how the stack's outputs change, given the plan's other changes. While resources change, an output that
// a preview leaves out may only lack its value.
func (w *work) outputChanges(ctx context.Context, p *plan.Plan) []diff.Diff {
	planned := w.previewed.outcome.Outputs
	next := map[string]any{}
	for _, name := range planned.Deletes {
		next[name] = nil
	}
	for _, values := range []map[string]any{planned.Adds, planned.Updates} {
		for name, value := range values {
			if !w.isAsDeployed(ctx, name, value) {
				next[name] = shownOutput(value)
			}
		}
	}

	resourcesChange := len(p.Whole().Visible()) > 0
	deployed := w.Stack.State.Outputs()
	var diffs []diff.Diff
	for _, name := range slices.Sorted(maps.Keys(next)) {
		d := diff.Diff{Path: object.Path{{Field: name}}, Want: next[name]}
		_ = json.Unmarshal(deployed[name], &d.Live) // A new one has no value yet.
		isLeftOut := d.Want == nil && slices.Contains(w.previewed.exports, name)
		switch isUnknown := isLeftOut || strings.Contains(fmt.Sprint(d.Want), object.UnknownName); {
		case isUnknown && !resourcesChange:
			continue
		case isLeftOut:
			d.Want = object.UnknownName
		case d.Want == nil && w.Project && resourcesChange:
			d.Want = plan.MaybeRemoved
		}
		diffs = append(diffs, d)
	}
	return diffs
}

// isAsDeployed reports whether a planned output differs from the state's in no more than a preview's marks.
func (w *work) isAsDeployed(ctx context.Context, name string, planned any) bool {
	var stored any
	if json.Unmarshal(w.Stack.State.StoredOutputs()[name], &stored) != nil {
		return false // It is new.
	}
	if !reflect.DeepEqual(shownOutput(stored), shownOutput(planned)) {
		return false // Even with the same value, another part may be secret now.
	}

	deployed, deployedErr := checkpoint.Revealed(ctx, w.key, stored)
	next, nextErr := checkpoint.Revealed(ctx, w.key, planned)
	return errors.Join(deployedErr, nextErr) == nil && reflect.DeepEqual(deployed, withoutPreviewMarks(next))
}

func shownOutput(value any) any {
	return withoutPreviewMarks(blind(value, redact.Mask, object.UnknownName))
}

// withoutPreviewMarks edits a value. The SDKs for Node and Python mark a resource that is exported whole, in a preview only.
func withoutPreviewMarks(value any) any {
	switch value := value.(type) {
	case map[string]any:
		delete(value, "@isPulumiResource")
		for _, field := range value {
			withoutPreviewMarks(field)
		}
	case []any:
		for _, element := range value {
			withoutPreviewMarks(element)
		}
	}
	return value
}

// options is those of a resource that the state keeps, and that matter to runs which have no program.
type options struct {
	URN                     string   `json:"urn"`
	Protect                 bool     `json:"protect"`
	RetainOnDelete          bool     `json:"retainOnDelete"`
	IgnoreChanges           []string `json:"ignoreChanges,omitempty"`
	DeletedWith             string   `json:"deletedWith,omitempty"`
	AdditionalSecretOutputs []string `json:"additionalSecretOutputs,omitempty"`
	// Provider is the name of that of another cloud's resource.
	Provider string `json:"provider,omitempty"`
}

func (o options) asObject() *object.Object {
	o.IgnoreChanges = slices.Compact(slices.Sorted(slices.Values(o.IgnoreChanges)))
	o.AdditionalSecretOutputs = slices.Compact(slices.Sorted(slices.Values(o.AdditionalSecretOutputs)))
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&o) // It has only texts and switches.
	return &object.Object{Object: map[string]any{"options": fields}}
}

// optionChanges returns the resources that stay, and get other options or another name.
func (w *clusterWork) optionChanges() []*plan.Change {
	entries := map[string]checkpoint.Entry{}
	for _, e := range checkpoint.Select(w.Stack.State, checkpoint.Entry.IsResource) {
		entries[e.Key()] = e
	}

	var changes []*plan.Change
	for _, r := range w.resources {
		stays := r.op == apitype.OpSame || r.op == apitype.OpUpdate
		hasEntry := stays && r.old != nil
		if !hasEntry || !w.covers(r.urn) {
			continue
		}
		entry, isStored := entries[r.old.key]
		if !isStored {
			continue
		}

		old := options{entry.URN, entry.Protect, entry.RetainOnDelete, entry.IgnoreChanges, entry.DeletedWith,
			entry.AdditionalSecretOutputs, ""}
		next := w.optionsOf(r, old)
		from, to := checkpoint.NameOf(r.old.provider), checkpoint.NameOf(r.new.provider)
		areDefaults := checkpoint.IsDefaultProvider(from) && checkpoint.IsDefaultProvider(to)
		if entry.IsInCloud() && !areDefaults {
			old.Provider = from
			next.Provider = to
		}
		if fields := diff.Between(old.asObject(), next.asObject()); len(fields) > 0 {
			changes = append(changes, &plan.Change{Action: plan.Update, Ref: r.new.ref, Version: r.new.version,
				Origin: plan.Origin{Role: plan.InState, URN: r.urn}, Diff: plan.Diff{Fields: fields, Note: "in the state only"}})
		}
	}
	return changes
}

// optionsOf keeps the old ones that neither the engine's events nor the transform have shown.
func (w *clusterWork) optionsOf(r *resource, old options) options {
	next := old
	next.URN = r.urn
	next.Protect = r.new.protect
	next.RetainOnDelete = r.new.retainOnDelete
	if registered, wasSeen := w.previewed.options[r.urn]; wasSeen {
		next.IgnoreChanges = registered.IgnoreChanges
		next.DeletedWith = registered.DeletedWith
		next.AdditionalSecretOutputs = registered.AdditionalSecretOutputs
	}
	return next
}

// noteOptions keeps the program's own, before belay adds any.
func (p *pinner) noteOptions(r *engine.Registration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unstored[r.URN] = unstoredOf(r)
	p.options[r.URN] = options{
		IgnoreChanges:           slices.Clone(r.Options.GetIgnoreChanges()),
		DeletedWith:             cmp.Or(r.Options.GetDeletedWith(), p.options[r.Parent].DeletedWith), // The engine passes it down.
		AdditionalSecretOutputs: r.Options.GetAdditionalSecretOutputs(),
	}
}
