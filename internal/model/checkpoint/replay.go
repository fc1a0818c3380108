package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Replay turns the engine's journal into the state that the engine would have written itself.
type Replay struct {
	// base has all of the state but its entries.
	base State
	// A state has the resources that the update has recorded, and then what is left of the base's. One that has gone is nil.
	recorded, old []*Entry
	// places gives the place in recorded by the ID of the operation.
	places map[int64]int
	begun  map[int64]Operation

	hasRefreshed bool
}

// NewReplay starts from the very state that the engine was given.
func NewReplay(base *State) *Replay {
	r := &Replay{}
	r.rebase(base)
	return r
}

func (r *Replay) rebase(base *State) {
	r.base = *base
	r.base.latest = fields{}
	maps.Copy(r.base.latest, base.latest)
	r.recorded = nil
	r.places = map[int64]int{}
	r.begun = map[int64]Operation{}

	r.old = make([]*Entry, len(base.Entries))
	for i := range base.Entries {
		r.old[i] = &base.Entries[i]
	}
}

// TellsOfProvider reports whether an entry that is yet to be added may say what a provider has done. Any later update sends
// the like of the others again.
func (r *Replay) TellsOfProvider(entry JournalEntry) bool {
	if _, hasBegun := r.begun[entry.OperationID]; hasBegun {
		return true
	}
	return entry.Kind == StepSucceeded && !r.keepsResource(entry)
}

// keepsResource reports whether an entry has a resource of the base in the place of itself.
func (r *Replay) keepsResource(entry JournalEntry) bool {
	if entry.State == nil || entry.RemoveOld == nil {
		return false
	}
	if r.check(entry) != nil {
		return false
	}
	old := r.old[*entry.RemoveOld]
	return old != nil && old.Key() == entry.State.Key()
}

// Add takes in the next entry. With an error it has changed nothing.
func (r *Replay) Add(entry JournalEntry) error {
	if err := r.check(entry); err != nil {
		return err
	}

	switch entry.Kind {
	case StepBegun:
		if entry.Operation != nil {
			r.begun[entry.OperationID] = *entry.Operation
		}
	case StepSucceeded:
		r.succeed(entry)
	case StepFailed:
		delete(r.begun, entry.OperationID)
	case StepRefreshed:
		delete(r.begun, entry.OperationID)
		r.hasRefreshed = true
		r.change(entry.RemoveOld, entry.RemoveNew, func(*Entry) *Entry { return entry.State })
	case OutputsRegistered:
		r.change(entry.RemoveOld, entry.RemoveNew, func(*Entry) *Entry { return entry.State })
	case BaseReplaced:
		base, err := r.base.WithDeployment(Deployment{r.base.version, r.base.features, entry.NewSnapshot})
		if err != nil {
			return err
		}
		r.rebase(base)
	case BaseRebuilt:
		r.rebase(r.State())
	case KeyChosen:
		r.base.Secrets = *entry.SecretsProvider
	case ExtensionAdded:
		r.addExtension(entry.ExtensionRef, entry.Extension)
	case SnippetsSet:
		r.setSnippets(entry.Snippets)
	}

	if entry.RequiresByteString {
		r.base.features = append(slices.Clip(r.base.features), byteStringFeature)
	}
	return nil
}

func (r *Replay) check(entry JournalEntry) error {
	for _, index := range []*int64{entry.RemoveOld, entry.DeleteOld, entry.PendingReplacementOld} {
		if index == nil {
			continue
		}
		if *index < 0 || *index >= int64(len(r.old)) {
			return fmt.Errorf("it names resource %d of a state that has %d", *index, len(r.old))
		}
	}

	switch {
	case entry.Kind == OutputsRegistered && entry.State == nil:
		return errors.New("it has the outputs of no resource")
	case entry.Kind != KeyChosen:
		return nil
	case entry.SecretsProvider == nil:
		return errors.New("it names no secrets provider")
	case !entry.SecretsProvider.Equal(r.base.Secrets) && slices.ContainsFunc(r.base.Entries, Entry.HasSecrets):
		return errors.New("it names another secrets provider than the state's secrets have")
	default:
		return nil
	}
}

func (r *Replay) succeed(entry JournalEntry) {
	delete(r.begun, entry.OperationID)
	r.hasRefreshed = r.hasRefreshed || entry.IsRefresh
	if entry.State != nil {
		r.places[entry.OperationID] = len(r.recorded)
		r.recorded = append(r.recorded, entry.State)
	}

	r.change(entry.RemoveOld, entry.RemoveNew, func(*Entry) *Entry { return nil })
	r.change(entry.DeleteOld, entry.DeleteNew, marking("delete"))
	r.change(entry.PendingReplacementOld, entry.PendingReplacementNew, marking("pendingReplacement"))
}

func marking(field string) func(*Entry) *Entry {
	return func(e *Entry) *Entry { return new(e.edit(func(f fields) { f[field] = mustJSON(true) })) }
}

// change replaces the resource that either reference names, unless that has gone, or its operation has recorded none.
func (r *Replay) change(index, operation *int64, replace func(*Entry) *Entry) {
	if index != nil && r.old[*index] != nil {
		r.old[*index] = replace(r.old[*index])
	}
	if operation == nil {
		return
	}
	if place, isRecorded := r.places[*operation]; isRecorded && r.recorded[place] != nil {
		r.recorded[place] = replace(r.recorded[place])
	}
}

func (r *Replay) addExtension(ref string, extension json.RawMessage) {
	if r.base.latest["extensions"] == nil {
		r.base.latest["extensions"] = json.RawMessage("{}")
	}
	set(r.base.latest, extension, "extensions", ref)
}

func (r *Replay) setSnippets(snippets json.RawMessage) {
	delete(r.base.latest, "snippets")
	if len(snippets) > 0 {
		r.base.latest["snippets"] = snippets
	}
}

// State returns the checkpoint of this moment. The same entries always give the same one.
func (r *Replay) State() *State {
	s := r.base
	s.latest = maps.Clone(r.base.latest)
	s.Entries = nil
	for _, e := range slices.Concat(r.recorded, r.old) {
		if e != nil {
			s.Entries = append(s.Entries, *e)
		}
	}

	s.Pending = nil
	for _, id := range slices.Sorted(maps.Keys(r.begun)) {
		s.Pending = append(s.Pending, r.begun[id])
	}
	// Of an earlier engine's operations only the creates stay, since nothing else says that their resources may exist.
	for _, op := range r.base.Pending {
		if op.Type == OpCreating {
			s.Pending = append(s.Pending, op)
		}
	}

	if r.hasRefreshed {
		s.Entries = withoutDanglingLinks(s.Entries)
	}
	followAliases(&s)
	noteFeatures(&s)
	return &s
}
