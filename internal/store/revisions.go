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

	"github.com/belay/belay/internal/base/fault"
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
}

// Step is what a revision's plan had for one object or release.
type Step struct {
	Action plan.Action `json:"action"`
	Ref    object.Ref  `json:"ref"`
}

// migrate is for a revision from before there were steps. Its changes have one line for each.
func (e *Entry) migrate() {
	if e.Steps != nil {
		return
	}
	for _, line := range e.Changes {
		e.Steps = append(e.Steps, Step{Action: line.Action, Ref: line.Ref})
	}
}

// Adoption says in which revision the stack took over an object or release.
type Adoption struct {
	Ref      object.Ref `json:"ref"`
	Revision int        `json:"revision"`
}

// History describes the revisions. It needs no key.
func (r *Reader) History(ctx context.Context) (History, error) {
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
		reads.Go(func() error { return r.describeRevision(ctx, &history[i]) })
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(history, func(r Revision) bool { return errors.Is(r.Damage, bucket.ErrNotFound) }), nil
}

func (r *Reader) describeRevision(ctx context.Context, revision *Revision) error {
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
func (r *Reader) Entry(ctx context.Context, revision Revision) (Entry, error) {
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

func (r *Reader) unseal(ctx context.Context, key string, format seal.Format) ([]byte, error) {
	sealed, err := r.bucket.Read(ctx, key)
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, fmt.Errorf("%w: %s is missing", seal.ErrDamaged, key)
	}
	if err != nil {
		return nil, err
	}
	return r.open(ctx, sealed, format)
}

func (r *Reader) open(ctx context.Context, sealed []byte, format seal.Format) ([]byte, error) {
	data, err := seal.Open(ctx, r.records, sealed, format)
	if fault.Is(err, fault.Passphrase) && r.opensState(ctx) {
		return nil, fmt.Errorf("%w: it is sealed with a passphrase that the stack no longer has; "+
			"BELAY_OLD_PASSPHRASE can give that", seal.ErrDamaged)
	}
	return data, err
}

// opensState tells a passphrase that has been changed from one that is wrong.
func (r *Reader) opensState(ctx context.Context) bool {
	stack, err := r.loadState(ctx)
	if err != nil || stack.State == nil {
		return false
	}
	_, err = r.keyring.Open(ctx, stack.State.Secrets)
	return err == nil
}

// WriteEntry stores a revision, in the place of any with its ID. Its content must have been stored.
func (w *Writer) WriteEntry(ctx context.Context, key *seal.Key, entry Entry) error {
	entry.Files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(entry.Declared, entry.Deleted).files())))
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	sealed, err := seal.Seal(ctx, key, revisionFormat(), entry.Revision, data)
	if err != nil {
		return err
	}

	w.revised = true
	return w.bucket.Write(ctx, w.revisionKey(entry.ID), sealed)
}
