package e2e_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/e2e/proxy"
)

// rivalKey is the access key by which the backend's proxy knows the rival's requests.
const rivalKey = "rival"

// chaos is a stack of plain objects and a release, on an S3 backend, in a namespace that it shares.
type chaos struct {
	*project
	backend *proxy.Proxy
	// rival is someone else's checkout of the same stack, with a proxy of its own to the cluster.
	rival *project
	// bystanders are the objects that the stack does not own: some made by hand, and all of another stack's.
	bystanders inventory
	// requests is how many each verb sends when nothing goes wrong, to the cluster and the backend together.
	requests map[string]int

	seed   int
	random *rand.Rand
	// declared holds the ConfigMaps, and whether each is in the release.
	declared map[string]bool
	// version is the value that they all have, and names the number that there have been.
	version, names int
}

func newChaos(t *testing.T) *chaos {
	c := &chaos{project: newProject(t), declared: map[string]bool{}, random: rand.New(rand.NewPCG(0, 0))}
	url, front, env := c.s3()
	c.backend, c.env = front, append(c.env, env...)
	c.rival = c.newRival()
	configureChaos(c.project, url)
	configureChaos(c.rival, url)

	c.apply(configMap("cm-by-hand", "theirs") + secret("chart-by-hand", "theirs"))
	c.start(c.binary, "deploy", "neighbour", "--yes").expect(0)
	c.bystanders = c.inventory()

	for range 8 {
		inRelease := len(c.declared) < 2
		c.declared[c.newName()] = inRelease
	}
	c.writeWorkloads(c.project)
	c.belay(0, "deploy")
	c.requests = c.countRequests()
	c.writeWorkloads(c.project) // The undo among those has left the files ahead of what is declared.
	c.belay(0, "deploy")
	return c
}

func (c *chaos) newRival() *project {
	rival := *c.project
	rival.dir, rival.proxy = c.t.TempDir(), proxy.Start(world.first.URL, world.first.TLS())
	c.t.Cleanup(rival.proxy.Close)

	rival.env = append(slices.Clone(c.env), "TMPDIR="+rival.path("tmp"), "AWS_ACCESS_KEY_ID="+rivalKey)
	require.NoError(c.t, os.Mkdir(rival.path("tmp"), 0o700))
	rival.useServer(rival.proxy.URL, world.first.Token)
	return &rival
}

// configureChaos declares the stack dev, and a neighbour whose names are much like its own.
func configureChaos(p *project, backend string) {
	p.write("belay.yaml", `project: $NS
backend: `+backend+`
stacks:
  dev:
    cluster: {kubeconfig: kubeconfig, context: local}
    namespace: $NS
    guards: {maxShrink: 1, maxDeletes: 6}
    workloads: {app: {manifests: [k8s/]}, chart: {wait: false, helm: {chart: charts/app}}}
  neighbour:
    cluster: {kubeconfig: kubeconfig, context: local}
    namespace: $NS
    workloads: {app: {manifests: [neighbour.yaml]}, chart-next-door: {helm: {chart: charts/neighbour}}}
`)
	p.write("neighbour.yaml", configMap("cm-next-door", "theirs")+deployment("web-next-door", "theirs"))
	p.chart("neighbour", configMap("cm-next-door-chart", "theirs")+secret("chart-next-door", "theirs"))
}

func (c *chaos) countRequests() map[string]int {
	requests := map[string]int{}
	for _, verb := range []string{"deploy", "undo", "refresh", "rollback", "destroy"} {
		flags := c.prepare(verb)
		c.proxy.Take()
		c.backend.Take()
		c.belay(0, verb, flags...)
		requests[verb] = len(c.proxy.Take()) + len(c.backend.Take())
	}
	return requests
}

func (c *chaos) newName() string {
	c.names++
	c.version = c.names
	return fmt.Sprint("cm-", c.names)
}

// change adds an object, removes one, moves one in or out of the release, and edits all the others.
func (c *chaos) change() {
	names := slices.Sorted(maps.Keys(c.declared))
	c.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })

	delete(c.declared, names[0])
	c.declared[names[1]] = !c.declared[names[1]]
	c.declared[c.newName()] = c.random.IntN(3) == 0
}

func (c *chaos) writeWorkloads(checkout *project) {
	values := c.declaredValues()
	texts := map[bool]string{false: deployment("web", values["Deployment/web"]), true: secret("chart", values["Secret/chart"])}
	for _, name := range slices.Sorted(maps.Keys(c.declared)) {
		texts[c.declared[name]] += configMap(name, values["ConfigMap/"+name])
	}

	checkout.write("k8s/all.yaml", texts[false])
	checkout.chart("app", texts[true])
}

// declaredValues returns the value that each object should have, by Kind/name.
func (c *chaos) declaredValues() map[string]string {
	values := map[string]string{"Deployment/web": fmt.Sprint("shop:", c.version), "Secret/chart": "constant"}
	for name := range c.declared {
		values["ConfigMap/"+name] = fmt.Sprint(c.version)
	}
	return values
}

// own leaves out the bystanders.
func (c *chaos) own(live inventory) inventory {
	own := maps.Clone(live)
	for name := range c.bystanders {
		delete(own, name)
	}
	return own
}

// values returns the live counterpart of declaredValues.
func (c *chaos) values(live inventory) map[string]string {
	values := map[string]string{}
	for name, o := range c.own(live) {
		switch {
		case strings.HasPrefix(name, "Secret/sh.helm.release."):
		case o.terminating:
			values[name] = "being deleted"
		default:
			values[name] = o.value
		}
	}
	return values
}
