package target

import (
	"context"
	"errors"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/source/helm"
)

// Knows reports whether belay has a way to ask about an entry's resource.
func (t *Target) Knows(e checkpoint.Entry) bool { return t.ownsInGKE(e) || t.SiteOf(e) != nil }

// Exists says no only on the word of the API server, or of GKE. The target must know the entry.
func (t *Target) Exists(ctx context.Context, e checkpoint.Entry) (bool, error) {
	if t.ownsInGKE(e) {
		return t.gke.Exists(ctx, e.ID)
	}

	client := t.SiteOf(e).Client
	if e.Ref.IsRelease() {
		records, err := helm.ReadRecords(ctx, client, e.Ref)
		return err == nil && records.Exists(), err
	}

	live, err := client.Get(ctx, e.Ref, e.Version)
	if live != nil || err != nil {
		return live != nil, err
	}
	return false, client.ConfirmAbsence(ctx, e.Ref.GroupKind())
}

// Lives reports whether the very object that an entry records is there, and not going. The target must know the entry.
func (t *Target) Lives(ctx context.Context, e checkpoint.Entry) (bool, error) {
	if e.UID == "" {
		return t.Exists(ctx, e)
	}

	client := t.SiteOf(e).Client
	live, err := client.Get(ctx, e.Ref, e.Version)
	if err != nil {
		return false, err
	}
	if live == nil {
		return false, client.ConfirmAbsence(ctx, e.Ref.GroupKind())
	}
	return object.UID(live) == e.UID && !object.Terminating(live), nil
}

// ConfirmUID returns nil unless the cluster has another object than the one that an entry records.
func (t *Target) ConfirmUID(ctx context.Context, e checkpoint.Entry) error {
	site := t.SiteOf(e)
	if site == nil {
		return nil
	}

	live, err := site.Client.Get(ctx, e.Ref, e.Version)
	if live != nil && object.UID(live) != e.UID {
		return errors.New("the provider saw another " + e.Ref.String() + " than belay does")
	}
	return err
}

// PendingID returns the ID that a create which nobody saw end would have got. The target must know the entry.
func (t *Target) PendingID(ctx context.Context, e checkpoint.Entry, key *seal.Key) (string, error) {
	inputs, _, err := e.Inputs(ctx, key)
	switch {
	case err != nil:
		return "", err
	case t.ownsInGKE(e):
		return gkeID(e.Ref.Kind, inputs), nil
	case e.Ref.IsRelease():
		return object.ReleaseRef(object.String(inputs, "namespace"), object.String(inputs, "name")).ID(), nil
	default:
		return object.RefOf(inputs).ID(), nil
	}
}
