package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// source is one way to declare objects. A promise holds for all of them alike.
type source string

const (
	asManifests source = "manifests"
	asProgram   source = "program"
	asRelease   source = "release"
)

// declaring is a project whose objects all come from one source.
type declaring struct {
	*project
	source source
}

// forSources runs a test once for each source, in a project of its own.
func forSources(t *testing.T, sources []source, test func(*testing.T, declaring)) {
	t.Parallel()
	for _, from := range sources {
		t.Run(string(from), func(t *testing.T) { test(t, newDeclaring(t, from)) })
	}
}

func everySource() []source { return []source{asManifests, asProgram, asRelease} }

func newDeclaring(t *testing.T, from source) declaring {
	if from == asProgram {
		return declaring{newProgram(t, "group"), from}
	}

	p := newProject(t)
	if from == asRelease {
		p.workloads("app: {helm: {chart: charts/app}}")
	}
	return declaring{p, from}
}

// declare makes these the stack's only objects.
func (d declaring) declare(manifests string) {
	switch d.source {
	case asManifests:
		d.write("k8s/all.yaml", manifests)
	case asProgram:
		d.write("group.yaml", manifests)
	case asRelease:
		d.chart("app", manifests)
	}
}

// reselected is a Deployment that can take the place of deployment's only by replacing it.
func reselected(name, image string) string {
	return strings.Replace(deployment(name, image), "matchLabels: {", "matchLabels: {tier: a, ", 1)
}

// liveUID returns an object's UID, or "" if it is gone or on its way out.
func (p *project) liveUID(object string) string {
	p.t.Helper()
	uid, deleted, _ := strings.Cut(p.get(object, ".metadata.uid} {.metadata.deletionTimestamp"), " ")
	if deleted != "" {
		return ""
	}
	return uid
}

// tracks reports whether the state has an entry for the object or release of this name.
func tracks(p *project, name string) bool {
	for _, raw := range p.entries() {
		var entry struct{ ID string }
		require.NoError(p.t, json.Unmarshal(raw, &entry))
		if entry.ID == p.ns+"/"+name {
			return true
		}
	}
	return false
}

// doesNotPass runs a verb that may fail or be refused, but must not exit 0.
func doesNotPass(p *project, verb string, flags ...string) outcome {
	p.t.Helper()
	o := p.launch(verb, flags...).wait()
	require.NotZero(p.t, o.code, "%s exited 0: %v %q", verb, o.changes(), o.Warnings)
	require.NotNil(p.t, o.Error, o.stdout+o.stderr)
	p.t.Logf("%s exited %d (%s): %s\n%s", verb, o.code, o.Error.Reason, o.Error.Message, o.Error.Hint)
	return o
}

func (o outcome) warnings() string { return strings.Join(o.Warnings, "\n") }

// results returns what became of each change, by Kind/name.
func (o outcome) results() map[string]string {
	results := map[string]string{}
	for _, c := range o.Changes {
		results[c.Kind+"/"+c.Name] = string(c.Result)
	}
	return results
}

// killRun ends a run as a power cut would.
func killRun(p *project, r *running) {
	require.NoError(p.t, r.Process.Signal(os.Kill))
	r.wait()
	eventually(p.t, "no child lives on", func() bool { return len(childrenOf(p)) == 0 })
}

// deletes matches the requests that really delete something whose path has the given part.
func deletes(part string) func(*http.Request) bool {
	return func(r *http.Request) bool {
		return r.Method == http.MethodDelete && !r.URL.Query().Has("dryRun") && strings.Contains(r.URL.Path, part)
	}
}

// forbidTo has an admission policy refuse an operation on the project's Deployments. It is in force on return.
func forbidTo(p *project, operation, message string) {
	p.apply(fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [%s], resources: [deployments]}
      - {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts], resourceNames: [probe]}
  validations: [{expression: "false", message: %q}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS}
spec: {policyName: $NS, validationActions: [Deny]}
`, operation, message))

	eventually(p.t, "the policy is in force", func() bool {
		probe := p.start(p.toolPath("kubectl"), "--kubeconfig", world.first.Kubeconfig, "--cache-dir", p.path("kubectl-cache"),
			"--namespace", p.ns, "create", "serviceaccount", "probe", "--dry-run=server").wait()
		return strings.Contains(probe.stderr, message)
	})
}
