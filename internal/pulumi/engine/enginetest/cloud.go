package enginetest

import (
	"context"
	"errors"
	"path"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/store/bucket"
)

// The fake's other cloud has one type of resource, with a name and a size. A new name is a replacement, and as in many clouds, a
// create of what exists succeeds. Its provider has the settings account and token.
const (
	CloudProviderType = "pulumi:providers:nimbus"
	RuleType          = "nimbus:index:Rule"
)

// The cloud is kept in the backend's bucket, so that whatever a test does to requests strikes its calls too.
const (
	// CloudDir has a folder for each account, with a key for each resource that holds its size.
	CloudDir = "nimbus/"
	// TokenKey holds the only token that works, if it exists.
	TokenKey = CloudDir + "token"
)

// RuleKey returns where a resource is.
func RuleKey(account, name string) string { return path.Join(CloudDir, "account-"+account, name) }

// cloud is one configured provider of that cloud.
type cloud struct {
	bucket   bucket.Bucket
	settings resource.PropertyMap
	preview  bool
}

func (c cloud) login(ctx context.Context) error {
	token, err := c.bucket.Read(ctx, TokenKey)
	switch {
	case errors.Is(err, bucket.ErrNotFound):
		return nil
	case err == nil && string(token) != textAt(c.settings, "token"):
		return errors.New("401: the token has expired")
	default:
		return err
	}
}

func (c cloud) keyOf(name string) string { return RuleKey(textAt(c.settings, "account"), name) }

func (c cloud) create(ctx context.Context, next *record) (*record, error) {
	made := next.with(func(r *record) { r.outputs = r.inputs })
	if c.preview {
		return made, nil
	}

	name := textAt(inClear(next.inputs), "name")
	err := c.login(ctx)
	if err == nil {
		err = c.bucket.Write(ctx, c.keyOf(name), []byte(textAt(inClear(next.inputs), "size")))
	}
	if err != nil {
		return nil, err
	}
	made.ID = resource.ID(name)
	return made, nil
}

func (c cloud) update(ctx context.Context, _, next *record) (*record, error) {
	return c.create(ctx, next)
}

func (c cloud) read(ctx context.Context, old *record) (*record, error) {
	if err := c.login(ctx); err != nil {
		return nil, err
	}
	size, err := c.bucket.Read(ctx, c.keyOf(string(old.ID)))
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	live := markedLike(resource.NewPropertyMapFromMap(map[string]any{"name": string(old.ID), "size": string(size)}), old.inputs)
	return old.with(func(r *record) {
		r.inputs = live
		r.outputs = live
	}), nil
}

func (c cloud) delete(ctx context.Context, old *record) error {
	isOnlyDropped := old.RetainOnDelete || old.PendingReplacement
	if c.preview || isOnlyDropped {
		return nil
	}
	if err := c.login(ctx); err != nil {
		return err
	}
	return c.bucket.Delete(ctx, c.keyOf(string(old.ID)))
}

func compareRules(old, next *record) (d difference) {
	for _, field := range inClear(old.outputs).Diff(inClear(next.inputs)).ChangedKeys() {
		if covers(next.IgnoreChanges, resource.PropertyPath{string(field)}) {
			continue
		}
		d.any = true
		d.fields = append(d.fields, string(field))
		if field == "name" || covers(next.ReplaceOnChanges, resource.PropertyPath{string(field)}) {
			d.replaces = append(d.replaces, string(field))
		}
	}
	return d
}
