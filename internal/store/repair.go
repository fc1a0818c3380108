package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
)

// readState never takes a state that is missing, empty or damaged for that of a new stack, while anything says otherwise.
func (r *Reader) readState(ctx context.Context, journal *stored.Journal) (*checkpoint.State, error) {
	current, err := r.stateFile().Read(ctx)
	damaged, isDamaged := errors.AsType[*DamagedError](err)
	switch {
	case isDamaged:
		return nil, r.refuseState(ctx, damaged.Error(), true)
	case err != nil:
		return nil, err
	case current == nil:
		return nil, r.refuseState(ctx, "the state is missing", false)
	case len(current.Entries) > 0:
		return current, nil
	}

	// The owner of an external stack may well have destroyed it. So may a run of belay's that then died.
	good, err := r.Snapshots.lastGood(ctx)
	mayBeDestroyed := r.settings.External || journal != nil
	if err != nil || good.Entries == 0 || mayBeDestroyed {
		return current, err
	}
	return nil, notNew("the state is empty", good)
}

func notNew(problem string, good Snapshot) error {
	return fault.New(fault.DamagedState, "%s, but this is not a new stack: snapshot %s holds %s",
		problem, good.ID, text.Count(good.Entries, "entry")).
		WithHint("To restore it, run %s.", fault.Run("rollback", "--to", good.ID))
}

// refuseState names the way back to a state. It returns nil if there is none, and no damage either.
func (r *Reader) refuseState(ctx context.Context, problem string, damaged bool) error {
	good, err := r.Snapshots.lastGood(ctx)
	if err != nil {
		return err
	}
	if good.ID != "" {
		return notNew(problem, good)
	}

	backup, _, err := r.stateFile().Backup(ctx)
	if err != nil {
		return err
	}
	if backup != nil {
		return fault.New(fault.DamagedState, "%s, but this is not a new stack: the engine's backup holds %s",
			problem, text.Count(len(backup.Resources()), "entry")).
			WithHint("To restore it, run %s.", fault.Run("rollback", "--to", BackupID))
	}

	ids, err := r.Snapshots.ids(ctx)
	switch {
	case err != nil:
		return err
	case len(ids) > 0:
		return fault.New(fault.DamagedState, "%s, but this is not a new stack: it has snapshots, though none is a good one", problem).
			WithHint("Restore one with rollback --to. List them with %s.", fault.Run("snapshots"))
	case damaged:
		return fault.New(fault.DamagedState, "%s, and the backend has neither a snapshot nor a backup", problem).
			WithHint("Restore the file from elsewhere. Or remove it: a deploy then finds the stack's objects by their mark.")
	default:
		return nil
	}
}

// stateBefore opens the snapshot that the journal of a refresh names.
func (r *Reader) stateBefore(ctx context.Context, journal *stored.Journal) (*checkpoint.State, error) {
	before, _, err := r.Snapshots.Open(ctx, journal.Snapshot)
	if errors.Is(err, seal.ErrDamaged) || fault.Is(err, fault.Input) {
		return nil, r.refuseState(ctx, fmt.Sprintf("a refresh was never judged, and the state from before it is lost (%v)", err), true)
	}
	return before, err
}

// checkUnshrunk is for a journal that is damaged. If it was a refresh's, nobody has judged what that dropped.
func (r *Reader) checkUnshrunk(ctx context.Context, current *checkpoint.State) error {
	good, err := r.Snapshots.lastGood(ctx)
	if err != nil || good.ID == "" {
		return err
	}
	before, _, err := r.Snapshots.Open(ctx, good.ID)
	if err != nil {
		return err
	}

	lost := before.Untracked(current)
	if len(lost) == 0 {
		return nil
	}
	return fault.New(fault.DamagedState, "%s is damaged, and the state lacks %s that snapshot %s has, which nobody has judged",
		r.key(journalFile), text.Count(len(lost), "entry"), good.ID).
		WithHint("To go back to that snapshot, run %s.", fault.Run("rollback", "--to", good.ID))
}

// repairJournal takes a damaged journal for that of an apply which may have written anything that the stack has.
func (r *Reader) repairJournal(stack stored.Stack) stored.Stack {
	if !stack.Journal.IsDamaged() {
		return stack
	}
	r.log.Warn("%s is damaged, so the next deploy applies every object again", r.key(journalFile))

	repaired := &stored.Journal{Damaged: true}
	entries := stack.State.Resources()
	for _, ref := range object.Sorted(entries) {
		// A Job that has run and gone must not run again for this.
		entry := entries[ref]
		isWhole := !entry.External && !entry.IsPatch()
		mayBeApplied := isWhole && !entry.SelfDeleting
		if entry.IsKubernetes() && mayBeApplied {
			repaired.Pending = append(repaired.Pending, plan.Pending{Action: plan.Update, Ref: ref, Version: entry.Version})
		}
	}
	stack.Journal = repaired
	return stack
}

// repairBaseline puts one in the place of a damaged baseline that has the next deploy apply everything again.
func (r *Reader) repairBaseline(stack stored.Stack, readErr error) (stored.Stack, error) {
	// With the stack's own key open, a key that does not open is the file's fault.
	wrongKey := stack.Key != nil && isShut(readErr)
	if !wrongKey && !errors.Is(readErr, seal.ErrDamaged) {
		return stack, readErr
	}
	if wrongKey {
		r.log.Warn("%s is damaged or has an earlier passphrase, which BELAY_OLD_PASSPHRASE can give. "+
			"Without it, what was last deployed is not known until the next deploy", r.key(baselineFile))
	} else {
		r.log.Warn("%s is damaged, so what was last deployed is not known until the next deploy", r.key(baselineFile))
	}

	stack.BaselineLost = true
	for ref, entry := range stack.State.Resources() {
		if entry.IsKubernetes() && !r.settings.External {
			stack.Baseline.Items[ref] = inventory.Item{Ref: ref, Tainted: true}
		}
	}
	return stack, nil
}

// readIdentity finds a lost or damaged identity again in the last snapshot, or its backend ID in the state's entries.
func (r *Reader) readIdentity(ctx context.Context, current *checkpoint.State) (stored.Identity, error) {
	identity, err := readRecord[*stored.Identity](ctx, r.folder, identityFile)
	damaged := errors.Is(err, seal.ErrDamaged)
	if err != nil && !damaged {
		return stored.Identity{}, err
	}
	if identity != nil {
		identity.Backend = cmp.Or(identity.Backend, backendIn(current))
		return *identity, nil
	}

	good, err := r.Snapshots.lastGood(ctx)
	if damaged {
		r.log.Warn("%s is damaged, so the cluster is proved by the last snapshot and the stack's objects", r.key(identityFile))
	}
	return stored.Identity{UID: good.Cluster, Backend: cmp.Or(good.Backend, backendIn(current))}, err
}

// backendIn returns the ID that most entries were marked with. A refresh may have read that of another backend into some.
func backendIn(current *checkpoint.State) string {
	counts, commonest := map[string]int{}, ""
	if current == nil {
		return ""
	}
	for _, entry := range current.Entries {
		if entry.Backend == "" {
			continue
		}
		counts[entry.Backend]++
		if counts[entry.Backend] > counts[commonest] {
			commonest = entry.Backend
		}
	}
	return commonest
}
