package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/model/object"
)

// Node is an object as the garbage collector sees it.
type Node struct {
	Ref object.Ref
	// Owners holds the UIDs of its owners.
	Owners []string
}

// Lineage holds objects by UID. An owner that is not in it is one that no longer exists.
type Lineage map[string]Node

// Add puts an object in the lineage.
func (l Lineage) Add(ref object.Ref, o metav1.Object) {
	node := Node{Ref: ref}
	for _, owner := range o.GetOwnerReferences() {
		node.Owners = append(node.Owners, string(owner.UID))
	}
	l[string(o.GetUID())] = node
}

// Collected returns what the garbage collector would take once the objects with the given UIDs are gone, each with the
// UID that it would go with. An object goes when the last of its owners has.
func (l Lineage) Collected(deleted []string) map[string]string {
	cause := map[string]string{}
	for _, uid := range deleted {
		cause[uid] = uid
	}

	collected, uids := map[string]string{}, slices.Sorted(maps.Keys(l))
	for grown := true; grown; {
		grown = false
		for _, uid := range uids {
			if root := l.orphanedBy(uid, cause); root != "" && cause[uid] == "" {
				cause[uid] = root
				collected[uid] = root
				grown = true
			}
		}
	}
	return collected
}

// orphanedBy returns the deleted object that costs uid its last owner, or "" if an owner stays.
func (l Lineage) orphanedBy(uid string, cause map[string]string) string {
	root := ""
	for _, owner := range l[uid].Owners {
		_, exists := l[owner]
		if cause[owner] == "" && exists {
			return ""
		}
		root = cmp.Or(root, cause[owner])
	}
	return root
}

// IsScratch reports whether a claim is a pod's ephemeral volume, which goes at each restart of the workload anyway.
func IsScratch(claim metav1.Object) bool {
	owner := metav1.GetControllerOf(claim)
	isOfPod := owner != nil && owner.Kind == "Pod"
	return isOfPod && strings.HasPrefix(claim.GetName(), owner.Name+"-")
}

// Retention is a change to a StatefulSet, as far as its claims are concerned.
type Retention struct {
	Live *object.Object
	// Next is what the StatefulSet becomes, or nil if it is deleted or replaced.
	Next *object.Object
}

// Deletes reports whether the retention policy may take any claim.
func (r Retention) Deletes() bool {
	if r.Live == nil || !object.RefOf(r.Live).Is("apps", "StatefulSet") {
		return false
	}
	if r.Next == nil {
		return retentionPolicy(r.Live, "whenDeleted") == "Delete"
	}

	now, then := ordinalsOf(r.Live), ordinalsOf(r.Next)
	shrinks := then.start > now.start || then.end < now.end
	return shrinks && retentionPolicy(r.Next, "whenScaled") == "Delete"
}

// DeletesClaim reports whether the retention policy would take a claim.
func (r Retention) DeletesClaim(claim object.Ref) bool {
	isClaimBeside := claim.IsClaim() && claim.Namespace == r.Live.GetNamespace()
	if !r.Deletes() || !isClaimBeside {
		return false
	}

	ordinal, ok := r.ordinalOf(claim.Name)
	if !ok || r.Next == nil {
		return ok
	}
	return ordinalsOf(r.Live).has(ordinal) && !ordinalsOf(r.Next).has(ordinal)
}

// Claims returns the claims of the set's pods, by the names that the controller gives them. Some may not exist.
func (r Retention) Claims() []object.Ref {
	var claims []object.Ref
	pods := ordinalsOf(r.Live)
	for _, prefix := range r.claimPrefixes() {
		for n := pods.start; n < pods.end; n++ {
			name := fmt.Sprint(prefix, n)
			claims = append(claims, object.Ref{Kind: "PersistentVolumeClaim", Namespace: r.Live.GetNamespace(), Name: name})
		}
	}
	return claims
}

// claimPrefixes returns the names of a pod's claims, but for the pod's number.
func (r Retention) claimPrefixes() []string {
	var prefixes []string
	templates, _, _ := unstructured.NestedSlice(r.Live.Object, "spec", "volumeClaimTemplates")
	for _, template := range templates {
		fields, _ := template.(map[string]any)
		prefixes = append(prefixes, (&object.Object{Object: fields}).GetName()+"-"+r.Live.GetName()+"-")
	}
	return prefixes
}

func (r Retention) ordinalOf(claim string) (int64, bool) {
	for _, prefix := range r.claimPrefixes() {
		number, found := strings.CutPrefix(claim, prefix)
		if ordinal, err := strconv.ParseUint(number, 10, 31); found && err == nil {
			return int64(ordinal), true
		}
	}
	return 0, false
}

func retentionPolicy(set *object.Object, when string) string {
	return object.String(set, "spec", "persistentVolumeClaimRetentionPolicy", when)
}

// ordinals is the numbers of a set's pods, from start up to but not including end.
type ordinals struct{ start, end int64 }

func ordinalsOf(set *object.Object) ordinals {
	start := integer(set, 0, "spec", "ordinals", "start")
	return ordinals{start, start + integer(set, 1, "spec", "replicas")}
}

func (o ordinals) has(n int64) bool { return o.start <= n && n < o.end }

// integer takes a float too, which is how the engine gives numbers.
func integer(o *object.Object, fallback int64, fields ...string) int64 {
	value, found, err := unstructured.NestedNumberAsFloat64(o.Object, fields...)
	if !found || err != nil {
		return fallback
	}
	return int64(value)
}
