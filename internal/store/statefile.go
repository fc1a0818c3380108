package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store/bucket"
)

const metaKey = ".pulumi/meta.yaml"

// DamagedError is a state file that exists and cannot be trusted.
type DamagedError struct {
	Cause error
	// Content is the file as it was found.
	Content []byte
}

func (e *DamagedError) Error() string { return "the state is damaged: " + e.Cause.Error() }

func (e *DamagedError) Unwrap() error { return e.Cause }

// StateFile is one stack's place in the engine's layout of a backend.
type StateFile struct {
	Bucket bucket.Bucket
	Name   checkpoint.Name
}

func (s StateFile) dir(kind string) string {
	return path.Join(".pulumi", kind, s.Name.Project, s.Name.Stack)
}

// key finds the state file. The engine may have compressed it, and then goes by the latest.
func (s StateFile) key(ctx context.Context) (string, error) {
	plain := s.dir("stacks") + ".json"
	items, err := s.Bucket.List(ctx, plain)
	best := bucket.Item{Key: plain}
	for _, item := range items {
		if slices.Contains([]string{plain, plain + ".gz", plain + ".zst"}, item.Key) && !item.Written.Before(best.Written) {
			best = item
		}
	}
	return best.Key, err
}

// Read returns the state, or nil if there is none. A file that does not hold together gives a DamagedError.
func (s StateFile) Read(ctx context.Context) (*checkpoint.State, error) {
	key, err := s.key(ctx)
	if err != nil {
		return nil, err
	}
	data, err := s.Bucket.Read(ctx, key)
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, s.checkLayout(ctx)
	}
	if err != nil {
		return nil, err
	}
	return decode(data)
}

func decode(data []byte) (*checkpoint.State, error) {
	plain := json.RawMessage(data)
	if compression := encoding.DetectCompression(data); compression != encoding.CompressionNone {
		plain = nil
		if err := encoding.Compress(encoding.JSON, compression).Unmarshal(data, &plain); err != nil {
			return nil, &DamagedError{err, data}
		}
	}
	parsed, err := checkpoint.Parse(plain)
	if fault.Is(err, fault.NewerState) {
		return nil, err
	}
	if err != nil {
		return nil, &DamagedError{err, data}
	}
	return parsed, nil
}

var (
	anyLayout     = regexp.MustCompile(`(?m)^version: *\d+\s*$`)
	projectLayout = regexp.MustCompile(`(?m)^version: *1\s*$`)
)

// checkLayout keeps a stack in Pulumi's old layout from passing for a new one.
func (s StateFile) checkLayout(ctx context.Context) error {
	meta, err := s.Bucket.Read(ctx, metaKey)
	namesNone := err == nil && !anyLayout.Match(meta)
	if errors.Is(err, bucket.ErrNotFound) || namesNone {
		var items []bucket.Item
		items, err = s.Bucket.List(ctx, ".pulumi/stacks/")
		if !slices.ContainsFunc(items, func(i bucket.Item) bool { return path.Dir(i.Key) == ".pulumi/stacks" }) {
			return err
		}
	}
	if err != nil || projectLayout.Match(meta) {
		return err
	}
	return fault.New(fault.Input, "the backend is not in Pulumi's project-scoped layout, the only one that belay reads").
		WithHint("Run `pulumi state upgrade` on it.")
}

// repairLayout writes the file that tells the engine of the layout, if that is missing or names no version.
func (s StateFile) repairLayout(ctx context.Context) error {
	meta, err := s.Bucket.Read(ctx, metaKey)
	failed := err != nil && !errors.Is(err, bucket.ErrNotFound)
	if failed || anyLayout.Match(meta) {
		return err
	}
	return s.Bucket.Write(ctx, metaKey, []byte("version: 1\n"))
}

// sync makes the engine's last write durable.
func (s StateFile) sync(ctx context.Context) error {
	key, err := s.key(ctx)
	if err != nil {
		return err
	}
	return s.Bucket.Sync(ctx, key)
}

// Write replaces the state, and reads it back.
func (s StateFile) Write(ctx context.Context, next *checkpoint.State) error {
	if err := next.Verify(); err != nil {
		return fmt.Errorf("refusing to write a state that does not hold together: %w", err)
	}
	if err := s.repairLayout(ctx); err != nil {
		return err
	}

	key, err := s.key(ctx)
	if err != nil {
		return err
	}
	data, err := encodeFor(key, next.Bytes())
	if err != nil {
		return err
	}
	if err := s.Bucket.Write(ctx, key, data); err != nil {
		return err
	}

	stored, err := s.Bucket.Read(ctx, key)
	differs := err == nil && !bytes.Equal(stored, data)
	if differs || errors.Is(err, bucket.ErrNotFound) {
		return fault.New(fault.Backend, "the state that was read back is not the one that was written")
	}
	return err
}

// encodeFor compresses JSON as a key's extension says.
func encodeFor(key string, data json.RawMessage) ([]byte, error) {
	compressions := map[string]encoding.Compression{".gz": encoding.CompressionGzip, ".zst": encoding.CompressionZstd}
	if compression, ok := compressions[path.Ext(key)]; ok {
		return encoding.Compress(encoding.JSON, compression).Marshal(data)
	}
	return data, nil
}

const failedUpdate = "failed"

// record writes what the engine does after an update: its record and its state in the history, and a backup.
func (s StateFile) record(ctx context.Context, update stored.Update, state *checkpoint.State, end time.Time) error {
	key, err := s.key(ctx)
	if err != nil {
		return err
	}
	update.EndTime = end.Unix()
	described, describeErr := json.Marshal(update)
	described, compressErr := encodeFor(key, described)
	copied, err := encodeFor(key, state.Bytes())
	if err := errors.Join(describeErr, compressErr, err); err != nil {
		return err
	}

	extension := strings.TrimPrefix(key, s.dir("stacks"))
	inHistory := fmt.Sprintf("%s/%s-%d", s.dir("history"), s.Name.Stack, end.UnixNano())
	backup := fmt.Sprintf("%s/%s.%d", s.dir("backups"), s.Name.Stack, end.UnixNano())
	var writes errgroup.Group
	for name, data := range map[string][]byte{inHistory + ".history": described, inHistory + ".checkpoint": copied, backup: copied} {
		writes.Go(func() error { return s.Bucket.Write(ctx, name+extension, data) })
	}
	return writes.Wait()
}

// Tags returns those that `pulumi stack tag` has set.
func (s StateFile) Tags(ctx context.Context) (map[string]string, error) {
	data, err := s.Bucket.Read(ctx, s.dir("stacks")+".pulumi-tags")
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, nil
	}
	var file struct{ Tags map[string]string }
	if err == nil {
		err = json.Unmarshal(data, &file)
	}
	return file.Tags, err
}

// Backup returns the latest whole copy of the state that the engine has kept, or nil.
func (s StateFile) Backup(ctx context.Context) (*checkpoint.State, time.Time, error) {
	beside, err := s.Bucket.List(ctx, s.dir("stacks")+".json")
	if err != nil {
		return nil, time.Time{}, err
	}
	copies, err := s.Bucket.List(ctx, s.dir("backups")+"/")
	if err != nil {
		return nil, time.Time{}, err
	}
	copies = append(copies, slices.DeleteFunc(beside, func(i bucket.Item) bool { return path.Ext(i.Key) != ".bak" })...)
	slices.SortStableFunc(copies, func(a, b bucket.Item) int { return b.Written.Compare(a.Written) })
	for _, item := range copies {
		data, err := s.Bucket.Read(ctx, item.Key)
		if err != nil {
			return nil, time.Time{}, err
		}
		if backup, err := decode(data); err == nil {
			return backup, item.Written, nil
		}
	}
	return nil, time.Time{}, nil
}

// updates returns the keys of the engine's history records, oldest first.
func (s StateFile) updates(ctx context.Context) ([]string, error) {
	items, err := s.Bucket.List(ctx, s.dir("history")+"/")
	var keys []string
	for _, item := range items {
		if strings.Contains(item.Key, ".history.json") && path.Ext(item.Key) != ".tmp" {
			keys = append(keys, item.Key)
		}
	}
	return keys, err
}

// updatedByOthers reports whether the engine has recorded an update, beyond the known ones, without the given message.
func (s StateFile) updatedByOthers(ctx context.Context, known []string, message string) (bool, error) {
	keys, err := s.updates(ctx)
	for _, key := range keys {
		if slices.Contains(known, key) {
			continue
		}
		update, err := s.readUpdate(ctx, key)
		if err != nil {
			return false, err
		}
		if !strings.Contains(update.Message, message) {
			return true, nil
		}
	}
	return false, err
}

// prune keeps the latest of the engine's history and backups, which the engine itself never removes.
func (s StateFile) prune(ctx context.Context, keep int) error {
	// Each update leaves two files in the history.
	for kind, files := range map[string]int{"history": 2 * keep, "backups": keep} {
		items, err := s.Bucket.List(ctx, s.dir(kind)+"/")
		if err != nil {
			return err
		}
		for _, item := range items[:max(len(items)-files, 0)] {
			if err := s.Bucket.Delete(ctx, item.Key); err != nil {
				return err
			}
		}
	}
	return nil
}
