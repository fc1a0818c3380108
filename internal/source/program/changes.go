package program

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/redact"
)

// translation turns the engine's steps into changes, by the same rules as any other source's. It does no I/O.
type translation struct {
	inv   inventory.Inventory
	rules diff.Rules
	// entries holds the state's, by key.
	entries map[string]checkpoint.Entry
	// renamed holds the old URNs of the resources that get an alias.
	renamed map[string]bool
	// forced holds the URNs of the resources that take fields from any manager.
	forced map[string]bool
	// replaced holds the URNs of those that are to be replaced whatever has changed.
	replaced []string
	// declared holds each object as the program has it, by URN.
	declared map[string]declaration
	// uses says what the program does with objects besides declaring them.
	uses uses

	set plan.Set
	// hints, if not empty, call for another preview that applies them.
	hints hints
	// dropped holds the drops that only those hints bring about, and that the next preview will not show.
	dropped []*plan.Change
	// trials holds the writes whose conflicts a dry run is to find.
	trials []trial
	// secrets knows the run's.
	secrets *redact.Redactor
}

func (w *clusterWork) translate(resources []*resource, s *checkpoint.State) *translation {
	inv := w.part.Inventory
	t := &translation{inv: inv, rules: w.part.Rules, entries: map[string]checkpoint.Entry{}, hints: newHints(),
		forced: w.forced(resources), secrets: w.Redactor, declared: w.previewed.declared,
		replaced: slices.AppendSeq(slices.Clone(w.scope.Replace), maps.Keys(w.hints.needed)),
		set:      plan.Set{Declared: declaredBy(resources), Size: len(inv.Entries), Open: true}}
	for _, e := range s.Entries {
		t.entries[e.Key()] = e
	}

	for _, ref := range w.undoing.retainedMembers(inv) {
		t.set.Declared[ref] = true // So Helm is kept from deleting it.
	}
	t.uses = usesOf(resources)
	t.hints.aliases = renames(resources)
	t.hints.stale = doubles(resources)
	t.renamed = map[string]bool{}
	for _, urn := range t.hints.aliases {
		t.renamed[urn] = true
	}

	for _, r := range resources {
		switch r.op {
		case apitype.OpSame:
			if !w.covers(r.urn) || r.old == nil {
				continue
			}
			if w.edited[r.urn] || t.isOutdated(r) {
				t.outdate(r)
			}
		case apitype.OpCreate:
			t.add(r, t.write(r, plan.Create))
		case apitype.OpImport:
			c := t.write(r, plan.Adopt)
			c.Exempt |= plan.Imported
			c.Diff.Note = "imported"
			t.add(r, c)
		case apitype.OpUpdate:
			t.add(r, t.write(r, plan.Update))
		case apitype.OpReplace:
			t.add(r, t.replacement(r))
		case apitype.OpDelete:
			t.add(r, t.removal(r))
		}
	}
	return t
}

// isOutdated reports whether a resource must be applied again although its inputs are the same.
func (t *translation) isOutdated(r *resource) bool {
	if r.isPatch() {
		return t.uses.replaced[r.old.ref]
	}
	if r.old.ref.IsRelease() {
		return plan.WhyUpgrade(r.old.ref, t.inv) != ""
	}
	return t.isTainted(r.old.ref) || len(t.leftovers(r)) > 0
}

// leftovers returns the live fields that the stack has applied, and that the program lacks. The engine sees no reason to write an
// object for those if its state is an older one.
func (t *translation) leftovers(r *resource) []diff.Diff {
	ref, declared := r.new.ref, t.declared[r.urn]
	live, entry := t.inv.Live[ref], t.inv.Entries[ref]
	switch {
	case live == nil, !entry.Claims(), t.inv.Owner(ref).Ownership != inventory.Ours:
		return nil
	case declared.inputs == nil, declared.inputs.ContainsUnknowns():
		return nil
	case t.uses.declarations[ref] > 1:
		return nil // What this resource lacks, the other may have.
	case ref.IsSecret() && len(declared.ignored) > 0:
		return nil // The engine keeps keys there that nothing shows.
	}

	inputs := t.revealed(r)
	removed := t.rules.Leftovers(inputs, live, entry.Manager)
	if deployed := t.inv.Baseline.Items[ref]; len(removed) == 0 && deployed.UID == object.UID(live) {
		removed = t.rules.RemovedFields(inputs, live, deployed.Object())
	}
	return slices.DeleteFunc(removed, isIdentity)
}

// isTainted reports whether a run may have written an object without the engine's hearing of it.
func (t *translation) isTainted(ref object.Ref) bool {
	item := t.inv.Baseline.Items[ref]
	isApplied := t.inv.Entries[ref].Claims() && t.inv.Live[ref] != nil
	mayBeWritten := item.Tainted && isApplied
	return mayBeWritten && !item.SelfDeleting()
}

func (t *translation) outdate(r *resource) {
	t.hints.outdated[r.old.key] = true
	if !r.old.ref.IsRelease() {
		t.add(r, t.write(r, plan.Update)) // A plan's own refresh takes the mark away, so its preview never shows this.
	}
}

func declaredBy(resources []*resource) map[object.Ref]bool {
	declared := map[object.Ref]bool{}
	for _, r := range resources {
		if r.declares() {
			declared[r.new.ref] = true
		}
	}
	return declared
}

func (t *translation) add(r *resource, c *plan.Change) {
	if c == nil {
		return
	}

	r.originate(c)
	if declared := t.declared[r.urn].inputs; declared != nil {
		c.FindSecrets(objectIn(masked(pulumi.NewProperty(declared)).ObjectValue()), t.secrets)
	}
	if c.Action == plan.Create && !c.Ref.IsRelease() {
		c.Diff.Content = r.new.shown
	}
	adoptsRelease := c.Action == plan.Adopt && c.Ref.IsRelease()
	leavesObject := r.new != nil || r.isPatch()
	hasDiff := r.old != nil && leavesObject
	onlyLeaves := c.Action == plan.Drop || r.isImported // Its successor has a change of its own.
	if hasDiff && !adoptsRelease && !onlyLeaves {
		describe(c, r, t.behindMasks(c, r))
	}
	if r.op == apitype.OpSame && len(c.Diff.Removed) > 0 {
		c.Diff.Fields = append(c.Diff.Fields, c.Diff.Removed...)
		c.Diff.Note = "the stack has applied fields that its state does not know"
	}
	showsNoReason := c.Action == plan.Update && len(c.Diff.Fields) == 0
	if showsNoReason && t.isTainted(c.Ref) {
		c.Diff.Note = "a run that failed may have changed it"
	}
	t.set.Changes = append(t.set.Changes, c)

	if !c.Ref.IsRelease() || !c.Removes() {
		return
	}
	// What a replacement installs again is not known, so all that the release has counts as deleted.
	if members := plan.Members(c.Ref, t.set.Declared, t.inv); len(members) > 0 {
		t.set.Changes = append(t.set.Changes, members...)
		t.set.Size += len(members)
		c.Exempt |= plan.Uncounted
	}
}

// originate makes a change that of the resource.
func (r *resource) originate(c *plan.Change) {
	c.Origin.URN = r.urn
	c.Secrets.Withheld = c.Ref.IsSecret()
	if r.isPatch() {
		c.Origin.Role = plan.Patched
	}
}

// describe gives a change the diffs between two sides. A patch that is taken back has only one. finer holds what is known of
// the fields that the engine's events mask.
func describe(c *plan.Change, r *resource, finer []diff.Diff) {
	if r.new == nil {
		c.Diff.Fields = slices.DeleteFunc(diff.Between(r.old.shown, &object.Object{}), isIdentity)
		return
	}

	all := refined(diff.Between(r.old.shown, r.new.shown), finer, r)
	isBelays := func(d diff.Diff) bool {
		isOfHandle := r.old.isStub() && object.IsPropagation(d.Path)
		return isOfHandle || object.IsBookkeeping(d.Path)
	}
	c.Diff.Fields = slices.DeleteFunc(slices.Clone(all), isBelays)
	switch {
	case c.Diff.Note != "":
	case len(all) == 0 && c.Ref.IsCloud():
		c.Diff.Note = "in a secret value, in its provider, or in what that compares in its own way"
	case len(all) == 0 && !c.Ref.IsRelease():
		c.Diff.Note = "in a secret value or one that the provider compares in its own way, or it is not ready"
	case len(all) > 0 && len(c.Diff.Fields) == 0:
		c.Diff.Note = "takes the stack's field manager"
	}
}

func (t *translation) write(r *resource, action plan.Action) *plan.Change {
	ref := r.new.ref
	c := &plan.Change{Action: action, Ref: ref, Version: r.new.version, Live: t.inv.Live[ref], Owner: t.inv.Owner(ref)}
	t.noteForce(c, r)

	exists := t.inv.Exists(ref)
	switch {
	case r.isPatch() && exists, r.isPatch() && t.set.Declared[ref]:
		c.Action = plan.Update
		c.Diff.Note = "a patch"
		t.comparePatch(c, r)
	case !exists && t.inv.Entries[ref].SelfDeleting:
		c.Action = plan.Create // It has run, and has changed since.
	case !exists:
	case ref.IsRelease():
		plan.Claim(c, t.inv)
		c.Diff.Note = cmp.Or(plan.WhyUpgrade(ref, t.inv), c.Diff.Note)
		if r.op == apitype.OpCreate {
			t.adopt(ref)
		}
	default:
		plan.Claim(c, t.inv)
		if c.Action == plan.Create {
			c.Action = plan.Update // The engine has been given no entry for it.
		}
		c.Desired = r.new.known
		t.compare(c, r)
	}
	return c
}

// adopt has the engine upgrade a release that exists, since Helm refuses to install over one. If it has been a
// workload's, the entries that it had as such make way.
func (t *translation) adopt(release object.Ref) {
	if entry := t.inv.Entries[release]; entry.Claims() && !entry.IsRecord() {
		return // It has another resource name, and gets an alias.
	}

	t.hints.adopted[release] = true
	for key, entry := range t.entries {
		isItsRecord := entry.IsRecord() && entry.Ref == release
		if entry.Release == release || isItsRecord {
			t.hints.stale[key] = true
		}
	}
}

// isIdentity reports whether a field is one that the baseline has even if the inputs leave it out.
func isIdentity(d diff.Diff) bool {
	return slices.Contains([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, d.Path.String())
}

// removal returns nil for an entry that must leave the state before the engine can delete its object.
func (t *translation) removal(r *resource) *plan.Change {
	entry := t.entries[r.old.key]
	c := plan.Removal(entry, t.inv)
	c.Origin.ID = entry.ID
	c.Origin.Superseded = entry.Delete && r.op == apitype.OpDelete
	isOldInCloud := c.Origin.Superseded && c.Ref.IsCloud()
	if isOldInCloud && c.Action == plan.Delete {
		c.Diff.Note = "the old one, with the ID " + entry.ID + ", which an earlier replacement has left"
	}

	wouldGo := c.Action == plan.Delete && !c.Origin.Protected
	isStillUsed := !t.set.Declared[c.Ref] && t.uses.needs(c.Ref)
	takesPatchBack := c.IsPatch() && c.Action == plan.Update
	switch {
	case wouldGo && isStillUsed:
		c = c.Dropped("the program still reads or patches it, and it stays")
	case c.IsPatch() && c.Owner.Ownership == inventory.Gone: // To take a patch back is an apply, which would make the object again.
	case takesPatchBack && t.goes(c.Ref):
		t.hints.stale[r.old.key] = true
		return nil
	case c.Action == plan.Delete, entry.Borrowed(), t.renamed[r.urn]:
		return c
	}

	c.Origin.URN = r.urn
	t.hints.stale[r.old.key] = true
	t.dropped = append(t.dropped, c)
	return nil
}

// goes reports whether an object is deleted for good.
func (t *translation) goes(ref object.Ref) bool {
	isWanted := t.set.Declared[ref] || t.uses.needs(ref)
	if isWanted || !t.uses.removed[ref] {
		return false
	}
	return plan.Removal(t.inv.Entries[ref], t.inv).Action == plan.Delete
}

func (t *translation) replacement(r *resource) *plan.Change {
	if r.isPatch() {
		return t.write(r, plan.Update)
	}
	isForced := slices.Contains(t.replaced, r.urn)
	mayTurnOutSame := !isForced && t.entries[r.old.key].Claims()
	if unknown := r.unknownForcing(); len(unknown) > 0 && mayTurnOutSame {
		return t.possibleReplacement(r, unknown)
	}
	mayKeepName := r.new.ref.Name == object.UnknownName && r.deleteFirst
	keepsIdentity := r.new.ref == r.old.ref || mayKeepName
	if !r.isKubernetes() || !keepsIdentity {
		return t.succession(r)
	}

	ref := r.old.ref
	entry := t.entries[r.old.key]
	if entry.External {
		return t.write(r, plan.Create) // To have read an object gives no right to it.
	}
	if entry.PendingReplacement {
		t.hints.deleteFirst[r.urn] = true
		return t.write(r, plan.Create) // The delete has been made.
	}

	c := &plan.Change{Action: plan.Replace, Ref: ref, Version: r.old.version, Live: t.inv.Live[ref]}
	c.Owner = t.inv.Owner(ref)
	c.Diff.Forcing = r.keys
	switch {
	case entry.Borrowed():
		c.Action = plan.Update // The engine deletes nothing, and applies the new object over the old one.
	case !r.deleteFirst:
		c.Action = plan.Delete
		t.set.Declared[ref] = true
		t.hints.deleteFirst[r.urn] = true
	case c.Live == nil && entry.SelfDeleting:
		c.Action = plan.Create
	}
	t.compareReplacement(c, r)
	return c
}

// succession is a replacement that makes another object, and deletes the old one like any that is no longer declared.
func (t *translation) succession(r *resource) *plan.Change {
	c := t.removal(r)
	takesOver := r.isKubernetes() && t.inv.Live[r.new.ref] != nil
	leavesOld := c != nil && c.Action == plan.Drop
	isMadeBeside := leavesOld && !r.isImported
	if takesOver || isMadeBeside {
		t.add(r.arriving(), t.write(r.arriving(), plan.Create))
	}

	if c != nil && c.Action == plan.Delete {
		c.Action = plan.Replace
		c.Diff.Forcing = r.keys
		c.Origin.Successor = r.new.ref
		t.compareReplacement(c, r)
	}
	return c
}
