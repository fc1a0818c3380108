package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/store/bucket"
)

// backupPrefix starts the ID of each copy that the engine has kept. The rest is the number in the file's name.
const backupPrefix = BackupID + "-"

// parallelReads bounds the reads of one listing.
const parallelReads = 8

// EngineHistory reads the engine's records of its runs, and its copies of the state. They tell what plain Pulumi has done.
type EngineHistory struct{ *folder }

func (h EngineHistory) snapshots() Snapshots { return Snapshots(h) }

// Update is the engine's record of one run.
type Update struct {
	// Kind is "update", "refresh", "destroy" or the like. It is empty if the record is missing or does not read.
	Kind    string `json:"kind"`
	Message string `json:"message"`
	Result  string `json:"result"`
	Changes struct {
		Deleted  int `json:"delete"`
		Imported int `json:"import"`
	} `json:"resourceChanges"`
	// Environment names the flags of the command, among other things.
	Environment map[string]string `json:"environment"`
}

// Succeeded reports whether the engine has said so.
func (u Update) Succeeded() bool { return u.Result == "succeeded" }

// isTargeted reports whether plain Pulumi has deployed only a part of the stack.
func (u Update) isTargeted() bool {
	hasFlag := u.Environment["pulumi.flag.target"] != "" || u.Environment["pulumi.flag.exclude"] != ""
	isPlainDeploy := u.Kind != "refresh" && !u.byBelay()
	return hasFlag && isPlainDeploy
}

func (u Update) byBelay() bool { return strings.Contains(u.Message, historyMessage("")) }

// String names the command that made the update.
func (u Update) String() string {
	tool := "pulumi"
	if u.byBelay() {
		tool = "belay"
	}
	command := tool + " " + cmp.Or(u.Kind, "run")
	if u.Result == "failed" {
		return "a failed " + command
	}
	return "a " + command
}

// Backup is the copy of the state that the engine keeps after a run. Its time is by that run's clock.
type Backup struct {
	Time time.Time
	Update

	copyKey, recordKey string
}

// ID is what Snapshots.Open takes.
func (b Backup) ID() string { return backupPrefix + strconv.FormatInt(b.Time.UnixNano(), 10) }

func (b Backup) describe() Snapshot {
	return Snapshot{ID: b.ID(), Time: b.Time.UTC(), Reason: "after " + b.String()}
}

var stampedFile = regexp.MustCompile(`[-.](\d+)(\.history|\.checkpoint)?\.json(?:\.gz|\.zst)?$`)

// backups returns the newest first, and reads none. The engine keeps each twice, in its history and in its backups. Only
// the history says what the run was, and only the backups outlive `pulumi stack rm`.
func (s StateFile) backups(ctx context.Context) ([]Backup, error) {
	history, err := s.backupsIn(ctx, "history")
	if err != nil {
		return nil, err
	}
	others, err := s.backupsIn(ctx, "backups")
	if len(history) > 0 {
		first := history[len(history)-1].Time
		others = slices.DeleteFunc(others, func(b Backup) bool { return b.Time.After(first) })
	}
	return append(history, others...), err
}

func (s StateFile) backupsIn(ctx context.Context, folder string) ([]Backup, error) {
	items, err := s.Bucket.List(ctx, s.dir(folder)+"/")
	byStamp := map[int64]Backup{}
	for _, item := range items {
		parts := stampedFile.FindStringSubmatch(path.Base(item.Key))
		if parts == nil {
			continue
		}

		stamp, _ := strconv.ParseInt(parts[1], 10, 64) // The pattern has checked it.
		backup := byStamp[stamp]
		backup.Time = time.Unix(0, stamp)
		if parts[2] == ".history" {
			backup.recordKey = item.Key
		} else {
			backup.copyKey = item.Key
		}
		byStamp[stamp] = backup
	}

	var backups []Backup
	for _, backup := range byStamp {
		if backup.copyKey != "" {
			backups = append(backups, backup)
		}
	}
	slices.SortFunc(backups, func(a, b Backup) int { return b.Time.Compare(a.Time) })
	return backups, err
}

// readUpdate returns the zero value for a record that is gone or does not read.
func (s StateFile) readUpdate(ctx context.Context, key string) (Update, error) {
	data, err := s.Bucket.Read(ctx, key)
	if errors.Is(err, bucket.ErrNotFound) {
		return Update{}, nil
	}
	if err != nil {
		return Update{}, err
	}

	var update Update
	if encoding.Compress(encoding.JSON, encoding.DetectCompression(data)).Unmarshal(data, &update) != nil {
		update = Update{}
	}
	return update, nil
}

// fillIn reads the record of each backup.
func (s StateFile) fillIn(ctx context.Context, backups []Backup) error {
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, backup := range backups {
		if backup.recordKey == "" {
			continue
		}
		reads.Go(func() (err error) {
			backups[i].Update, err = s.readUpdate(ctx, backup.recordKey)
			return err
		})
	}
	return reads.Wait()
}

// open gives a DamagedError for a copy that does not hold together.
func (s StateFile) open(ctx context.Context, backup Backup) (*checkpoint.State, error) {
	data, err := s.Bucket.Read(ctx, backup.copyKey)
	if err != nil {
		return nil, err
	}
	return decode(data)
}

// Backups describes the newest of the engine's backups, as many as there are snapshots to keep, and counts all.
// One that does not read is listed as rejected.
func (h EngineHistory) Backups(ctx context.Context) (newest []Snapshot, total int, err error) {
	all, err := h.stateFile().backups(ctx)
	if err != nil {
		return nil, 0, err
	}
	backups := all[:min(len(all), h.settings.Keep)]
	if err := h.stateFile().fillIn(ctx, backups); err != nil {
		return nil, 0, err
	}

	newest = make([]Snapshot, len(backups))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, backup := range backups {
		reads.Go(func() error {
			saved, err := h.stateFile().open(ctx, backup)
			newest[i] = backup.describe()
			newest[i].Entries = len(saved.Resources())
			if damaged, isDamaged := errors.AsType[*DamagedError](err); isDamaged {
				newest[i].Rejected = true
				newest[i].Reason = "unreadable: " + damaged.Cause.Error()
				return nil
			}
			return err
		})
	}
	return newest, len(all), reads.Wait()
}

func (s StateFile) backupByID(ctx context.Context, id string) (*checkpoint.State, Snapshot, error) {
	backups, err := s.backups(ctx)
	if err != nil {
		return nil, Snapshot{}, err
	}
	i := slices.IndexFunc(backups, func(b Backup) bool { return b.ID() == id })
	if i < 0 {
		return nil, Snapshot{}, listThem(fault.New(fault.Input, "there is no backup %q", id))
	}
	if err := s.fillIn(ctx, backups[i:i+1]); err != nil {
		return nil, Snapshot{}, err
	}

	saved, err := s.open(ctx, backups[i])
	if damaged, isDamaged := errors.AsType[*DamagedError](err); isDamaged {
		return nil, Snapshot{}, listThem(fault.New(fault.Failed, "%s is damaged: %w", id, damaged.Cause))
	}
	return saved, backups[i].describe(), err
}

// UpdatesSince words the runs that plain Pulumi has made on the stack after a snapshot or backup, oldest first.
func (h EngineHistory) UpdatesSince(ctx context.Context, snapshot Snapshot) ([]string, error) {
	since := snapshot.Time
	if !strings.HasPrefix(snapshot.ID, BackupID) {
		since = since.Add(time.Second) // A snapshot's time is rounded down.
	}

	backups, err := h.stateFile().backups(ctx)
	if err != nil {
		return nil, err
	}
	backups = slices.DeleteFunc(backups, func(b Backup) bool { return !b.Time.After(since) })
	if err := h.stateFile().fillIn(ctx, backups); err != nil {
		return nil, err
	}

	var updates []string
	for _, backup := range slices.Backward(backups) {
		if !backup.byBelay() {
			updates = append(updates, backup.Run())
		}
	}
	return updates, nil
}

// Run words the run that left the backup, with its time.
func (b Backup) Run() string { return fmt.Sprintf("%s at %s", b, b.Time.UTC().Format(time.RFC3339)) }
