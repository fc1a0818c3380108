package service

import (
	"context"
	"encoding/json"
	"path"
	"strings"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate/client"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/store/bucket"
)

const metaKey = ".pulumi/meta.yaml"

// view has the stack's state, history and running update under the keys that the engine gives them in a bucket. All other
// keys are those of the records, belay's own lock among them.
type view struct {
	bucket.Bucket
	stack   *Stack
	state   *stateFile
	history *history

	stateKey, lockKey string
}

// Over returns the stack as a bucket, with belay's own files in records.
func (s *Stack) Over(records bucket.Bucket) bucket.Bucket {
	name := path.Join(s.ID.Project, s.ID.Stack.String())
	return &view{Bucket: records, stack: s, state: &stateFile{Stack: s},
		history:  &history{Stack: s, dir: ".pulumi/history/" + name + "/"},
		stateKey: ".pulumi/stacks/" + name + ".json", lockKey: ".pulumi/locks/organization/" + name + "/update.json"}
}

func (v *view) Read(ctx context.Context, key string) ([]byte, error) {
	switch {
	case key == metaKey:
		return []byte("version: 1\n"), nil
	case key == v.stateKey:
		return v.state.read(ctx)
	case key == v.lockKey:
		return v.readLock(ctx)
	case strings.HasPrefix(key, v.history.dir):
		return v.history.read(ctx, key)
	default:
		return v.Bucket.Read(ctx, key)
	}
}

func (v *view) List(ctx context.Context, prefix string) ([]bucket.Item, error) {
	switch prefix {
	case v.stateKey:
		return nil, nil // It has neither compressed forms nor backups beside it.
	case path.Dir(v.stateKey) + "/":
		return v.listStacks(ctx, prefix)
	case v.history.dir:
		return v.history.list(ctx)
	case path.Dir(v.lockKey) + "/":
		running, err := v.running(ctx)
		if err != nil {
			return nil, err
		}

		items, err := v.Bucket.List(ctx, prefix)
		if running.CurrentOperation != nil {
			items = append(items, bucket.Item{Key: v.lockKey})
		}
		return items, err
	default:
		return v.Bucket.List(ctx, prefix)
	}
}

func (v *view) Write(ctx context.Context, key string, data []byte) error {
	if key == v.stateKey {
		return v.state.write(ctx, data)
	}
	return v.Bucket.Write(ctx, key, data)
}

// listStacks returns the key of each state in the project.
func (v *view) listStacks(ctx context.Context, dir string) (items []bucket.Item, _ error) {
	filter := client.ListStacksFilter{Organization: &v.stack.ID.Owner, Project: &v.stack.ID.Project}
	for after := (*string)(nil); ; {
		stacks, next, err := v.stack.client.ListStacks(ctx, filter, after)
		if err != nil {
			return nil, failure("list the stacks", err)
		}
		for _, stack := range stacks {
			items = append(items, bucket.Item{Key: dir + stack.StackName + ".json"})
		}
		if after = next; after == nil {
			return items, nil
		}
	}
}

// Delete of the lock is `pulumi cancel`, and that of the state `pulumi stack rm`.
func (v *view) Delete(ctx context.Context, key string) error {
	if key == v.stateKey {
		return v.stack.remove(ctx)
	}
	if key != v.lockKey {
		return v.Bucket.Delete(ctx, key)
	}

	running, err := v.running(ctx)
	if err != nil || running.CurrentOperation == nil {
		return err
	}
	update := client.UpdateIdentifier{StackIdentifier: v.stack.ID, UpdateKind: apitype.UpdateUpdate, UpdateID: running.ActiveUpdate}
	return failure("cancel the update", v.stack.client.CancelUpdate(ctx, update))
}

func (v *view) Sync(ctx context.Context, key string) error {
	if key == v.stateKey {
		return nil
	}
	return v.Bucket.Sync(ctx, key)
}

// running returns the stack, with a current operation only if that may write the state.
func (v *view) running(ctx context.Context) (apitype.Stack, error) {
	stack, err := v.stack.client.GetStack(ctx, v.stack.ID)
	isPreview := stack.CurrentOperation != nil && stack.CurrentOperation.Kind == apitype.PreviewUpdate
	if isAbsent(err) || isPreview {
		return apitype.Stack{}, nil
	}
	return stack, failure("read the stack", err)
}

func (v *view) readLock(ctx context.Context) ([]byte, error) {
	running, err := v.running(ctx)
	if err != nil {
		return nil, err
	}
	if running.CurrentOperation == nil {
		return nil, bucket.ErrNotFound
	}

	return json.Marshal(struct {
		Username  string    `json:"username"`
		Hostname  string    `json:"hostname"`
		Timestamp time.Time `json:"timestamp"`
	}{running.CurrentOperation.Author, "Pulumi Cloud", time.Unix(running.CurrentOperation.Started, 0)})
}
