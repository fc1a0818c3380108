package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/override"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/store/bucket"
)

const (
	revisionDir    = "revisions"
	revisionSuffix = ".revision"
	// longestHeader has room for the names of more files than a revision can have.
	longestHeader = 256 << 10
)

func revisionFormat() seal.Format { return formatOf(revisionDir) }

// Entry is a revision with all that is sealed in it.
type Entry struct {
	Revision `json:"-"`
	Inputs
	// Changes is what the history shows. Steps is what an undo goes by.
	Changes summary.Lines `json:"changes,omitempty"`
	Steps   []Step        `json:"steps,omitempty"`
	// Overrides is what flags had set when it was deployed. It may have secrets.
	Overrides override.Record `json:"overrides,omitzero"`
	// Adopted holds what the stack has taken over, in this revision or any before, and has not made since.
	Adopted []Adoption `json:"adopted,omitempty"`
	// Forgotten holds what the user has taken out of the stack, up to the next revision, and has not deployed since.
	Forgotten []object.Ref `json:"forgotten,omitempty"`
	// Failed holds what a program has in a version that has failed, in this revision or any before, and has not deployed since.
	Failed []object.Ref `json:"failed,omitempty"`
	// Declared holds a plan.Content, and Deleted the live objects that the run was to delete.
	Declared Content `json:"declared,omitempty"`
	Deleted  Content `json:"deleted,omitempty"`
	// Versions and Message are what a person chooses by.
	Versions summary.Versions `json:"versions,omitzero"`
	Message  string           `json:"message,omitempty"`
}

// Inputs is what a run was given besides the files, with no secret.
type Inputs struct {
	Vars   map[string]string `json:"vars,omitempty"`
	Images map[string]string `json:"images,omitempty"`
	Only   []string          `json:"only,omitempty"`
	// Targeted is set for a run of a part of a program.
	Targeted bool `json:"targeted,omitempty"`
}

// IsPartial reports whether the run has left some of the stack as it was.
func (i Inputs) IsPartial() bool { return len(i.Only) > 0 || i.Targeted }

// Step is what a revision's plan had for one object or release.
type Step struct {
	Action plan.Action `json:"action"`
	Ref    object.Ref  `json:"ref"`
	// ID is that of the resource in another cloud which it has deleted, replaced or dropped.
	ID     string `json:"id,omitempty"`
	IsHook bool   `json:"hook,omitempty"`
}

// migrate is for a revision from before there were steps. Its changes have one line for each.
func (e *Entry) migrate() {
	if e.Steps != nil {
		return
	}
	for _, line := range e.Changes {
		e.Steps = append(e.Steps, Step{Action: line.Action, Ref: line.Ref, IsHook: line.Hook != ""})
	}
}

// Adoption says in which revision the stack took over an object or release.
type Adoption struct {
	Ref      object.Ref `json:"ref"`
	Revision int        `json:"revision"`
}

// Revisions reads those of one stack.
type Revisions struct{ *folder }

// RevisionWriter also writes them.
type RevisionWriter struct {
	Revisions
	hasWritten bool
}

// History describes the revisions. It needs no key.
func (r Revisions) History(ctx context.Context) (History, error) {
	items, err := r.bucket.List(ctx, r.key(revisionDir)+"/")
	if err != nil {
		return nil, err
	}
	var history History
	for _, item := range slices.Backward(items) {
		if id, err := strconv.Atoi(strings.TrimSuffix(path.Base(item.Key), revisionSuffix)); err == nil {
			history = append(history, Revision{ID: id})
		}
	}

	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i := range history {
		reads.Go(func() error { return r.describe(ctx, &history[i]) })
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	isPruned := func(revision Revision) bool { return errors.Is(revision.Damage, bucket.ErrNotFound) }
	return slices.DeleteFunc(history, isPruned), nil
}

func (r Revisions) describe(ctx context.Context, revision *Revision) error {
	head, err := r.bucket.ReadHead(ctx, r.revisionKey(revision.ID), longestHeader)
	if err == nil {
		err = seal.ReadMeta(head, revisionFormat(), revision)
	}
	if err == nil && seal.VersionOf(head) == 1 {
		revision.Live = revision.IsGood() && !revision.Program // A program's had no content, and no other was amended.
	}

	// Another run may have pruned it since the list.
	if errors.Is(err, seal.ErrDamaged) || errors.Is(err, bucket.ErrNotFound) {
		*revision = Revision{ID: revision.ID, Damage: err}
		return nil
	}
	if err != nil {
		return fmt.Errorf("revision %d: %w", revision.ID, err)
	}
	return nil
}

// Entry opens a revision. If that is damaged or gone, the error matches seal.ErrDamaged.
func (r Revisions) Entry(ctx context.Context, revision Revision) (Entry, error) {
	entry := Entry{Revision: revision}
	data, err := r.unseal(ctx, r.revisionKey(revision.ID), revisionFormat())
	if err == nil && json.Unmarshal(data, &entry) != nil {
		err = seal.ErrDamaged
	}
	if err != nil {
		return Entry{Revision: revision}, fmt.Errorf("revision %d: %w", revision.ID, err)
	}
	entry.migrate()
	return entry, nil
}

// WriteEntry stores a revision, in the place of any with its ID. Its content must have been stored.
func (w *RevisionWriter) WriteEntry(ctx context.Context, key *seal.Key, entry Entry) error {
	entry.Files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(entry.Declared, entry.Deleted).files())))
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	sealed, err := seal.Seal(ctx, key, revisionFormat(), entry.Revision, data)
	if err != nil {
		return err
	}

	w.hasWritten = true
	return w.bucket.Write(ctx, w.revisionKey(entry.ID), sealed)
}

// prune deletes a revision before its content, so that a run which dies leaves none that is not whole.
func (w *RevisionWriter) prune(ctx context.Context) error {
	history, err := w.History(ctx)
	if err != nil {
		return err
	}

	kept, needed := history.Kept(w.settings.Keep), map[string]bool{}
	for _, revision := range history {
		if kept.Find(revision.ID).ID == 0 {
			err = errors.Join(err, w.bucket.Delete(ctx, w.revisionKey(revision.ID)))
			continue
		}
		for _, file := range revision.Files {
			needed[file] = true
		}
	}
	if err != nil {
		return err
	}
	return w.pruneContent(ctx, needed)
}

func (w *RevisionWriter) pruneContent(ctx context.Context, needed map[string]bool) error {
	items, err := w.bucket.List(ctx, w.key(contentDir)+"/")
	for _, item := range items {
		if !needed[path.Base(item.Key)] {
			err = errors.Join(err, w.bucket.Delete(ctx, item.Key))
		}
	}
	return err
}
