package enginetest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/deepcopy"

	"github.com/belay/belay/internal/model/checkpoint"
)

// goal is a resource as the program wants it.
type goal struct {
	*record
	// deleteFirst, if set, overrules the provider on the order of a replacement.
	deleteFirst *bool
}

// converge takes the steps from old, which may be nil, to a goal, and returns the resource as it then is.
func (u *update) converge(ctx context.Context, old *record, g goal) (*record, error) {
	switch isTarget := u.isTarget(g.record); {
	case !g.isResource():
		return u.keepBooks(ctx, old, g.record)
	case u.reads && old == nil:
		return g.record, nil
	case u.reads:
		return old, nil
	case old == nil && !isTarget:
		return g.record, nil
	case old == nil:
		return u.create(ctx, step{op: apitype.OpCreate, next: u.checked(ctx, g.record, nil)})
	case !isTarget:
		return u.same(ctx, old, g.with(func(r *record) { r.inputs = old.inputs }))
	}

	wanted, err := ignoring(g.record, old)
	if err != nil {
		return nil, err
	}
	next := u.checked(ctx, wanted, old)
	change := compare(old, next)
	if slices.Contains(u.op.Replace, string(g.URN)) {
		change = difference{replaces: []string{"id"}}
	}
	if g.deleteFirst != nil {
		change.deleteFirst = *g.deleteFirst
	}

	switch {
	case len(change.replaces) > 0 || old.PendingReplacement:
		return u.replace(ctx, old, u.checked(ctx, wanted, nil), change)
	case change.any || len(old.InitErrors) > 0:
		return u.update(ctx, old, next)
	default:
		return u.same(ctx, old, next)
	}
}

// ignoring returns what is wanted, with the old inputs at the paths in its ignoreChanges.
func ignoring(wanted, old *record) (*record, error) {
	if len(wanted.IgnoreChanges) == 0 {
		return wanted, nil
	}

	inputs, _ := deepcopy.Copy(wanted.inputs).(resource.PropertyMap)
	for _, ignored := range wanted.IgnoreChanges {
		path, err := resource.ParsePropertyPath(ignored)
		if err != nil || !path.Reset(old.inputs, inputs) {
			return nil, fmt.Errorf("cannot ignore changes to %s, since an element of that path is missing", ignored)
		}
	}
	return wanted.with(func(r *record) { r.inputs = inputs }), nil
}

// checked returns an object with the inputs that its provider makes of them. Without old, a generated name is drawn anew.
func (u *update) checked(ctx context.Context, wanted, old *record) *record {
	if wanted.isRule() {
		return wanted.with(func(*record) {})
	}
	namespace := u.settings.Namespace
	if provider := u.snapshot.find(resource.URN(checkpoint.ProviderIn(wanted.Provider))); provider != nil {
		namespace = cmp.Or(textAt(provider.inputs, "namespace"), namespace)
	}
	return wanted.with(func(r *record) { r.inputs = u.provider.check(ctx, wanted, old, namespace) })
}

// keepBooks is for the stack, components and providers, of which nothing is in a cluster.
func (u *update) keepBooks(ctx context.Context, old, next *record) (*record, error) {
	s := step{op: apitype.OpCreate, old: old, next: next}
	if old != nil {
		s.op = apitype.OpUpdate
		next.ID = old.ID
		next.outputs = old.outputs
	}
	if old != nil && old.inputs.DeepEquals(next.inputs) {
		s.op = apitype.OpSame
	}

	if next.isProvider() {
		next.ID = cmp.Or(next.ID, resource.ID(rand.Text()))
		next.outputs = next.inputs
	}
	if next.isProvider() {
		u.events.planSettings(ctx, cmp.Or(old, &record{}), next)
	}
	return next, u.take(ctx, s, func() error {
		u.snapshot.register(old, next)
		return nil
	})
}

func (u *update) same(ctx context.Context, old, next *record) (*record, error) {
	next.ID = old.ID
	next.outputs = old.outputs
	return next, u.take(ctx, step{op: apitype.OpSame, old: old, next: next}, func() error {
		u.snapshot.register(old, next)
		return nil
	})
}

// create records an object that was made, even if it has then failed to become ready.
func (u *update) create(ctx context.Context, s step) (made *record, _ error) {
	err := u.take(ctx, s, func() (err error) {
		made, err = u.providerOf(s.next).create(ctx, s.next)
		switch {
		case made == nil:
		case s.old == nil || s.old.PendingReplacement:
			u.snapshot.register(s.old, made)
		default:
			u.snapshot.swap(s.old, s.old.with(func(r *record) { r.Delete = true }))
			u.snapshot.register(nil, made)
		}
		return err
	})
	return made, err
}

func (u *update) update(ctx context.Context, old, next *record) (updated *record, _ error) {
	next.ID = old.ID
	err := u.take(ctx, step{op: apitype.OpUpdate, old: old, next: next}, func() (err error) {
		updated, err = u.providerOf(next).update(ctx, old, next)
		if updated == nil {
			return err
		}
		if err != nil {
			updated.inputs = old.inputs // So that the next update tries again.
		}
		u.snapshot.register(old, updated)
		return err
	})
	return updated, err
}

// replace leaves the old object for prune, unless that is to go first.
func (u *update) replace(ctx context.Context, old, next *record, change difference) (*record, error) {
	if old.Protect && next.Protect {
		return nil, errReplaceProtected
	}
	announce := func() error {
		return u.take(ctx, step{op: apitype.OpReplace, old: old, next: next, keys: change.replaces}, func() error { return nil })
	}

	if !change.deleteFirst {
		made, err := u.create(ctx, step{op: apitype.OpCreateReplacement, old: old, next: next, keys: change.replaces})
		if err != nil {
			return nil, err
		}
		return made, announce()
	}

	deleted, err := u.deleteFirst(ctx, old)
	if err != nil {
		return nil, err
	}
	if err := announce(); err != nil {
		return nil, err
	}
	return u.create(ctx, step{op: apitype.OpCreateReplacement, old: deleted, next: next, keys: change.replaces})
}

// deleteFirst leaves the object's entry, marked, until its successor is made.
func (u *update) deleteFirst(ctx context.Context, old *record) (*record, error) {
	if old.PendingReplacement {
		return old, nil
	}

	deleted := old.with(func(r *record) { r.PendingReplacement = true })
	return deleted, u.take(ctx, step{op: apitype.OpDeleteReplaced, old: old}, func() error {
		if err := u.providerOf(old).delete(ctx, old); err != nil {
			return err
		}
		u.snapshot.swap(old, deleted)
		return nil
	})
}
