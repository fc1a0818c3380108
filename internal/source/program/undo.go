package program

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/replay"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
)

// Earlier is a revision that is deployed in the program's place.
type Earlier struct {
	Program *replay.Program
	Undo    *plan.Undo
	// Today returns the stack's own source, whose providers have the credentials that are good now. It need have no program.
	Today func(context.Context) (*Source, error)

	// settings is nil until that has been asked for them.
	settings cloudSettings
}

// undoing is what one plan has made of an Earlier.
type undoing struct {
	plan.Replay
	*standIns
	undo *plan.Undo
	// now is what the stack has, and replaced the entries that the engine is given in the place of some of its own.
	now      replay.Program
	replaced map[string]checkpoint.Entry
}

// newUndoing returns the stack too, as the engine is to find it.
func newUndoing(ctx context.Context, s *Source, stack stored.Stack) (*undoing, stored.Stack, error) {
	earlier := s.Earlier
	isEditable := s.Engine.Runner.WhyNotServed() == ""
	u := &undoing{undo: earlier.Undo, replaced: map[string]checkpoint.Entry{}, standIns: newStandIns(s)}
	if isEditable {
		u.revive(*earlier.Program, stack.State)
	}

	var err error
	if u.now, err = replay.Record(ctx, earlier.withTodaysProviders(ctx, stack, u.edit()), stack.Key); err != nil {
		return nil, stack, err
	}
	wanted := *earlier.Program
	lacking, err := u.stageFiles(ctx, wanted)
	if err != nil {
		return nil, stack, err
	}

	u.Replay = u.undo.Replay(wanted, plan.Present{Program: u.now, Live: s.lastSeen(), Lacking: lacking, IsEditable: isEditable})
	u.standInFor(u.Replay, wanted.Counterparts(u.now))
	if isEditable {
		err = u.prepareEntries(ctx, stack)
	}
	stack.State = u.edit().Of(stack.State)
	return u, stack, err
}

func (u *undoing) edit() plan.Edit { return plan.Edit{Replaced: u.replaced} }

// revive has a resource go back to what its replacement has not deleted yet, which so keeps its name and its data.
func (u *undoing) revive(earlier replay.Program, state *checkpoint.State) {
	for _, old := range checkpoint.Select(state, func(e checkpoint.Entry) bool { return e.Delete && e.IsResource() }) {
		isSuccessor := func(e checkpoint.Entry) bool {
			exists := !e.Delete && !e.PendingReplacement
			isInItsPlace := e.URN == old.URN && e.Provider == old.Provider
			return exists && isInItsPlace && e.ID != old.ID
		}
		wanted, _ := earlier.Find(old.URN)
		if successors := checkpoint.Select(state, isSuccessor); wanted.ID == old.ID && len(successors) == 1 {
			u.replaced[old.Key()], u.replaced[successors[0].Key()] = checkpoint.Exchanged(old, successors[0])
		}
	}
}

func (u *undoing) prepareEntries(ctx context.Context, stack stored.Stack) (err error) {
	for _, stored := range checkpoint.Select(stack.State, checkpoint.Entry.IsResource) {
		entry, isReplaced := u.replaced[stored.Key()]
		if !isReplaced {
			entry = stored
		}

		switch staged := u.charts[entry.URN]; {
		case entry.Delete:
		case slices.Contains(u.Abandoned, entry.URN):
			u.replaced[stored.Key()] = checkpoint.Abandoned(entry)
		case staged != "":
			// The provider would take the other path for a change.
			moveChart := func(part map[string]any, _ bool) { part["chart"] = staged }
			if u.replaced[stored.Key()], err = checkpoint.Rewritten(ctx, entry, stack.Key, moveChart); err != nil {
				return err
			}
		}
	}
	return nil
}

// withTodaysProviders returns the state with the settings that today's program gives the providers, also those that only the
// revision has.
func (e *Earlier) withTodaysProviders(ctx context.Context, stack stored.Stack, edit plan.Edit) *checkpoint.State {
	state := edit.Of(stack.State)
	var lacking []checkpoint.Entry
	for _, r := range e.Program.Resources {
		isItsEntry := func(entry checkpoint.Entry) bool { return entry.URN == r.URN }
		if r.LogsIn() && !slices.ContainsFunc(state.Entries, isItsEntry) {
			lacking = append(lacking, checkpoint.Provider(r.URN, r.Type, map[string]any{}))
		}
	}

	if e.settings == nil {
		e.settings = e.previewSettings(ctx, stack, append(checkpoint.Select(state, checkpoint.Entry.IsProvider), lacking...))
	}
	lacking = slices.DeleteFunc(lacking, func(provider checkpoint.Entry) bool { return e.settings[provider.URN] == nil })
	return e.settings.in(&checkpoint.State{Entries: slices.Concat(state.Entries, lacking)})
}

// previewSettings has none of a program that is broken, as today's may well be. The providers then keep those in the state.
func (e *Earlier) previewSettings(ctx context.Context, stack stored.Stack, providers []checkpoint.Entry) cloudSettings {
	if !slices.ContainsFunc(e.Program.Resources, replay.Resource.LogsIn) {
		return cloudSettings{}
	}
	w, _, err := Clouds{Source: e.Today}.quietWork(ctx, stack)
	if err != nil || !w.hasProgram() {
		return cloudSettings{}
	}
	shown, _ := w.previewProviders(ctx)
	return w.settingsAmong(ctx, providers, shown)
}

// lastSeen returns the objects that the last plan has read.
func (s *Source) lastSeen() map[object.Ref]*object.Object {
	live := map[object.Ref]*object.Object{}
	if s.planned != nil {
		for _, on := range s.planned.parts {
			maps.Copy(live, on.part.Inventory.Live)
		}
	}
	return live
}

// restore gives the state that the engine has left what the revision has, and the engine could not be given.
func (u *undoing) restore(ctx context.Context, ended ending) (*checkpoint.State, error) {
	state := ended.left.Map(func(e checkpoint.Entry) checkpoint.Entry {
		if paths := u.Ignored[e.URN]; paths != nil && ended.err == nil {
			return checkpoint.Ignoring(e, paths)
		}
		return e
	})
	return u.takeOut(ctx, state, ended.key, ended.told.Done)
}

// amend keeps belay's own means out of what a plan shows. To take in what the stack has let go of needs a flag, as in any deploy,
// unless the failed one has only just done so.
func (u *undoing) amend(p *plan.Plan) {
	isMeans := func(d diff.Diff) bool { return d.Path.String() == "resetValues" }
	for _, c := range p.Whole().Changes {
		if _, hasStandIns := u.own[c.Origin.URN]; hasStandIns && c.Ref.IsRelease() {
			c.Diff.Fields = slices.DeleteFunc(c.Diff.Fields, isMeans)
		}
		if c.Action == plan.Drop && slices.Contains(u.Abandoned, c.Origin.URN) {
			c.Diff.Note = "it was adopted, so it is forgotten and stays as it is now"
		}
		if c.Is(plan.Imported) && !u.undo.Automatic {
			c.Exempt &^= plan.Imported
			c.Owner = inventory.Owner{Ownership: inventory.Unmanaged}
		}
	}
	p.Edit.Replaced = u.replaced
}

// replay returns nil unless there is an undo.
func (u *undoing) replay() *engine.Replay {
	if u == nil {
		return nil
	}
	return &engine.Replay{Resources: u.Resources}
}

// retainedMembers returns the objects inside releases that are to stay. The undoing may be nil.
func (u *undoing) retainedMembers(inv inventory.Inventory) (refs []object.Ref) {
	if u == nil {
		return nil
	}
	for _, release := range inv.Releases {
		for ref := range release.Objects {
			if u.undo.Retained[ref] != "" {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// missesHooks reports whether a preview would replace anything whose delete only its program can make. That calls for
// another plan.
func (u *undoing) missesHooks(resources []*resource) (found bool) {
	for _, r := range resources {
		if r.op != apitype.OpReplace {
			continue
		}
		later, _ := u.now.Find(checkpoint.URNOf(r.old.key))
		if later.HasDeleteHooks() && u.undo.Retained[later.Ref] == "" {
			u.undo.Miss(later.Ref, "it would be replaced, and only its program can run its delete hooks")
			found = true
		}
	}
	return found
}

// findsGone reports whether a preview has failed to import what the stack had left in its cloud, since that has been deleted
// there. Another plan then makes it anew. The engine says so in its text alone.
func (u *undoing) findsGone(failure error) (found bool) {
	if !fault.Is(failure, fault.Failed) {
		return false
	}
	for _, r := range u.Resources {
		isGone := strings.Contains(failure.Error(), fmt.Sprintf("resource '%s' does not exist", r.ImportID))
		if isGone && u.undo.IsLeftInCloud(r) {
			u.undo.NoteRemoval(plan.Delete, r.Ref, r.ID)
			found = true
		}
	}
	return found
}

// warn says what the program would have done besides.
func (u *undoing) warn(log runlog.Log, p *plan.Plan) {
	changes := map[string]*plan.Change{}
	for _, c := range p.Whole().Changes {
		changes[c.Origin.URN] = c
	}
	isMade := func(urn string) bool { return changes[urn] != nil && changes[urn].Makes() }

	var hooked, derived []object.Ref
	for _, r := range u.Resources {
		if len(r.Hooks) > 0 && changes[r.URN] != nil {
			hooked = append(hooked, r.Ref)
		}
		if r.IsManaged() && slices.ContainsFunc(r.Derived, isMade) {
			derived = append(derived, r.Ref)
		}
	}
	if len(hooked) > 0 {
		log.Warn("an undo runs none of the program's code, and so not the hooks of these:%s", text.Bullets(hooked))
	}
	if len(derived) > 0 {
		log.Warn("these get the values that the program had worked out from a resource which is now made anew. "+
			"If those follow from its ID, deploy the earlier source next:%s", text.Bullets(derived))
	}
}

// planUndo plans again for as long as a preview shows more that must stay, or that is gone.
func (s *Source) planUndo(ctx context.Context, in target.Inputs) (*plan.Plan, error) {
	stack := in.Stack
	for {
		u, prepared, err := newUndoing(ctx, s, stack)
		if err != nil {
			return nil, err
		}
		if err := s.installFor(ctx, u); err != nil {
			return nil, err
		}

		in.Stack = prepared
		p, err := s.plan(ctx, in, u)
		if u.findsGone(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(slices.Collect(maps.Values(s.planned.parts)),
			func(on *clusterWork) bool { return u.missesHooks(on.resources) }) {
			u.amend(p)
			u.warn(s.Log, p)
			return p, nil
		}
	}
}

// installFor gets a project the plugins that the revision has used.
func (s *Source) installFor(ctx context.Context, u *undoing) error {
	if !s.Project {
		return nil
	}
	return s.Engine.Runner.EnsureProviders(ctx, replay.ProvidersOf(u.Resources), nil)
}
