package store

import (
	"context"
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/store/bucket"
)

// stateSuffix matches what follows a stack's name in the key of its state, and besideState in those of the files that go with it.
var (
	stateSuffix = regexp.MustCompile(`\.json(\.gz|\.zst)?$`)
	besideState = regexp.MustCompile(`^(\.json(\.gz|\.zst)?\.(bak|\d+)|\.json\.(gz|zst)|\.pulumi-tags)$`)
)

// Stacks returns the names of a project's stacks that start with a prefix. One that has lost its state is still among them.
func Stacks(ctx context.Context, b bucket.Reader, project, prefix string) ([]string, error) {
	names := map[string]bool{}
	states, err := b.List(ctx, path.Join(".pulumi/stacks", project)+"/")
	if err != nil {
		return nil, err
	}
	for _, item := range states {
		if file := path.Base(item.Key); strings.HasPrefix(file, prefix) && stateSuffix.MatchString(file) {
			names[stateSuffix.ReplaceAllString(file, "")] = true
		}
	}

	records, err := b.List(ctx, path.Join("belay", project)+"/"+prefix)
	for _, item := range records {
		if dir := path.Dir(item.Key); path.Base(dir) == snapshotDir {
			names[path.Base(path.Dir(dir))] = true
		}
	}
	return slices.Sorted(maps.Keys(names)), err
}

// IsUnused reports whether a backend has never had a stack. A misspelt prefix, folder or table reads just like that.
func IsUnused(ctx context.Context, b bucket.Reader) (bool, error) {
	_, err := b.Read(ctx, metaKey)
	if errors.Is(err, bucket.ErrNotFound) {
		return true, nil
	}
	return false, err
}

// Remove deletes the state of a stack that has been destroyed, with the engine's history and all of belay's records. The state
// goes last, and of the snapshots the newest, so that a run which dies leaves a stack that is still empty, and can be removed.
func (w *Writer) Remove(ctx context.Context) error {
	if err := w.lease.Verify(ctx); err != nil {
		return err
	}
	w.isRemoved = true

	file := w.stateFile()
	isNotOfLease := func(key string) bool { return !strings.HasPrefix(key, w.leaseLock().Dir) }
	for _, dir := range file.folders() {
		if err := w.deleteEach(ctx, dir+"/", isNotOfLease); err != nil {
			return err
		}
	}

	state := file.dir("stacks")
	isBeside := func(key string) bool { return besideState.MatchString(strings.TrimPrefix(key, state)) }
	if err := w.deleteEach(ctx, state+".", isBeside); err != nil {
		return err
	}
	return w.bucket.Delete(ctx, state+".json")
}

// folders returns those of the engine's copies of the state, and that of belay's records.
func (s StateFile) folders() []string {
	return []string{s.dir("backups"), s.dir("history"), layout{s.Name}.key("")}
}

// Folders returns all that a stack has to itself in a backend.
func Folders(name checkpoint.Name) []string {
	file := StateFile{Name: name}
	return append(file.folders(), file.lockDir())
}

func (w *Writer) deleteEach(ctx context.Context, prefix string, goes func(key string) bool) error {
	items, err := w.bucket.List(ctx, prefix)
	if err != nil {
		return err
	}
	for _, item := range items {
		if !goes(item.Key) {
			continue
		}
		if err := w.bucket.Delete(ctx, item.Key); err != nil {
			return err
		}
	}
	return nil
}
