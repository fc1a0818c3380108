package contract

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

func appliesByOwner(s *session) {
	first := s.apply(us, s.configMap("a", "{ours: x, shared: x, kept: x}"))
	s.JSONEq(`{"f:data": {"f:ours": {}, "f:shared": {}, "f:kept": {}}}`, fieldsOf(first, us))
	s.Len(first.GetManagedFields(), 1)
	s.Equal(metav1.ManagedFieldsOperationApply, first.GetManagedFields()[0].Operation)
	s.NotNil(first.GetManagedFields()[0].Time)

	s.apply(them, s.configMap("a", "{shared: x, theirs: x}"))
	last := s.apply(us, s.configMap("a", "{kept: x}"))
	s.Equal(map[string]any{"shared": "x", "kept": "x", "theirs": "x"}, at(last, "data"))
	s.Equal(first.GetUID(), last.GetUID())
}

func mergesListsByKey(s *session) {
	ours := s.workload("Deployment", "a", "web:1")
	s.apply(us, ours)
	s.apply(them, s.object("apps/v1", "Deployment", "a", `spec: {template: {spec: {containers: [{name: side, image: "side:1"}]}}}`))

	merged := s.apply(us, ours)
	s.Len(at(merged, "spec.template.spec.containers"), 2)
	s.Contains(fieldsOf(merged, them), `k:{\"name\":\"side\"}`)
	s.NotContains(fieldsOf(merged, us), "side")
}

func reportsConflicts(s *session) {
	o := s.configMap("a", "{k: ours}")
	s.apply(us, o)
	edited := s.merge(o, `{"data": {"k": "theirs"}}`)
	s.Empty(fieldsOf(edited, us))

	_, err := s.tryApply(o, by(us))
	s.refusal(err, metav1.StatusReasonConflict)
	conflicts := plan.Conflicts(err)
	s.Len(conflicts, 1)
	s.Equal("data.k", conflicts[0].Path)
	s.Equal(them, conflicts[0].Manager)

	forced := s.must(s.tryApply(o, metav1.ApplyOptions{FieldManager: us, Force: true}))
	s.Equal("ours", at(forced, "data.k"))
	s.Empty(fieldsOf(forced, them))
}

func appliesOnlyToItsUID(s *session) {
	o := s.configMap("a", "{k: v}")
	pinned := with(o, "metadata.uid", object.UID(s.apply(us, o)))
	s.Equal("changed", at(s.apply(us, with(pinned, "data.k", "changed")), "data.k"))

	s.delete(o, metav1.DeletePropagationBackground)
	_, err := s.tryApply(pinned, by(us))
	s.refusal(err, metav1.StatusReasonConflict)
	s.ErrorContains(err, "uid mismatch")
	s.Nil(s.get(o))

	s.apply(us, o)
	_, err = s.tryApply(pinned, by(us))
	s.Equal("metadata.uid", s.refusal(err, metav1.StatusReasonInvalid).Causes[0].Field)
}

func appliesOnlyIfAbsent(s *session) {
	o := with(s.configMap("a", "{k: v}"), "metadata.resourceVersion", "1")
	s.NotEqual("1", s.apply(us, o).GetResourceVersion())

	s.refusal(errorOf(s.tryApply(o, by(us))), metav1.StatusReasonConflict)
	s.refusal(errorOf(s.tryApply(with(o, "data.k", "other"), by(us))), metav1.StatusReasonConflict)
	s.Equal("v", at(s.get(o), "data.k"))
}

// convertsStringData shows why a key that leaves stringData stays in the Secret: its manager has never owned it in data.
func convertsStringData(s *session) {
	applied := s.apply(us, s.object("v1", "Secret", "a", "stringData: {k: v, left: v}"))
	s.Equal(map[string]any{"k": "dg==", "left": "dg=="}, at(applied, "data"))
	s.Nil(at(applied, "stringData"))
	s.Equal("Opaque", at(applied, "type"))
	s.JSONEq(`{"f:stringData": {"f:k": {}, "f:left": {}}}`, fieldsOf(applied, us))

	again := s.apply(us, s.object("v1", "Secret", "a", "stringData: {k: w}"))
	s.Equal(map[string]any{"k": "dw==", "left": "dg=="}, at(again, "data"))

	created := s.create(s.object("v1", "Secret", "b", "stringData: {k: v}"))
	s.JSONEq(`{"f:data": {".": {}, "f:k": {}}, "f:type": {}}`, fieldsOf(created, us))
}

// letsManagedFieldsBeEdited does what belay does to give up a field, or to take one over.
func letsManagedFieldsBeEdited(s *session) {
	o := s.apply(us, s.configMap("a", "{kept: x, released: x}"))
	release := `[
		{"op": "remove", "path": "/metadata/managedFields/0/fieldsV1/f:data/f:released"},
		{"op": "replace", "path": "/metadata/resourceVersion", "value": "` + o.GetResourceVersion() + `"}]`
	s.JSONEq(`{"f:data": {"f:kept": {}}}`, fieldsOf(s.must(s.tryPatch(o, types.JSONPatchType, release)), us))
	s.Equal("x", at(s.apply(us, s.configMap("a", "{kept: x}")), "data.released"))

	stale := `[{"op": "replace", "path": "/metadata/resourceVersion", "value": "` + o.GetResourceVersion() + `"}]`
	s.refusal(errorOf(s.tryPatch(o, types.JSONPatchType, stale)), metav1.StatusReasonConflict)
}
