package run

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/readiness"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

const (
	retainPolicy = "Retain"
	// bindTime bounds the wait for the cluster's controller, which looks at each volume every 15 seconds.
	bindTime = time.Minute
)

// volumes keeps those of the claims that a run deletes, and binds them again. The list is stored before a volume is changed.
type volumes struct {
	// revision is that of the run.
	revision int

	mu   sync.Mutex
	kept []plan.KeptVolume
}

// note stores the list with one volume's entry changed, or with nil, taken out.
func (v *volumes) note(ctx context.Context, g *gateway, uid string, next *plan.KeptVolume) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.kept = slices.DeleteFunc(slices.Clone(v.kept), func(kept plan.KeptVolume) bool { return kept.UID == uid })
	if next != nil {
		v.kept = append(v.kept, *next)
	}
	return g.writer.Records.SetVolumes(ctx, v.kept)
}

func (v *volumes) all() []plan.KeptVolume {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.kept)
}

// keep retains the volumes of the claims that some changes delete, if that is asked for.
func (v *volumes) keep(ctx context.Context, g *gateway, changes []*plan.Change) error {
	if !g.permits.allow.KeepVolumes {
		return nil
	}
	for _, lost := range plan.LostClaims(changes) {
		if err := v.keepOne(ctx, g, lost); err != nil {
			return fmt.Errorf("cannot keep the volume of %s, which was not deleted: %w", lost.Claim, err)
		}
	}
	return nil
}

func (v *volumes) keepOne(ctx context.Context, g *gateway, lost plan.LostClaim) error {
	live, err := volumeOf(ctx, g.client, lost.Claim)
	if live == nil {
		return err
	}

	kept := plan.KeptVolume{Name: live.GetName(), UID: object.UID(live), Cluster: g.part.Cluster, LostClaim: lost,
		Policy: object.String(live, policyPath()...), Revision: v.revision, Time: time.Now().UTC().Truncate(time.Second)}
	for _, earlier := range v.all() {
		if earlier.UID == kept.UID {
			kept.Policy = earlier.Policy // An earlier run has set the one that it has.
		}
	}
	if err := v.note(ctx, g, kept.UID, &kept); err != nil {
		return err
	}
	return setPolicy(ctx, g, live, retainPolicy)
}

func policyPath() []string { return []string{"spec", "persistentVolumeReclaimPolicy"} }

func setPolicy(ctx context.Context, g *gateway, volume *object.Object, policy string) error {
	if object.String(volume, policyPath()...) == policy {
		return nil
	}
	return editVolume(ctx, g, volume, func(o *object.Object) {
		_ = unstructured.SetNestedField(o.Object, policy, policyPath()...) // The server has taken its spec.
	})
}

func editVolume(ctx context.Context, g *gateway, volume *object.Object, edit func(*object.Object)) error {
	g.permit.AdmitVolume(volume.GetName(), object.UID(volume))
	_, err := g.client.Rewrite(ctx, volume, func(live *object.Object) *object.Object {
		edited := live.DeepCopy()
		edit(edited)
		return edited
	}, cluster.Writer{Manager: object.OwnManager})
	return err
}

// reserve has each volume that is to be bound again name its claim without a UID. The cluster gives such a volume to that claim
// before any other, whoever makes it, and provisions none.
func (v *volumes) reserve(ctx context.Context, g *gateway) error {
	targets := cluster.Targets{}
	for _, volume := range g.part.Volumes {
		live, err := g.client.Get(ctx, volume.Ref(), "v1")
		if err != nil {
			return err
		}
		if object.UID(live) != volume.UID {
			return fault.New(fault.StalePlan, "someone has deleted %s since the plan", volume.Ref()).
				WithHint("See what is left to do with %s.", fault.Retry("--dry-run"))
		}

		volume.Reserved = true
		if err := v.note(ctx, g, volume.UID, &volume); err != nil {
			return err
		}
		claimRef := map[string]string{"apiVersion": "v1", "kind": volume.Claim.Kind, "namespace": volume.Claim.Namespace,
			"name": volume.Claim.Name}
		err = editVolume(ctx, g, live, func(o *object.Object) {
			_ = unstructured.SetNestedStringMap(o.Object, claimRef, "spec", "claimRef") // The server has taken its spec.
		})
		if err != nil {
			return fmt.Errorf("cannot bind %s again: %w", volume.Ref(), err)
		}
		targets[volume.Ref()] = "v1"
	}

	isAvailable := func(_ object.Ref, live *object.Object) (string, bool) {
		if live != nil && object.String(live, "status", "phase") == "Available" {
			return "", false
		}
		return "the cluster has not freed it yet", live == nil
	}
	return awaitVolumes(ctx, g, readiness.Wait{Targets: targets, Until: isAvailable, Aim: "available"})
}

func awaitVolumes(ctx context.Context, g *gateway, wait readiness.Wait) error {
	if len(wait.Targets) == 0 {
		return nil
	}
	wait.Timeout = bindTime
	wait.Log = g.User
	return readiness.Await(ctx, g.client, wait)
}

// awaitBound passes over a claim that its StatefulSet has not made. The volume stays reserved for that.
func (v *volumes) awaitBound(ctx context.Context, g *gateway) error {
	targets, wanted := cluster.Targets{}, map[object.Ref]string{}
	for _, volume := range g.part.Volumes {
		targets[volume.Claim] = "v1"
		wanted[volume.Claim] = volume.Name
	}

	isBound := func(ref object.Ref, live *object.Object) (string, bool) {
		if live == nil {
			g.User.Warn("nothing has made %s again. Once you do, it gets the volume %s, which is reserved for it", ref, wanted[ref])
			return "", false
		}
		switch name := object.String(live, "spec", "volumeName"); name {
		case wanted[ref]:
			return "", false
		case "":
			return "waits for its volume " + wanted[ref], false
		default:
			return "has got the volume " + name + ", and its data is in " + wanted[ref], true
		}
	}
	return awaitVolumes(ctx, g, readiness.Wait{Targets: targets, Until: isBound, Aim: "bound again"})
}

// tidy takes off the list what is gone, and what is bound again, which gets back the policy that it had.
func (v *volumes) tidy(ctx context.Context, g *gateway) error {
	for _, volume := range v.all() {
		if volume.Cluster != g.part.Cluster || volume.Revision == v.revision {
			continue
		}
		live, err := g.client.Get(ctx, volume.Ref(), "v1")
		if err != nil {
			return err
		}

		if object.UID(live) == volume.UID {
			inUse, err := isInUse(ctx, g.client, live)
			if err != nil {
				return err
			}
			if !inUse || !volume.Reserved {
				continue
			}
			if err := setPolicy(ctx, g, live, volume.Policy); err != nil {
				return err
			}
		}
		if err := v.note(ctx, g, volume.UID, nil); err != nil {
			return err
		}
	}
	return nil
}
