package contract

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

func creates(s *session) {
	o := with(s.configMap("a", "{k: v}"), "unknown", "field")
	created := s.create(o)
	s.NotEmpty(created.GetUID())
	s.NotEmpty(created.GetResourceVersion())
	s.NotZero(created.GetCreationTimestamp())
	s.Nil(at(created, "unknown"))
	s.JSONEq(`{"f:data": {".": {}, "f:k": {}}}`, fieldsOf(created, us))
	s.Equal(metav1.ManagedFieldsOperationUpdate, created.GetManagedFields()[0].Operation)
	s.Equal(created, s.get(o))

	s.refusal(errorOf(s.tryCreate(o)), metav1.StatusReasonAlreadyExists)
	s.Regexp(`^made-\w{5}$`, s.create(with(s.configMap("", "{}"), "metadata.generateName", "made-")).GetName())

	s.delete(o, metav1.DeletePropagationBackground)
	s.NotEqual(created.GetUID(), s.create(o).GetUID())
}

func updatesWithPreconditions(s *session) {
	first := s.create(s.configMap("a", "{k: first}"))
	update := func(o *object.Object) (*object.Object, error) {
		return s.resource(o).Update(s.ctx, o, metav1.UpdateOptions{FieldManager: them})
	}

	second := s.must(update(with(first, "data.k", "second")))
	s.Equal(first.GetUID(), second.GetUID())
	s.NotEqual(first.GetResourceVersion(), second.GetResourceVersion())
	s.JSONEq(`{"f:data": {"f:k": {}}}`, fieldsOf(second, them))

	s.refusal(errorOf(update(with(first, "data.k", "stale"))), metav1.StatusReasonConflict)
	s.refusal(errorOf(update(with(second, "metadata.uid", "another"))), metav1.StatusReasonConflict)
	s.refusal(errorOf(update(s.configMap("absent", "{}"))), metav1.StatusReasonNotFound)
	s.Equal(first.GetUID(), s.must(update(s.configMap("a", "{k: unconditional}"))).GetUID())
}

func patches(s *session) {
	o := s.create(s.configMap("a", "{kept: x, dropped: x}"))
	s.Equal(map[string]any{"kept": "x", "added": "x"}, at(s.merge(o, `{"data": {"dropped": null, "added": "x"}}`), "data"))

	stale := `{"metadata": {"resourceVersion": "` + o.GetResourceVersion() + `"}, "data": {"kept": "y"}}`
	s.refusal(errorOf(s.tryPatch(o, types.MergePatchType, stale)), metav1.StatusReasonConflict)
	s.refusal(errorOf(s.tryPatch(o, types.MergePatchType, `{"metadata": {"uid": "another"}}`)), metav1.StatusReasonInvalid)
	s.refusal(errorOf(s.tryPatch(s.configMap("absent", "{}"), types.MergePatchType, "{}")), metav1.StatusReasonNotFound)

	patched := s.must(s.tryPatch(o, types.JSONPatchType, `[{"op": "remove", "path": "/data/added"}]`))
	s.Equal(map[string]any{"kept": "x"}, at(patched, "data"))

	sidecar := `{"spec": {"template": {"spec": {"containers": [{"name": "side", "image": "side:1"}]}}}}`
	merged := s.create(s.workload("Deployment", "merged", "web:1"))
	s.Len(at(s.merge(merged, sidecar), "spec.template.spec.containers"), 1)
	strategic := s.create(s.workload("Deployment", "strategic", "web:1"))
	s.Len(at(s.must(s.tryPatch(strategic, types.StrategicMergePatchType, sidecar)), "spec.template.spec.containers"), 2)
}

// takesProtobuf does what Helm's storage does with its records.
func takesProtobuf(s *session) {
	config := rest.CopyConfig(s.config)
	config.ContentType = runtime.ContentTypeProtobuf
	config.UserAgent = "agent/1.0"
	secrets := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(s.namespace)

	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string][]byte{"k": {0, 255}}}
	created, err := secrets.Create(s.ctx, secret, metav1.CreateOptions{})
	s.NoError(err)
	s.Equal(secret.Data, created.Data)
	s.Equal("agent", created.ManagedFields[0].Manager)

	secret.Labels = map[string]string{"status": "deployed"}
	updated, err := secrets.Update(s.ctx, secret, metav1.UpdateOptions{})
	s.NoError(err)
	s.Equal(secret.Labels, updated.Labels)

	s.refusal(secrets.Delete(s.ctx, "a", *metav1.NewPreconditionDeleteOptions("another")), metav1.StatusReasonConflict)
	s.NoError(secrets.Delete(s.ctx, "a", metav1.DeleteOptions{}))
}

func storesNoDryRun(s *session) {
	dryRun := metav1.ApplyOptions{FieldManager: us, DryRun: []string{metav1.DryRunAll}}
	o := s.configMap("a", "{k: first}")
	s.Equal("first", at(s.must(s.tryApply(o, dryRun)), "data.k"))
	s.must(s.tryCreate(o, metav1.DryRunAll))
	s.Nil(s.get(o))

	stored := s.apply(us, o)
	outcome := s.must(s.tryApply(with(o, "data.k", "second"), dryRun))
	s.Equal("second", at(outcome, "data.k"))
	s.Equal(stored.GetResourceVersion(), outcome.GetResourceVersion())
	s.NoError(s.resource(o).Delete(s.ctx, "a", metav1.DeleteOptions{DryRun: dryRun.DryRun}))
	s.Equal(stored, s.get(o))

	// A replacement is tried that way: the name is found taken only after validation.
	s.refusal(errorOf(s.tryCreate(o, metav1.DryRunAll)), metav1.StatusReasonAlreadyExists)
	s.refusal(errorOf(s.tryCreate(with(o, "data.bad key", "v"), metav1.DryRunAll)), metav1.StatusReasonInvalid)
}

func keepsVersionOnNoOp(s *session) {
	for _, o := range []*object.Object{
		s.configMap("a", "{k: v}"),
		s.object("v1", "Secret", "a", "stringData: {k: v}"),
		s.object("v1", "Service", "a", "spec: {ports: [{port: 80}]}"),
	} {
		version := s.apply(us, o).GetResourceVersion()
		s.Equal(version, s.apply(us, o).GetResourceVersion(), o.GetKind())
		s.Equal(version, s.merge(o, "{}").GetResourceVersion(), o.GetKind())
	}
}

func countsGenerations(s *session) {
	s.Zero(s.create(s.configMap("a", "{}")).GetGeneration())

	o := s.create(s.workload("StatefulSet", "a", "db:1"))
	s.EqualValues(1, o.GetGeneration())
	s.EqualValues(1, s.merge(o, `{"metadata": {"labels": {"k": "v"}}}`).GetGeneration())
	s.EqualValues(2, s.merge(o, `{"spec": {"replicas": 0}}`).GetGeneration())

	ignored := s.merge(o, `{"status": {"replicas": 77}}`)
	s.EqualValues(2, ignored.GetGeneration())
	s.NotEqualValues(77, at(ignored, "status.replicas"))
}

func addsDefaults(s *session) {
	deployment := s.apply(us, s.workload("Deployment", "a", "web:1"))
	s.NotContains(fieldsOf(deployment, us), "f:replicas")
	s.Equal(s.object("apps/v1", "Deployment", "a", `
spec:
  replicas: 1
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      restartPolicy: Always
      dnsPolicy: ClusterFirst
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      containers:
      - name: main
        image: web:1
        imagePullPolicy: IfNotPresent
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File`).Object["spec"],
		// Until 1.34 a template's metadata also has a creationTimestamp of null.
		at(with(deployment, "spec.template.metadata", map[string]any{"labels": map[string]any{"app": "a"}}), "spec"))

	s.Contains(fieldsOf(s.create(s.workload("Deployment", "b", "web:1")), us), "f:replicas", "a create owns the defaults")

	service := s.object("v1", "Service", "a", "spec: {ports: [{port: 80}]}")
	first := s.apply(us, service)
	s.Equal([]any{map[string]any{"port": int64(80), "targetPort": int64(80), "protocol": "TCP"}}, at(first, "spec.ports"))
	s.NotEmpty(at(first, "spec.clusterIP"))
	s.Equal(at(first, "spec.clusterIP"), at(s.apply(us, with(service, "spec.selector.app", "a")), "spec.clusterIP"))
}

func refusesInvalidObjects(s *session) {
	deployment := s.workload("Deployment", "a", "web:1")
	for field, o := range map[string]*object.Object{
		"metadata.name":                          s.configMap("Not_A_Name", "{}"),
		"data[bad key]":                          s.configMap("a", "{bad key: v}"),
		"spec.replicas":                          with(deployment, "spec.replicas", int64(-1)),
		"spec.template.metadata.labels":          with(deployment, "spec.selector.matchLabels.app", "other"),
		"spec.template.spec.containers[0].image": s.workload("Deployment", "a", ""),
	} {
		_, err := s.tryApply(o, by(us))
		s.Equal(field, s.refusal(err, metav1.StatusReasonInvalid).Causes[0].Field)
		s.Empty(plan.ImmutableFields(err))
	}

	s.ErrorContains(errorOf(s.tryApply(with(deployment, "spec.unknown", "x"), by(us))), "field not declared in schema")
}

func blamesImmutableFields(s *session) {
	deployment := with(s.workload("Deployment", "a", "web:1"), "spec.template.metadata.labels.tier", "web")
	set := s.workload("StatefulSet", "a", "db:1")
	frozen := with(s.configMap("a", "{k: v}"), "immutable", true)
	frozenSecret := s.object("v1", "Secret", "frozen", "{immutable: true, stringData: {k: v}}")
	secret := s.object("v1", "Secret", "a", "type: Opaque")
	service := s.object("v1", "Service", "a", "spec: {ports: [{port: 80}]}")
	claim := s.object("v1", "PersistentVolumeClaim", "a",
		"spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	binding := s.object("rbac.authorization.k8s.io/v1", "RoleBinding", "a",
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}")

	for _, change := range []struct {
		before, after *object.Object
		field         string
	}{
		{deployment, with(deployment, "spec.selector.matchLabels.tier", "web"), "spec.selector"},
		{set, with(set, "spec.serviceName", "other"), "spec"},
		{s.job("a", "task:1"), s.job("a", "task:2"), "spec.template"},
		{frozen, with(frozen, "data.k", "other"), "data"},
		{frozenSecret, with(frozenSecret, "stringData.k", "other"), "data"},
		{secret, with(secret, "type", "example.com/other"), "type"},
		{service, with(service, "spec.clusterIP", "None"), "spec.clusterIP"},
		{claim, with(claim, "spec.storageClassName", "fast"), "spec"},
		{binding, with(binding, "roleRef.name", "other"), "roleRef"},
	} {
		s.apply(us, change.before)
		_, err := s.tryApply(change.after, by(us))
		s.Equal([]string{change.field}, plan.ImmutableFields(err), "%s: %v", change.before.GetKind(), err)
		s.apply(us, with(change.before, "metadata.labels.still", "free"))
	}
}
