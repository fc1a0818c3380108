package workload

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// addChecksums gives pod templates a checksum of the stack's ConfigMaps and Secrets that they use. Far more people may read a
// pod than a Secret, so it is keyed, with a salt that only the sealed baseline has.
func (r *round) addChecksums() error {
	for _, item := range r.part.Inventory.Baseline.Items {
		r.Generated.Salt = cmp.Or(item.Salt, r.Generated.Salt)
	}

	r.uses = map[object.Ref][]object.Ref{}
	configs := sync.OnceValue(r.configs)
	for _, u := range r.units {
		for i, o := range u.objects {
			if !r.restarts(u, o) {
				continue
			}
			if r.uses[o.Ref] = usedBy(o, configs()); len(r.uses[o.Ref]) == 0 {
				continue
			}
			if err := r.checkOrder(u, o.Ref); err != nil {
				return err
			}
			r.Generated.Salt = cmp.Or(r.Generated.Salt, rand.Text())
			u.objects[i] = withChecksum(o, checksum(r.Generated.Salt, r.uses[o.Ref], configs()))
		}
	}
	return nil
}

// restarts reports whether an object gets a checksum. One that a revision has is worked out anew: the configuration may have been
// deployed without its pods, and those that the undo starts read it as it is then.
func (r *round) restarts(u *unit, o plan.Object) bool {
	hadChecksum := r.Undo != nil && object.Has(o.Object, plan.ChecksumPath()...)
	asksFor := u.RestartOnChange || hadChecksum
	return asksFor && r.deploys(u, o)
}

func (r *round) deploys(u *unit, o plan.Object) bool { return r.selects(u.Name) || r.moved[o.Ref] }

// configs returns the stack's ConfigMaps and Secrets as they will be after this run.
func (r *round) configs() map[object.Ref]*object.Object {
	configs := map[object.Ref]*object.Object{}
	for ref, item := range r.part.Inventory.Baseline.Items {
		u := r.named[item.Workload]
		isUnread := u != nil && u.Unread != nil
		if isUnread && ref.IsConfig() {
			configs[ref] = item.Object()
		}
	}

	for _, u := range r.units {
		for _, o := range u.objects {
			switch {
			case !o.Ref.IsConfig():
			case r.deploys(u, o):
				configs[o.Ref] = o.Object
			default:
				configs[o.Ref] = r.part.Inventory.Baseline.Items[o.Ref].Object()
			}
		}
	}
	return configs
}

func usedBy(o plan.Object, configs map[object.Ref]*object.Object) (used []object.Ref) {
	spec := object.PodSpecOf(o.Object)
	if spec == nil {
		return nil
	}
	for _, ref := range object.UsedBy(spec) {
		ref.Namespace = o.Ref.Namespace
		if configs[ref] != nil {
			used = append(used, ref)
		}
	}
	return used
}

// checkOrder refuses pods that would roll before what they are rolled for has changed.
func (r *round) checkOrder(u *unit, user object.Ref) error {
	for _, ref := range r.uses[user] {
		if other := r.places[ref].unit; other != nil && r.comesAfter(other, u) {
			return fault.New(fault.Input,
				"%s: %s is to restart when %s changes, but that is in the workload %s, which depends on this one",
				u.Source, user, ref, other.Name)
		}
	}
	return nil
}

func (d declaration) comesAfter(u, other *unit) bool {
	return (&scheduler{declaration: d}).needs(u, other)
}

func checksum(salt string, used []object.Ref, configs map[object.Ref]*object.Object) string {
	sum := hmac.New(sha256.New, []byte(salt))
	for _, ref := range used {
		sum.Write([]byte(object.Digest([]any{ref, configs[ref].Object["data"], configs[ref].Object["binaryData"]})))
	}
	return hex.EncodeToString(sum.Sum(nil)[:10])
}

func withChecksum(o plan.Object, sum string) plan.Object {
	if object.String(o.Object, plan.ChecksumPath()...) == sum {
		return o
	}
	o.Object = o.DeepCopy()
	o.Digest = object.Digest([]string{o.Digest, sum})
	_ = unstructured.SetNestedField(o.Object.Object, sum, plan.ChecksumPath()...) // The server rejects metadata that is no map.
	return o
}

func hasChecksum(c *plan.Change) bool {
	return c.Desired != nil && object.Has(c.Desired, plan.ChecksumPath()...)
}
