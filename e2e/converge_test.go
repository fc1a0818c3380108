package e2e_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/orchestrator/result"
)

const walkSteps = 5

// TestHistoryDoesNotMatter walks a stack through random edits, moves between manifests and charts, edits by hand and
// failed deploys. One more deploy must then give what a first install of the same files gives in another namespace.
func TestHistoryDoesNotMatter(t *testing.T) {
	newProject(t).apply(gadgets)

	for _, seed := range walkSeeds(t) {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 2))
			w := walk{project: newProject(t), model: newModel(random), random: random}
			w.begin()
			for range walkSteps {
				w.step()
			}
			w.deploy("")
			w.belay(0, "plan")
			w.belay(0, "drift")

			fresh := newSerialProject(t)
			w.writeTo(fresh)
			fresh.belay(0, "deploy")
			require.Equal(t, contentsOf(fresh), contentsOf(w.project))
			require.Equal(t, fresh.helm("list", "--all", "--short"), w.helm("list", "--deployed", "--short"))
			for _, p := range []*project{fresh, w.project} {
				p.kubectl("delete", "namespace", p.ns, "--wait=false")
			}
		})
	}
}

// walkSeeds returns the seeds to run: those that BELAY_WALK_SEED lists, or the first BELAY_WALK_RUNS.
func walkSeeds(t *testing.T) (seeds []int) {
	for listed := range strings.FieldsFuncSeq(os.Getenv("BELAY_WALK_SEED"), func(r rune) bool { return r == ',' }) {
		seed, err := strconv.Atoi(listed)
		require.NoError(t, err)
		seeds = append(seeds, seed)
	}
	if seeds != nil {
		return seeds
	}

	runs, err := strconv.Atoi(cmp.Or(os.Getenv("BELAY_WALK_RUNS"), "2"))
	require.NoError(t, err)
	for seed := range runs {
		seeds = append(seeds, seed)
	}
	return seeds
}

type walk struct {
	*project
	*model
	random *rand.Rand
}

// begin installs the first files, with belay or with the tools that it then takes over from.
func (w walk) begin() {
	w.writeTo(w.project)
	if w.random.IntN(3) > 0 {
		w.deploy("")
		return
	}

	w.t.Log("adopt from helm and kubectl")
	w.helm("install", "one", "charts/one")
	if w.manifestOf("files") != "" {
		w.kubectl("apply", "-f", "files.yaml")
	}
	w.belay(0, "deploy", "--adopt")
}

func (w walk) step() {
	// Only just after a deploy that went well is it known what an edit by hand would change.
	if w.failure == "" && w.random.IntN(2) == 0 {
		pick(w.random, w.editByHand, w.editByHand, w.editByHand, w.deleteByHand, w.hotFix, w.rollBackByHand)()
	}
	for range w.random.IntN(9) {
		w.model.edit(w.random)
	}
	for range w.random.IntN(3) {
		w.move(w.random)
	}
	w.deploy(pick(w.random, "", "", "", "", "pre-upgrade", "post-upgrade", "last"))
}

func (w walk) deploy(failure string) {
	w.failure = failure
	w.writeTo(w.project)
	w.t.Logf("deploy, failing at %q\n%v\n%q", failure, w.homes, w.choices)
	if failure == "" {
		w.belay(0, "deploy")
	} else {
		w.fails(1, result.ReasonNotReady, "deploy", "has failed")
	}
}

func (w walk) editByHand() {
	possible := slices.DeleteFunc(handEdits(), func(e handEdit) bool {
		return w.homes[e.object] == "" || !strings.Contains(w.choices[e.slot], e.has)
	})
	if len(possible) == 0 {
		return
	}

	edit, kind := pick(w.random, possible...), "strategic"
	if strings.HasPrefix(edit.object, "gadget") {
		kind = "merge"
	}
	w.t.Log("by hand:", edit.object, edit.patch)
	w.kubectl("patch", edit.object, "--type", kind, "--patch", edit.patch)
	w.belay(2, "drift")
}

func (w walk) deleteByHand() {
	name := pick(w.random, slices.Sorted(maps.Keys(modelObjects()))...)
	w.t.Log("by hand: delete", name)
	w.kubectl("delete", name, "--ignore-not-found")
}

// hotFix adds a key by hand, which then enters the files.
func (w walk) hotFix() {
	if w.homes["secret/creds"] == "" {
		return
	}
	w.t.Log("a hot fix")
	w.kubectl("patch", "secret/creds", "--patch", "stringData: {b: third-secret}")
	w.choices["secret"] = "stringData: {a: other-secret, b: third-secret}"
	w.deploy("")
}

// rollBackByHand may well fail half way, since objects have moved. That is one more history.
func (w walk) rollBackByHand() {
	w.t.Log("by hand: helm rollback")
	w.startTool("helm", "rollback", "one").wait()
}

// contentsOf returns the project's objects as YAML, less what must differ between two installs.
func contentsOf(p *project) string {
	var list unstructured.UnstructuredList
	listed := p.kubectl("get", "deployments,services,configmaps,secrets,gadgets.converge.example,jobs", "--selector",
		"owner!=helm", "--output", "json")
	require.NoError(p.t, list.UnmarshalJSON([]byte(strings.ReplaceAll(listed, p.ns, "$NS"))))

	var all strings.Builder
	for _, o := range list.Items {
		annotations := o.GetAnnotations()
		delete(annotations, "belay/backend")
		delete(annotations, "deployment.kubernetes.io/revision")
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		o.Object["metadata"] = map[string]any{"name": o.GetName(), "labels": o.GetLabels(), "annotations": annotations}
		delete(o.Object, "status")

		text, err := yaml.Marshal(o.Object)
		require.NoError(p.t, err)
		if o.GetName() != "kube-root-ca.crt" {
			all.WriteString("---\n" + string(text))
		}
	}
	return regexp.MustCompile(`\d+\.\d+\.\d+\.\d+|nodePort: \d+`).ReplaceAllString(all.String(), "(allocated)")
}
