package plan

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/guard"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/orchestrator/result"
)

// Plan is a list of steps, with what the gate needs to judge them.
type Plan struct {
	steps []*step
	// Declared holds every identity that must exist afterwards.
	Declared map[object.Ref]bool
	// Size is the number of objects that the stack has now, those inside releases included.
	Size int
	// Namespaces lists those that belay.yaml names, and that neither exist nor are declared.
	Namespaces []string
}

type step struct {
	guard.Change
	version string
	// release holds the object, or will.
	release object.Ref
	item    *item
	live    *object.Object
	diffs   []drift.Diff
	// forcing holds the fields that cannot be changed in place.
	forcing []string
	screen  drift.Screen
	note    string
	// apply is what is sent: the declared object, less the fields that others are left to set.
	apply *object.Object
	force bool
	// overwrite is set if a person has edited the object so that no apply can be merged with it.
	overwrite bool
	// quiet marks bookkeeping, which changes nothing in the cluster that a user would see.
	quiet bool
	// deferred marks a step that waits for a later round.
	deferred bool
	// fingerprint stands for the step in a saved plan, where its identity will differ next time.
	fingerprint string
}

// Empty reports whether there is nothing to apply now.
func (p *Plan) Empty() bool { return len(p.now()) == 0 }

// Deferred reports whether some steps must wait for what this round installs.
func (p *Plan) Deferred() bool { return len(p.now()) < len(p.steps) }

func (p *Plan) now() []*step {
	return slices.DeleteFunc(slices.Clone(p.steps), func(s *step) bool { return s.deferred })
}

// ForGate returns the steps as the gate takes them.
func (p *Plan) ForGate() []guard.Change {
	changes := make([]guard.Change, len(p.steps))
	for i, s := range p.steps {
		changes[i] = s.Change
	}
	return changes
}

// Changes returns the steps as a report shows them.
func (p *Plan) Changes() []result.Change {
	changes := []result.Change{}
	for _, s := range p.steps {
		if s.quiet {
			continue
		}
		change := drift.ChangeOf(s.Op, s.Ref, s.release)
		change.Note = s.note
		for _, d := range s.diffs {
			field := s.screen.Field(d)
			field.ForcesReplace = slices.ContainsFunc(s.forcing, func(f string) bool { return forces(f, d.Path) })
			change.Fields = append(change.Fields, field)
		}
		if !slices.ContainsFunc(change.Fields, func(f result.Field) bool { return f.ForcesReplace }) {
			for _, field := range s.forcing {
				change.Fields = append(change.Fields, result.Field{Path: field, ForcesReplace: true})
			}
		}
		changes = append(changes, change)
	}
	return changes
}

func forces(field string, path object.Path) bool {
	// For a StatefulSet the server blames all of spec, and lists in prose the fields that may change.
	if field == "spec" && len(path) > 1 && slices.Contains([]string{"replicas", "template", "updateStrategy", "minReadySeconds", "ordinals",
		"revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy"}, path[1].Field) {
		return false
	}
	rest, ok := strings.CutPrefix(path.String(), field)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// Digest identifies the steps. It leaves out the values inside releases, which a chart may draw at random.
func (p *Plan) Digest() string {
	var parts []any
	for _, s := range p.steps {
		if s.quiet {
			continue
		}
		parts = append(parts, s.Op, cmp.Or(s.fingerprint, s.Ref.String()))
		for _, d := range s.diffs {
			if parts = append(parts, d.Path.String()); s.release.IsZero() {
				parts = append(parts, d.Want, d.Live)
			}
		}
	}
	return object.Digest(parts)
}

// Needs returns the permissions that the steps call for.
func (p *Plan) Needs() []kube.Need {
	var needs []kube.Need
	for _, s := range p.steps {
		var verbs []string
		switch {
		case s.Ref.IsRelease() && s.Op != result.Drop:
			verbs = []string{"list", "get", "create", "update", "delete"}
		case s.Op == result.Create && s.release.IsZero():
			verbs = []string{"create", "patch"}
		case s.Op == result.Create:
			verbs = []string{"create"}
		case s.Op == result.Update || s.Op == result.Adopt:
			verbs = []string{"patch"}
		case s.Op == result.Replace:
			verbs = []string{"delete", "create", "patch"}
		case s.Op == result.Delete:
			verbs = []string{"delete"}
		}
		if s.Removes() && s.release.IsZero() && !s.Ref.IsRelease() {
			verbs = append(verbs, "list", "watch") // The provider watches for the object to go.
		}
		needs = append(needs, kube.Needs(s.Ref, verbs...)...)
	}
	for _, name := range p.Namespaces {
		needs = append(needs, kube.Needs(object.NamespaceRef(name), "create")...)
	}
	return needs
}

// Touches returns the entries for the intent marker. Objects inside a release are covered by the release's own.
func (p *Plan) Touches() []journal.Touch {
	var touches []journal.Touch
	for _, s := range p.now() {
		if s.Op == result.Drop || !s.release.IsZero() || strings.Contains(s.Ref.Group, ":") || s.Ref.Name == unknownName {
			continue
		}
		touch := journal.Touch{Op: s.Op, Ref: s.Ref, Version: s.version}
		if s.item != nil && s.item.Encrypted {
			touch.Hidden = hiddenFields(s.item)
		}
		touches = append(touches, touch)
	}
	return touches
}

func hiddenFields(i *item) []string {
	var fields []string
	for field := range i.Object.Object.Object {
		if i.secret() && object.Confidential(field) {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}

// finish puts the steps in order, and finds out what each removal would take with it.
func (p *Plan) finish(ctx context.Context, client *kube.Client) {
	slices.SortStableFunc(p.steps, func(a, b *step) int {
		return cmp.Or(object.Compare(a.release, b.release), object.Compare(a.Ref, b.Ref))
	})
	for _, s := range p.steps {
		if !s.Removes() || s.live == nil || !s.Ref.IsNamespace() && !s.Ref.IsCRD() {
			continue
		}
		contents, err := client.Contents(ctx, s.live)
		if err != nil {
			s.TakesUnknown = client.Explain(err).Message
		}
		for ref := range p.Declared {
			if s.Ref.IsNamespace() && ref.Namespace == s.Ref.Name || s.Ref.IsCRD() && ref.GroupKind() == object.Defines(s.live) {
				contents = append(contents, ref)
			}
		}
		slices.SortFunc(contents, object.Compare)
		s.Takes = slices.Compact(contents)
	}
}
