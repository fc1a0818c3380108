package orchestrator_test

import (
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
)

// promotionStep requires that --images-from does what --image would, with the image of another stack's last good deploy.
func promotionStep(h *history) {
	if h.files.isProgram {
		return
	}
	if _, isDeclared := h.files.objects[theServer]; !isDeclared {
		h.author.editServer()
	}
	h.author.repairFiles()

	c := allowAll()
	c.imagesFrom = "staging-" + h.newTag()
	c.image = valueFor(theServer, "flag-"+h.newTag())
	h.say("deploy %s to the stack %s, and then an image that fails", c.image, c.imagesFrom)
	h.project.addStack(c.imagesFrom, "workloads: {app: {manifests: [staging.yaml]}}")
	h.project.write("staging.yaml", deployment("web", c.image))
	h.project.belay(0, "deploy", "--stack", c.imagesFrom)
	h.project.write("staging.yaml", deployment("web", valueFor(theServer, clustertest.ImageNeverPulled)))
	h.project.belay(1, "deploy", "--stack", c.imagesFrom)

	h.try(h.deploying(c))
}

// remove requires that the stack's objects and records go, and nothing else. A removal that was broken off is run again.
func (h *history) remove() {
	const command = "destroy --remove"
	flags := []string{"--remove", "--allow-delete", "PersistentVolumeClaim/shop/data"}
	before := h.project.look()

	first := &trial{command: command, verb: "destroy"}
	kind := pick(h.random, faultKinds()[:4]...)
	trap := newTrap(h, kind, request.writes, 1+h.random.IntN(40))
	trap.trial = first
	h.project.fault = trap.intercept
	h.say("belay %s", command)
	run := h.project.launch("destroy", flags...)
	h.project.fault = nil
	trap.spring(h, run)

	if first.outcome = run.wait(); !first.isOK() {
		time.Sleep(leaseTime)
		h.say("belay %s", command)
		h.project.belay(0, "destroy", flags...)
	}

	after := h.project.look()
	require.Equal(h.t, before.bystanders, after.bystanders)
	for name := range h.files.objects {
		require.NotContains(h.t, after.objects, name)
	}
	if slices.Contains(h.files.objects.workloads(), chartWorkload) { // Otherwise any release that is left has been forgotten.
		require.Empty(h.t, after.hookUID+after.releaseStatus)
	}
	require.Empty(h.t, slices.Collect(maps.Keys(h.project.backend.Contents(recordsDir))))
	require.Empty(h.t, h.project.stored(stateFile))
	h.reached.add("--remove")
}
