package run

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// planVolumes says what becomes of the data of the claims that a plan deletes or makes.
func planVolumes(ctx context.Context, r *Run, p *plan.Plan, request Request) error {
	for _, part := range p.Parts {
		client := r.Target.Part(part.Cluster).Client
		if client == nil {
			continue
		}

		keeps := request.Limits.Allow.KeepVolumes
		part.NoteLostClaims(keeps)
		if keeps {
			if err := checkKeepable(ctx, client, part); err != nil {
				return err
			}
		}

		if request.undo == nil {
			warnOfKeptVolumes(r, part, request.volumes)
			continue
		}
		free, err := freeVolumes(ctx, r, client, part.Cluster, request.undo.Volumes)
		if err != nil {
			return err
		}
		part.BindAgain(free)
		warnOfUnbound(r, part, free)
	}
	return nil
}

// checkKeepable refuses a plan that would lose a volume all the same.
func checkKeepable(ctx context.Context, client *cluster.Client, part *plan.Part) error {
	for _, c := range part.Changes {
		if c.Ref.IsNamespace() && c.Cascade.ContentsUnknown != "" {
			return fault.New(fault.Protected, "cannot keep the volumes of the claims in %s, which belay cannot list: %s",
				c.Ref, c.Cascade.ContentsUnknown).
				WithHint("Give the account that permission, then run %s.", fault.Retry())
		}
	}

	removals := part.Removals()
	for _, lost := range plan.LostClaims(part.Changes) {
		volume, err := volumeOf(ctx, client, lost.Claim)
		if err != nil {
			return err
		}
		if volume == nil {
			continue
		}
		if _, goes := removals[object.RefOf(volume)]; goes {
			return fault.New(fault.Protected, "cannot keep %s, the volume of %s, since the plan deletes that too",
				object.RefOf(volume), lost.Claim).
				WithHint("Leave it in the stack, or run %s first.", fault.Run("forget", object.RefOf(volume).String()))
		}
	}
	return nil
}

// volumeOf returns nil for a claim that is gone or has none.
func volumeOf(ctx context.Context, client *cluster.Client, claim object.Ref) (*object.Object, error) {
	live, err := client.Get(ctx, claim, "v1")
	if live == nil || object.String(live, "spec", "volumeName") == "" {
		return nil, err
	}
	volume, err := client.Get(ctx, plan.VolumeRef(object.String(live, "spec", "volumeName")), "v1")
	if volume == nil || object.String(volume, "spec", "claimRef", "uid") != object.UID(live) {
		return nil, err
	}
	return volume, nil
}

func warnOfKeptVolumes(r *Run, part *plan.Part, kept []plan.KeptVolume) {
	for _, volume := range kept {
		makesClaim := func(c *plan.Change) bool { return c.Ref == volume.Claim && c.Action == plan.Create }
		isFreeHere := volume.Cluster == part.Cluster && !volume.Reserved
		if isFreeHere && slices.ContainsFunc(part.Changes, makesClaim) {
			r.User.Warn("%s gets a new volume. Its earlier data is in %s, which only an undo binds again", volume.Claim, volume.Ref())
		}
	}
}

// freeVolumes returns the kept ones of a cluster that are still there, and that no claim has.
func freeVolumes(
	ctx context.Context, r *Run, client *cluster.Client, on string, kept []plan.KeptVolume,
) (free []plan.KeptVolume, _ error) {
	for _, volume := range kept {
		if volume.Cluster != on {
			continue
		}
		live, err := client.Get(ctx, volume.Ref(), "v1")
		if err != nil {
			return nil, err
		}
		inUse, err := isInUse(ctx, client, live)

		switch {
		case err != nil:
			return nil, err
		case object.UID(live) != volume.UID, object.Terminating(live):
			r.User.Warn("%s, which was kept for %s, has been deleted since", volume.Ref(), volume.Claim)
		case !inUse:
			free = append(free, volume)
		case claimOf(live) != volume.Claim:
			r.User.Warn("%s, which was kept for %s, now belongs to %s", volume.Ref(), volume.Claim, claimOf(live))
		}
	}
	return free, nil
}

// isInUse goes by the claim, since a volume's phase may lag. The volume may be nil.
func isInUse(ctx context.Context, client *cluster.Client, volume *object.Object) (bool, error) {
	if volume == nil || object.String(volume, "spec", "claimRef", "uid") == "" {
		return false, nil
	}
	claim, err := client.Get(ctx, claimOf(volume), "v1")
	isItsOwn := object.UID(claim) == object.String(volume, "spec", "claimRef", "uid")
	return isItsOwn && !object.Terminating(claim), err
}

func claimOf(volume *object.Object) object.Ref {
	return object.Ref{Kind: "PersistentVolumeClaim", Namespace: object.String(volume, "spec", "claimRef", "namespace"),
		Name: object.String(volume, "spec", "claimRef", "name")}
}

func warnOfUnbound(r *Run, part *plan.Part, free []plan.KeptVolume) {
	for _, volume := range free {
		if !slices.Contains(part.Volumes, volume) && part.Declared[volume.Claim] {
			r.User.Warn("%s stays on the volume that it has. Its earlier data is in %s", volume.Claim, volume.Ref())
		}
	}
}
