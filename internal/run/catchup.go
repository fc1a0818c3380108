package run

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/store"
)

// The history also has to know what has happened to a stack apart from belay's own deploys.

// plainUp is the command of a revision that plain Pulumi has made.
const plainUp = "pulumi up"

// recordPlainDeploy makes a revision of what plain Pulumi has deployed since belay last looked, so that no undo passes over it.
func recordPlainDeploy(ctx context.Context, l leased, stack stored.Stack) error {
	if !mayHavePlainDeploy(l.Run, stack) {
		return nil
	}
	past, err := readChronicle(ctx, l.writer.Reader)
	if err != nil {
		return err
	}
	if isNew, err := addPlainDeploy(ctx, l.Run, past, stack); err != nil || !isNew {
		return err
	}
	return storeNewest(ctx, l, past, stack.Key)
}

// foreseePlainDeploy does the same in memory.
func foreseePlainDeploy(ctx context.Context, r *Run, past *chronicle, stack stored.Stack) error {
	if !mayHavePlainDeploy(r, stack) {
		return nil
	}
	if err := r.prove(ctx, stack); err != nil {
		return err
	}
	_, err := addPlainDeploy(ctx, r, past, stack)
	return err
}

func mayHavePlainDeploy(r *Run, stack stored.Stack) bool {
	isShared := r.Traits.TakesTurns() && stack.Key != nil
	return isShared && stack.Baseline.State != stack.State.Digest()
}

func addPlainDeploy(ctx context.Context, r *Run, past *chronicle, stack stored.Stack) (isNew bool, _ error) {
	update, left, err := past.reader.EngineHistory.PlainDeploy(ctx)
	if left == nil {
		return false, err
	}
	entry := plainEntry(update)
	if newest := past.Newest(); newest.Command == entry.Command && newest.Time.Equal(entry.Time) {
		return false, nil
	}
	if !left.Secrets.Equal(stack.State.Secrets) {
		left = stack.State // The passphrase has changed since.
	}

	stack.State = left
	content, err := describeProgram(ctx, r, past, stack, &entry)
	if err != nil {
		return false, err
	}
	if isNew, err = differsFromNewest(ctx, past, entry, content); err != nil || !isNew {
		return false, err
	}

	entry.ID = past.Newest().ID + 1
	if newest, err := past.entry(ctx, past.Newest()); err == nil { // Without, the undo of any earlier revision is refused.
		entry.Adopted = newest.Adopted
		entry.Forgotten = newest.Forgotten
	}
	imported, err := plainImports(ctx, past, content)
	for _, ref := range imported {
		entry.Adopted = append(entry.Adopted, store.Adoption{Ref: ref, Revision: entry.ID})
	}
	past.put(entry, content)
	return err == nil, err
}

// plainImports returns all that is new in a program since its last good revision, if any of that may have been there before.
func plainImports(ctx context.Context, past *chronicle, content plan.Content) (refs []object.Ref, _ error) {
	before := past.lastProgram(ctx)()
	if before == nil || content.Program == nil {
		return nil, nil
	}
	if mayHave, err := past.reader.EngineHistory.MayHaveImported(ctx, past.LastGood().Time); !mayHave {
		return nil, err
	}

	earlier := content.Program.Counterparts(*before)
	for _, r := range content.Program.Resources {
		if _, wasThere := earlier[r.URN]; r.IsManaged() && !wasThere {
			refs = append(refs, r.Ref)
		}
	}
	return refs, nil
}

func plainEntry(update store.Backup) store.Entry {
	entry := store.Entry{Message: update.Message}
	entry.Run = store.Run{Command: plainUp, Time: update.Time.UTC().Truncate(time.Second), Outcome: store.Good,
		Who: cmp.Or(update.Environment["git.committer"], "unknown"), Commit: update.Environment["git.head"]}
	if update.Kind == "destroy" {
		entry.Command = "pulumi destroy"
	}
	if !update.Succeeded() {
		entry.Outcome = store.Failed
	}
	return entry
}

func differsFromNewest(ctx context.Context, past *chronicle, entry store.Entry, content plan.Content) (bool, error) {
	newest := past.Newest()
	if !newest.Live || !entry.Live {
		return newest.ID != 0 || !entry.Empty, nil
	}
	deployed, err := past.content(ctx, newest)
	if errors.Is(err, seal.ErrDamaged) {
		return true, nil
	}
	return plan.Selection{}.Compare(deployed, content).Differs, err
}

// describeProgram returns the content of a stack that no run of this belay's has just left, and completes its entry.
func describeProgram(
	ctx context.Context, r *Run, past *chronicle, stack stored.Stack, entry *store.Entry,
) (content plan.Content, err error) {
	entry.Program = true
	entry.Empty = len(stack.State.Resources()) == 0
	entry.Cluster = r.Target.Proved().UID
	if !entry.IsGood() {
		return content, nil
	}

	baseline, err := recorded(ctx, r, stack)
	if err != nil {
		return content, err
	}
	entry.Versions = summary.VersionsOf(baseline, nil, r.Redactor)
	entry.Live = true
	content.Program, err = r.Recording.Record(ctx, stack, past.lastProgram(ctx))
	return content, err
}

// startProgramHistory records what a stack has, if it has no revision yet or its last does not hold that.
func startProgramHistory(ctx context.Context, l leased, past *chronicle, stack stored.Stack) (err error) {
	newest := past.Newest()
	lacksContent := newest.Program && newest.IsGood() && !newest.Live
	switch {
	case len(stack.State.Resources()) == 0, stack.HasWorkloads(), stack.Key == nil:
		return nil
	case newest.ID != 0 && !lacksContent:
		return nil
	}

	entry, err := past.entry(ctx, newest)
	if newest.ID == 0 {
		entry, err = firstEntry(ctx, l.writer)
	}
	if errors.Is(err, seal.ErrDamaged) {
		return nil // The next revision says so.
	}
	if err != nil {
		return err
	}

	content, err := describeProgram(ctx, l.Run, past, stack, &entry)
	if err != nil {
		return err
	}
	past.put(entry, content)
	return storeNewest(ctx, l, past, stack.Key)
}

// firstEntry is for a stack that has been deployed, and has no revisions.
func firstEntry(ctx context.Context, writer *store.Writer) (store.Entry, error) {
	runs, err := writer.Records.Runs(ctx)
	return store.Entry{Revision: store.Revision{ID: 1, Run: store.LastDeploy(runs)}}, err
}

// storeNewest stores the revision that has been put into a chronicle.
func storeNewest(ctx context.Context, l leased, past *chronicle, key *seal.Key) (err error) {
	entry, content := past.entries[past.Newest().ID], past.contents[past.Newest().ID]
	if entry.Live {
		if entry.Declared, err = writeContent(ctx, l.writer, key, content, nil); err != nil {
			return err
		}
	}
	past.put(entry, content)
	return l.writer.Revisions.WriteEntry(ctx, key, entry)
}

// recordForgotten notes in the newest revision what leaves the stack, with the objects of the releases among that. Once their
// new owner has removed them, nothing else would keep an undo from making them again.
func recordForgotten(ctx context.Context, l leased, stack stored.Stack, refs map[object.Ref]bool) error {
	past, err := readChronicle(ctx, l.writer.Reader)
	if err != nil || len(past.History) == 0 {
		return err
	}
	entry, err := past.entry(ctx, past.Newest())
	if errors.Is(err, seal.ErrDamaged) {
		return nil // No undo goes back past it.
	}
	if err != nil {
		return err
	}

	forgotten := setOf(entry.Forgotten)
	maps.Copy(forgotten, refs)
	for _, item := range stack.Baseline.Items {
		if refs[item.Release] {
			forgotten[item.Ref] = true
		}
	}
	entry.Forgotten = object.Sorted(forgotten)
	return l.writer.Revisions.WriteEntry(ctx, stack.Key, entry)
}
