package target

import (
	"context"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// Witness asks a stack's clusters, or GKE, about the resources of entries.
type Witness struct{ target *Target }

// Witness is for a target that has been proved.
func (t *Target) Witness() Witness { return Witness{t} }

// Knows reports whether belay has a way to ask about an entry's resource.
func (w Witness) Knows(e checkpoint.Entry) bool {
	return w.target.gke.owns(e) || w.target.ClusterOf(e) != nil
}

// Presence asks whether the resource of an entry is there: the very one with a UID, or with none any of its name. It is absent
// only on the word of the API server, or of GKE. It must know the entry.
func (w Witness) Presence(ctx context.Context, e checkpoint.Entry, uid string) (inventory.Presence, error) {
	var exists bool
	var err error
	switch {
	case w.target.gke.owns(e):
		exists, err = w.target.gke.client.Exists(ctx, e.ID)
	case e.Ref.IsRelease():
		exists, err = w.target.settings.Releases.Exists(ctx, w.target.ClusterOf(e).Client, e.Ref)
	default:
		return observe.Presence(ctx, w.target.ClusterOf(e).Client, e.Ref, e.Version, uid)
	}

	switch {
	case err != nil:
		return inventory.Unknown, err
	case exists:
		return inventory.Present, nil
	default:
		return inventory.Absent, nil
	}
}

// PendingID returns the ID that a create which nobody saw end would have got. It must know the entry.
func (w Witness) PendingID(ctx context.Context, e checkpoint.Entry, key *seal.Key) (string, error) {
	inputs, _, err := e.Inputs(ctx, key)
	switch {
	case err != nil:
		return "", err
	case w.target.gke.owns(e):
		return gkeID(e.Ref.Kind, inputs), nil
	case e.Ref.IsRelease():
		return object.ReleaseRef(object.String(inputs, "namespace"), object.String(inputs, "name")).ID(), nil
	default:
		return w.target.ClusterOf(e).Client.API().Place(object.RefOf(inputs)).ID(), nil
	}
}
