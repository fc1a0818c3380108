package e2e_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// TestIdiomsDoWhatTheyDoUnderPlainPulumi runs programs through belay and through the plain Automation API, each in a
// namespace of its own. The idioms are in testdata/library/idioms.go, several to a program since each run takes seconds.
func TestIdiomsDoWhatTheyDoUnderPlainPulumi(t *testing.T) {
	t.Parallel()
	for _, names := range []string{
		"auto-named,get,patch,forced-patch,import,ignore-changes,custom-resource",
		"apply,late-values,aliases,replace-options,delete-options,transforms,hooks",
		"release,chart,chart-v3,files",
		"namespaces,settings",
		"config,reference",
	} {
		t.Run(names, func(t *testing.T) { compareWithPlainPulumi(t, names) })
	}
}

func compareWithPlainPulumi(t *testing.T, names string) {
	ours, theirs := newProject(t), newSerialProject(t)
	both := []*project{ours, theirs}
	for _, p := range both {
		prepareIdioms(p, names)
	}

	for step, v := range []string{"1", "22", "22"} {
		ourUIDs, theirUIDs := lastingUIDs(ours), lastingUIDs(theirs)
		for _, p := range both {
			useProgram(p, "idioms:"+names+":"+v)
		}
		deployed, plain := ours.belay(0, "deploy"), plainUp(theirs)

		require.Equal(t, idiomObjects(theirs), idiomObjects(ours), "step %d", step)
		require.Equal(t, anonymous(theirs, plain.Outputs), anonymous(ours, deployed.Outputs), "step %d", step)
		require.Equal(t, replacedSince(theirs, theirUIDs), replacedSince(ours, ourUIDs), "step %d", step)
		require.Equal(t, linksInState(theirs), linksInState(ours), "step %d", step)
		require.NotContains(t, deployed.warnings(), "could not record")
		if step == 2 {
			require.Empty(t, deployed.changes())
		}
		requireRealNames(ours, deployed)
	}
	ours.belay(0, "drift")
	for file, content := range ours.files(".belay") {
		requireNoCanary(t, file, content)
	}
	if strings.Contains(names, "hooks") {
		require.Equal(t, theirs.read("hooked"), ours.read("hooked"))
	}

	// The undo has only the later source at hand.
	ourUIDs, theirUIDs := lastingUIDs(ours), lastingUIDs(theirs)
	useProgram(theirs, "idioms:"+names+":1")
	undone, plain := ours.belay(0, "undo", "--to", "1"), plainUp(theirs)
	require.Equal(t, idiomObjects(theirs), idiomObjects(ours), undone.warnings())
	for _, counter := range []string{"generation", "revision"} { // Only the program could tell that an output follows one.
		delete(plain.Outputs, counter)
		delete(undone.Outputs, counter)
	}
	require.Equal(t, anonymous(theirs, plain.Outputs), anonymous(ours, undone.Outputs))
	require.Equal(t, replacedSince(theirs, theirUIDs), replacedSince(ours, ourUIDs))
	require.Equal(t, linksInState(theirs), linksInState(ours))
	useProgram(ours, "idioms:"+names+":1")
	require.Empty(t, ours.belay(0, "deploy").changes())

	ours.belay(0, "destroy", "--allow-delete", "CustomResourceDefinition/widgets.$NS.example")
	runPlain(theirs, 0, "plain-destroy")
	if strings.Contains(names, "hooks") {
		require.Equal(t, theirs.read("farewell"), ours.read("farewell"))
	}
	eventually(t, "the garbage collector has been", func() bool { return theirs.liveUID("serviceaccount/owned") == "" })
	require.Equal(t, idiomObjects(theirs), idiomObjects(ours))
}

// linksInState returns all that the state says of each resource but its properties and its provider, which belay pins.
func linksInState(p *project) []string {
	isProvider := func(urn string) bool { return strings.Contains(urn, "pulumi:providers:") }
	var all []string
	for _, raw := range p.entries() {
		var entry apitype.ResourceV3
		require.NoError(p.t, json.Unmarshal(raw, &entry))
		if isProvider(string(entry.URN)) {
			continue
		}

		entry.Dependencies = slices.DeleteFunc(entry.Dependencies, func(urn resource.URN) bool { return isProvider(string(urn)) })
		slices.Sort(entry.Dependencies)
		maps.DeleteFunc(entry.PropertyDependencies, func(_ resource.PropertyKey, urns []resource.URN) bool { return len(urns) == 0 })
		for _, urns := range entry.PropertyDependencies {
			slices.Sort(urns) // The SDK for Go has them in a map.
		}
		entry.Inputs, entry.Outputs, entry.Provider, entry.ReplaceOnChanges = nil, nil, "", nil
		entry.Created, entry.Modified, entry.SourcePosition, entry.StackTrace = nil, nil, "", nil
		entry.ImportID = "" // The engine has it only from the run after the import.
		all = append(all, anonymous(p, entry))
	}
	slices.Sort(all)
	return all
}

// prepareIdioms writes the files that the idioms read, and makes the objects that they expect to find.
func prepareIdioms(p *project, names string) {
	p.write("other.kubeconfig", strings.Replace(p.read("kubeconfig"), "    user: local", "    user: local\n    namespace: $NS-b", 1))
	p.edit("kubeconfig", "    user: local", "    user: local\n    namespace: $NS")
	p.env = append(p.env, "KUBECONFIG="+p.path("kubeconfig"))
	p.stack("guards: {maxDeletes: 100}\n  base: {cluster: {kubeconfig: kubeconfig, context: local}}")
	p.write("Pulumi.yaml", "name: $NS\nruntime: go\nconfig: {size: {type: string, default: large}}\n")

	p.chart("app", configMap("{{ .Release.Name }}-values", "{{ .Values.v }} {{ .Values.file }}")+
		"{{ if eq .Values.v `1` }}\n"+configMap("{{ .Release.Name }}-early", "a")+"{{ end }}\n")
	p.write("values.yaml", "file: read\n")
	p.write("crd.yaml", crd("v1"))
	p.write("old-file.yaml", configMap("old-file", "a"))
	p.write("kustomized/kustomization.yaml", "configMapGenerator: [{name: kustomized, literals: [key=a]}]\n")
	p.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}\n---\n"+
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: imported, labels: {v: '1'}}}\n"+
		configMap("read", "theirs")+configMap("patched", "theirs")+configMap("patched-late", "theirs"), "--server-side")

	if strings.Contains(names, "reference") {
		plainUp(p, "SCENARIO=idioms:export:7", "STACK=base")
		// The stack file gets a key of its own, before the stack has one.
		plainPulumi(p).start(built("pulumi"), "stack", "init", "keyed", "--non-interactive").expect(0)
		plainPulumi(p).start(built("pulumi"), "config", "set", "--stack", "keyed", "--secret", "password", "CANARY-config").expect(0)
		p.write("Pulumi.dev.yaml", p.read("Pulumi.keyed.yaml")+
			"  colour: blue\n  kubernetes:context: local\n  kubernetes:namespace: $NS-b\n")
	}
}

const idiomKinds = "deployments,services,configmaps,secrets,serviceaccounts"

// idiomObjects returns the objects in the project's two namespaces as YAML, without the marks of either tool.
func idiomObjects(p *project) string {
	kinds := idiomKinds
	if p.liveUID("crd/widgets.$NS.example") != "" {
		kinds += ",widgets.$NS.example"
	}

	var all []string
	for _, namespace := range []string{"$NS", "$NS-b"} {
		var list unstructured.UnstructuredList
		require.NoError(p.t, list.UnmarshalJSON([]byte(p.kubectl("get", kinds, "--namespace", namespace, "--output", "json"))))
		for _, o := range list.Items {
			if o.GetName() == "kube-root-ca.crt" || o.GetName() == "default" {
				continue
			}
			annotations := map[string]string{}
			maps.Copy(annotations, o.GetAnnotations())
			delete(annotations, "belay/backend")
			delete(annotations, "pulumi.com/patchFieldManager")
			labels := o.GetLabels()
			o.Object["metadata"] = map[string]any{"name": o.GetName(), "namespace": namespace, "labels": labels,
				"annotations": annotations}
			delete(o.Object, "status")
			if labels["owner"] == "helm" {
				o.Object = map[string]any{"kind": o.GetKind(), "record": o.GetName(), "status": labels["status"]}
			}
			all = append(all, anonymous(p, o.Object))
		}
	}
	slices.Sort(all)
	return strings.Join(all, "---\n")
}

// anonymous returns a value as YAML, less the names and addresses that must differ between two projects.
func anonymous(p *project, value any) string {
	encoded, err := json.Marshal(value)
	require.NoError(p.t, err)
	text, err := yaml.JSONToYAML(encoded)
	require.NoError(p.t, err)
	drawn := regexp.MustCompile(`-[0-9a-f]{8}\b|\d+\.\d+\.\d+\.\d+`)
	return drawn.ReplaceAllString(strings.ReplaceAll(string(text), p.ns, "$NS"), "(drawn)")
}

// lastingUIDs returns the UIDs of the kinds that both tools replace alike. belay edits a ConfigMap with a fixed name in place.
func lastingUIDs(p *project) map[string]string { return p.uids("deployments,services,serviceaccounts") }

func replacedSince(p *project, before map[string]string) []string {
	after := lastingUIDs(p)
	maps.DeleteFunc(after, func(name, uid string) bool { return before[name] == "" || before[name] == uid })
	return slices.Sorted(maps.Keys(after))
}

// requireRealNames requires that all which a report says was made exists under that name.
func requireRealNames(p *project, deployed outcome) {
	p.t.Helper()
	live := p.uids(idiomKinds)
	maps.Copy(live, p.uids(idiomKinds, "--namespace", "$NS-b"))
	for _, c := range deployed.Changes {
		if c.Op == "create" && strings.Contains(idiomKinds, strings.ToLower(c.Kind)) {
			require.Contains(p.t, live, c.Kind+"/"+c.Name)
		}
	}
}
