package main

import (
	"github.com/belay/belay/e2e/proxy"
)

// scene is one command, and the exit code that the demo expects of it.
type scene struct {
	caption string
	fault   proxy.Fault
	command string
	exit    int
}

func projectScenes() []scene {
	notFound := proxy.ToProvider("/configmaps/", proxy.Page(404))
	return []scene{
		{"A Pulumi project, with a new stack.", nil, "pulumi stack init dev", 0},
		{"belay finds the project, its backend and its stack.", nil, "belay init", 0},
		{"It deploys the project as it stands.", nil, "belay deploy dev --yes", 0},
		{"A new version.", nil, "belay deploy dev --image nginx=nginx:1.28 --yes", 0},
		{"It has a bug. Go back, with no need of the earlier source.", nil, "belay undo dev --yes", 0},
		{"A proxy answers reads of ConfigMaps with a 404 page. belay sees what the refresh has dropped, and puts it back.",
			notFound, "belay refresh dev --yes", 5},
		{"The same under plain Pulumi: the live ConfigMap leaves the state, and the run succeeds.",
			notFound, "pulumi refresh --yes --skip-preview --non-interactive", 0},
		{"The fault is gone. belay finds what was lost.", nil, "belay drift dev", 2},
		{"It restores the state from before that refresh.", nil, "belay rollback dev --to 6 --yes", 0},
		{"The state is whole again.", nil, "belay plan dev", 0},
	}
}

func shopScenes() []scene {
	return []scene{
		{"Manifests, a Helm chart and a kustomization, with no pulumi, kubectl or helm.", nil, "belay deploy demo --yes", 0},
		{"A bad image. belay says why the pod does not start, and takes the deploy back.", nil,
			"belay deploy demo --image nginx=nginx:never-pulled --fail-fast --undo-on-failure --yes", 1},
		{"Both are in the history.", nil, "belay history demo", 0},
		{"An outage: the load balancer answers 503. belay does not start the refresh.",
			proxy.Page(503), "belay refresh demo --preflight-timeout 2s --yes", 3},
		{"The fault is gone, and nothing was lost.", nil, "belay plan demo", 0},
	}
}
