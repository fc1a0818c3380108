package plan

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
)

func updateOf(t *testing.T, kind, before, after string) *Change {
	live, next := ot.Parse(t, "{"+kind+", "+before+"}"), ot.Parse(t, "{"+kind+", "+after+"}")
	c := &Change{Action: Update, Ref: object.RefOf(live), Live: live}
	c.Desired, c.Diff.Fields = next, Differences(live, next)
	return c
}

func TestWhatAnUpdateEntails(t *testing.T) {
	const deployment, set, job = "apiVersion: apps/v1, kind: Deployment", "apiVersion: apps/v1, kind: StatefulSet",
		"apiVersion: batch/v1, kind: Job"
	for _, c := range []struct {
		kind, before, after string
		restarts            bool
		fixed               []string
	}{
		{deployment, "spec: {replicas: 1}", "spec: {replicas: 2}", false, nil},
		{deployment, "spec: {template: {a: 1}}", "spec: {template: {a: 2}}", true, nil},
		{deployment, "spec: {selector: {a: 1}}", "spec: {selector: {a: 2}}", false, []string{"spec.selector"}},
		{set, "spec: {serviceName: a}", "spec: {serviceName: b}", false, []string{"spec"}},
		{set, "spec: {template: 1, updateStrategy: {type: OnDelete}}", "spec: {template: 2}", false, nil},
		{job, "spec: {template: {a: 1}}", "spec: {template: {a: 2}}", false, []string{"spec.template"}},
		{job, "spec: {completionMode: Indexed, completions: 1}", "spec: {completionMode: Indexed, completions: 2}", false, nil},
		{"kind: Pod", "spec: {c: {image: a}}", "spec: {c: {image: b}}", false, nil},
		{"kind: ConfigMap", "data: {a: a}", "data: {a: b}", false, nil},
		{"kind: ConfigMap", "immutable: true, data: {a: a}", "immutable: true, data: {a: b}", false, []string{"data"}},
		{"kind: Service", "spec: {clusterIP: 10.0.0.1}", "spec: {clusterIP: None}", false, []string{"spec.clusterIP"}},
		{"kind: Service", "spec: {clusterIP: 10.0.0.1}", "spec: {}", false, nil},
		{"kind: PersistentVolumeClaim", "spec: {}", "spec: {storageClassName: a}", false, nil},
		{"apiVersion: a.example/v1, kind: Deployment", "spec: {selector: 1, template: 1}", "spec: {selector: 2, template: 2}", false,
			nil},
	} {
		update := updateOf(t, c.kind, c.before, c.after)
		require.Equal(t, c.restarts, update.Restarts(), c)
		require.ElementsMatch(t, c.fixed, update.LikelyImmutable(), c)
	}
}

func TestSchemaChangeNamesTheOutermostFields(t *testing.T) {
	version := func(fields string) string {
		return "{name: v1, schema: {openAPIV3Schema: {properties: {" + fields + "}}}}"
	}
	schema := updateOf(t, "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition",
		"spec: {versions: ["+version("old: {properties: {a: {}}}, list: {items: {properties: {a: {}}}}")+"]}",
		"spec: {versions: [{name: v2}, "+
			version("list: {items: {properties: {a: {default: 1}, b: {}}}, description: new, nullable: false}")+"]}").SchemaChange()

	require.Equal(t, &Schema{Added: []string{"v1.list.b", "v2"}, Removed: []string{"v1.old"}, Changed: []string{"v1.list.a"}},
		schema)
}

func TestSupersededConfigCostsNoBudget(t *testing.T) {
	for name, c := range map[string]struct {
		going, staying, arriving []string
		counted                  int
	}{
		"by kustomize":          {going: []string{"conf-5t4f9hgk28"}, arriving: []string{"conf-7bd6c2mh9k"}},
		"after a failed deploy": {going: []string{"conf-5t4f9hgk28"}, staying: []string{"conf-7bd6c2mh9k"}},
		"two for one": {going: []string{"conf-5t4f9hgk28", "conf-66gf5tk249"}, arriving: []string{"conf-7bd6c2mh9k"},
			counted: 1},
		"still in use":      {going: []string{"used-5t4f9hgk28"}, arriving: []string{"used-7bd6c2mh9k"}, counted: 1},
		"dates":             {going: []string{"backup-20240101"}, arriving: []string{"backup-20250101"}, counted: 1},
		"with no successor": {going: []string{"conf-5t4f9hgk28"}, arriving: []string{"other-7bd6c2mh9k"}, counted: 1},
		"by a chart":        {going: []string{"conf-1a2b3c4d"}, arriving: []string{"conf-9f8e7d6c"}},
		"IDs that are missing": {going: []string{"tenant-1a2b3c4d", "tenant-2a2b3c4d"}, staying: []string{"tenant-3a2b3c4d"},
			arriving: []string{"tenant-4a2b3c4d"}, counted: 1},
		"plain names": {going: []string{"conf-production"}, arriving: []string{"conf-staging"}, counted: 1},
	} {
		set := Set{Declared: map[object.Ref]bool{}}
		for _, name := range append(c.staying, c.arriving...) {
			set.Declared[ot.ConfigMap(name)] = true
		}
		for op, names := range map[Action][]string{Delete: c.going, Create: c.arriving} {
			for _, name := range names {
				set.Changes = append(set.Changes, &Change{Action: op, Ref: ot.ConfigMap(name)})
			}
		}

		user := ot.Parse(t, "{kind: Pod, spec: {volumes: [{name: used-5t4f9hgk28}]}}")
		set.ExemptSuperseded([]*object.Object{user})
		counted := 0
		for _, change := range set.Changes {
			if change.Action == Delete && !change.Is(Uncounted) {
				counted++
			}
		}
		require.Equal(t, c.counted, counted, name)
	}
}
