package orchestrator_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/model/object"
)

// admin is a person with kubectl. An object is named as kind/name, in any case, and some kinds as "configmaps,secrets".
type admin struct {
	t       *testing.T
	cluster *clustertest.Server
}

// newAdmin returns that of a new cluster, which has the stack's namespace.
func newAdmin(t *testing.T) admin {
	a := admin{t: t, cluster: clustertest.New()}
	require.NoError(t, a.cluster.Create("kubectl-create", object.Stub(object.NamespaceRef(namespace), "v1")))
	return a
}

// create makes objects, which go to the stack's namespace unless they name another or have none.
func (a admin) create(manifests string) {
	a.t.Helper()
	for _, o := range a.placed(manifests) {
		require.NoError(a.t, a.cluster.Create("kubectl-create", o))
	}
}

// applyAs is a forced server-side apply.
func (a admin) applyAs(manager, manifests string) {
	a.t.Helper()
	for _, o := range a.placed(manifests) {
		require.NoError(a.t, a.cluster.Apply(manager, o))
	}
}

func (a admin) placed(manifests string) []*object.Object {
	objects := parse(a.t, manifests)
	for _, o := range objects {
		isClusterWide := slices.Contains([]string{"CustomResourceDefinition", "Namespace", "PersistentVolume"}, o.GetKind())
		if o.GetNamespace() == "" && !isClusterWide {
			o.SetNamespace(namespace)
		}
	}
	return objects
}

// patch takes a merge patch in YAML.
func (a admin) patch(name, patch string) {
	a.t.Helper()
	a.patchAs("kubectl-patch", name, patch)
}

func (a admin) patchAs(manager, name, patch string) {
	a.t.Helper()
	live := a.mustFind(name)
	asJSON, err := yaml.YAMLToJSON([]byte(patch))
	require.NoError(a.t, err)
	before, err := json.Marshal(live)
	require.NoError(a.t, err)
	after, err := jsonpatch.MergePatch(before, asJSON)
	require.NoError(a.t, err)

	require.NoError(a.t, a.cluster.Edit(manager, object.RefOf(live), func(o *object.Object) { err = o.UnmarshalJSON(after) }))
	require.NoError(a.t, err)
}

func (a admin) delete(names ...string) {
	a.t.Helper()
	for _, name := range names {
		require.NoError(a.t, a.cluster.Delete(object.RefOf(a.mustFind(name))))
	}
}

// list leaves out what the cluster and Helm keep for themselves, unless that is asked for by name.
func (a admin) list(what string) (found []*object.Object) {
	kinds, name, _ := strings.Cut(strings.ToLower(what), "/")
	all := a.cluster.Objects()
	for _, ref := range slices.SortedFunc(maps.Keys(all), object.Compare) {
		isOfKind := slices.ContainsFunc(strings.Split(kinds, ","), func(kind string) bool {
			return strings.TrimSuffix(kind, "s") == strings.ToLower(ref.Kind)
		})
		isPlain := ref.Name != "kube-root-ca.crt" && !strings.HasPrefix(ref.Name, "sh.helm.release.")
		if isOfKind && (ref.Name == name || name == "" && isPlain) {
			found = append(found, all[ref])
		}
	}
	return found
}

func (a admin) mustFind(name string) *object.Object {
	a.t.Helper()
	found := a.list(name)
	require.Len(a.t, found, 1, name)
	return found[0]
}

// get returns what a JSONPath finds in an object, or in each of some kinds, with spaces between.
func (a admin) get(what, path string) string {
	a.t.Helper()
	parsed := jsonpath.New(path).AllowMissingKeys(true)
	require.NoError(a.t, parsed.Parse("{"+path+"}"))

	var values []string
	for _, o := range a.list(what) {
		var value strings.Builder
		require.NoError(a.t, parsed.Execute(&value, o.Object))
		values = append(values, value.String())
	}
	return strings.Join(values, " ")
}

// uids returns those of the objects of some kinds, by Kind/name.
func (a admin) uids(kinds string) map[string]string {
	uids := map[string]string{}
	for _, o := range a.list(kinds) {
		uids[o.GetKind()+"/"+o.GetName()] = string(o.GetUID())
	}
	return uids
}

// liveUID returns an object's UID, or "" if it is gone or on its way out.
func (a admin) liveUID(name string) string {
	for _, o := range a.list(name) {
		if o.GetDeletionTimestamp() == nil {
			return string(o.GetUID())
		}
	}
	return ""
}

// releaseStatus returns that of Helm's last record of a release, or "" if there is none.
func (a admin) releaseStatus(release string) (status string) {
	last := 0
	for _, o := range a.cluster.Objects() {
		labels := o.GetLabels()
		if version, _ := strconv.Atoi(labels["version"]); labels["name"] == release && version > last {
			last = version
			status = labels["status"]
		}
	}
	return status
}

// The stack's places in the backend.
const (
	stateFile  = ".pulumi/stacks/shop/dev.json"
	recordsDir = "belay/shop/dev/"
)

// stored returns what the backend has under a key, or "".
func (p *project) stored(key string) string { return p.backend.Contents(key)[key] }

func (p *project) store(key, content string) {
	require.NoError(p.t, p.backend.Write(p.t.Context(), key, []byte(content)))
}

// unstore deletes each key that has a prefix.
func (p *project) unstore(prefix string) {
	for key := range p.backend.Contents(prefix) {
		require.NoError(p.t, p.backend.Delete(p.t.Context(), key))
	}
}

// entries returns the state's resources, as they are stored.
func (p *project) entries() []json.RawMessage {
	var file struct {
		Checkpoint struct {
			Latest struct{ Resources []json.RawMessage }
		}
	}
	require.NoError(p.t, json.Unmarshal([]byte(p.stored(stateFile)), &file))
	return file.Checkpoint.Latest.Resources
}

// tracks reports whether the state has an entry for the object or release of this name.
func (p *project) tracks(name string) bool {
	return slices.ContainsFunc(p.entries(), func(raw json.RawMessage) bool {
		var entry struct{ ID string }
		require.NoError(p.t, json.Unmarshal(raw, &entry))
		return entry.ID == namespace+"/"+name
	})
}
