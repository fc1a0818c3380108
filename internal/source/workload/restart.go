package workload

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// addChecksums gives pod templates a checksum of the stack's ConfigMaps and Secrets that they use. Far more people may read a
// pod than a Secret, so it is keyed, with a salt that only the sealed baseline has.
func (s *Source) addChecksums(v *survey) error {
	for _, item := range v.inv.Baseline.Items {
		s.Salt = cmp.Or(item.Salt, s.Salt)
	}

	v.uses = map[object.Ref][]object.Ref{}
	var configs map[object.Ref]*object.Object
	for _, u := range v.units {
		if !u.RestartOnChange && s.Undo == nil || !s.selects(u.Name) {
			continue
		}
		if configs == nil {
			configs = s.configs(v)
		}
		for i, o := range u.objects {
			if v.uses[o.Ref] = usedBy(o, configs); len(v.uses[o.Ref]) == 0 || s.Undo != nil {
				continue // A revision has the checksums already, and needs only their order.
			}
			if err := v.checkOrder(u, o.Ref); err != nil {
				return err
			}
			s.Salt = cmp.Or(s.Salt, rand.Text())
			u.objects[i] = withChecksum(o, checksum(s.Salt, v.uses[o.Ref], configs))
		}
	}
	return nil
}

// configs returns the stack's ConfigMaps and Secrets as they will be after this run.
func (s *Source) configs(v *survey) map[object.Ref]*object.Object {
	configs := map[object.Ref]*object.Object{}
	for _, u := range v.units {
		for _, o := range u.objects {
			switch {
			case !o.Ref.IsConfig():
			case s.selects(u.Name):
				configs[o.Ref] = o.Object
			default:
				configs[o.Ref] = v.inv.Baseline.Items[o.Ref].Object()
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
func (v *survey) checkOrder(u *unit, user object.Ref) error {
	for _, ref := range v.uses[user] {
		if other := v.places[ref].unit; v.comesAfter(other, u) {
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

func checksumPath() []string {
	return []string{"spec", "template", "metadata", "annotations", object.AnnotationChecksum}
}

func withChecksum(o plan.Object, sum string) plan.Object {
	o.Object, o.Digest = o.DeepCopy(), object.Digest([]string{o.Digest, sum})
	_ = unstructured.SetNestedField(o.Object.Object, sum, checksumPath()...) // The server rejects metadata that is no map.
	return o
}

// awaitConfig holds an object with a checksum back until what that is of has been applied, which may be by another workload.
func (w *work) awaitConfig(ctx context.Context, c *plan.Change) error {
	if len(w.uses[c.Ref]) == 0 || !object.Has(c.Declared, checksumPath()...) {
		return nil
	}

	for _, config := range w.now {
		if !config.Writes() || !config.ByEngine() || config.Workload == c.Workload || !slices.Contains(w.uses[c.Ref], config.Ref) {
			continue
		}
		over := func(context.Context) (bool, error) { return w.isDone(config.Ref) || len(w.failures.Refs()) > 0, nil }
		_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, w.unitOf(c).Timeout, true, over) // What counts is below.
		if !w.isDone(config.Ref) {
			return cmp.Or(ctx.Err(), fmt.Errorf("%s was not applied, since %s, which its pods use, has not been", c.Ref, config.Ref))
		}
	}
	return nil
}
