package orchestrator_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestTheBackendsIDSurvivesForgetAndRollback(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(2)
		uids := p.uids("configmaps")

		p.belay(0, "forget")
		p.belay(0, "deploy")

		snapshots := p.belay(0, "snapshots").Snapshots
		p.belay(0, "rollback", "--to", snapshots[len(snapshots)-1].ID, "--max-shrink", "2")
		require.False(t, p.tracks("cm-0"), "the oldest snapshot is from before the first deploy")
		p.belay(0, "deploy")
		require.Equal(t, uids, p.uids("configmaps"))

		p.belay(0, "rollback", "--to", p.belay(0, "forget").Snapshot)
		require.Equal(t, []string{"delete ConfigMap/cm-0", "delete ConfigMap/cm-1"}, p.belay(0, "destroy").changes())
		require.Empty(t, p.uids("configmaps"))
	})
}

func TestForgetDropsWhatHasOutlivedItsRelease(t *testing.T) {
	scenario(t, func(_ *testing.T, p *project) {
		p.write("base.yaml", configMap("base", "1"))
		p.chart("app", configMap("moved", "1"))
		p.workloads("base: {manifests: [base.yaml]}", "app: {helm: {chart: charts/app}}")
		p.belay(0, "deploy")

		p.write("base.yaml", configMap("base", "1")+configMap("moved", "2"))
		p.workloads("base: {manifests: [base.yaml]}")
		writesIt := func(r request) bool { return r.writesCluster() && strings.HasSuffix(r.path, "/moved") }
		p.killAt(writesIt, "deploy", "--max-deletes", "9")
		p.delete("Secret/sh.helm.release.v1.app.v1")
		p.belay(0, "refresh", "--max-shrink", "9")
		p.delete("ConfigMap/moved")
		p.belay(0, "refresh", "--max-shrink", "9")

		p.belay(0, "forget")
		p.belay(0, "deploy", "--adopt")
	})
}

func TestRunsThatChangeNothingUseUpNoSnapshots(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(1)
		p.setTop("snapshots: {keep: 3}")
		p.declare(configMaps(0, 1, "b"))
		p.belay(0, "deploy")
		p.belay(0, "refresh")
		before := p.belay(0, "snapshots").Snapshots

		for _, verb := range []string{"refresh", "deploy", "refresh", "refresh"} {
			p.belay(0, verb)
		}
		require.Equal(t, before, p.belay(0, "snapshots").Snapshots)
	})
}

func TestEachDamagedRecordHasAWayOut(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(2)
		uids := p.uids("configmaps")

		for _, record := range []string{"baseline", "identity.json", "intent.json", "runs.json"} {
			p.store(recordsDir+record, `{"form`)
			if record == "baseline" {
				p.fails(4, result.ReasonDamagedState, "drift")
			}
			if first := p.launch("deploy").wait(); first.code != 0 {
				p.follow(first)
				p.belay(0, "deploy")
			}

			require.NotContains(t, p.belay(0, "drift").warnings(), "damaged", record)
			p.belay(0, "status")
		}
		require.Equal(t, uids, p.uids("configmaps"))

		own := p.admin
		p.admin = newAdmin(t)
		p.fails(3, result.ReasonWrongCluster, "deploy")
		p.admin = own
		require.Equal(t, []string{"delete ConfigMap/cm-0", "delete ConfigMap/cm-1"}, p.belay(0, "destroy").changes())
	})
}

func TestPlanTellsALiveDeployFromADeadOne(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(1)
		p.declare(configMaps(0, 1, "b"))
		reached, release := p.holdAt(providerWrites("/cm-0"))
		defer release()
		deploy := p.launch("deploy")
		p.reach(reached)

		const alive, dead = "in progress|is running|under way", "did not finish|died"
		during := p.belay(2, "plan").warnings()
		require.Regexp(t, alive, during)
		require.NotRegexp(t, dead, during)

		p.kill(deploy)
		after := p.belay(2, "plan").warnings()
		require.Regexp(t, dead, after)
		require.NotRegexp(t, alive, after)
	})
}

func TestDeletesOfAKilledDeployAreExpected(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(10)
		p.declare(configMaps(0, 2, "a"))
		p.killAt(providerWrites("/cm-9"), "deploy", "--max-deletes", "8")
		require.Len(t, p.uids("configmaps"), 3)
		require.Equal(t, []string{"delete ConfigMap/cm-9"}, p.belay(0, "deploy").changes())
	})
}

func TestDamagedStateIsNeverANewStack(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(3)
		good, entries := p.stored(stateFile), p.entries()
		for _, damage := range []func(){
			func() { p.unstore(stateFile) },
			func() { p.store(stateFile, good[:len(good)/2]) },
			func() { p.store(stateFile, "") },
			func() { p.store(stateFile, `{"version":3,"checkpoint":{"stack":"dev"}}`) },
			func() { p.store(stateFile, strings.Replace(good, string(entries[1])+",", "", 1)) },
			func() { // What a dropped connection left on the bucket backends of old.
				p.unstore("belay/")
				p.unstore(stateFile)
				p.store(stateFile+".bak", good)
			},
		} {
			damage()
			p.fails(4, result.ReasonDamagedState, "export", "belay rollback dev --to")
			p.follow(p.fails(4, result.ReasonDamagedState, "deploy", "not a new stack"))
			require.Equal(t, entries, p.entries())
		}
		require.Empty(t, p.belay(0, "deploy").Changes)
	})
}

func TestAStateOfALaterFormatIsLeftAsItIs(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.deployConfigMaps(2)
		later := regexp.MustCompile(`^\{\s*"version": *3`).ReplaceAllString(p.stored(stateFile), `{"version":5`)
		p.store(stateFile, later)

		p.declare(configMaps(0, 2, "b"))
		for _, command := range []string{"preflight", "plan", "deploy", "refresh", "destroy", "rollback"} {
			p.fails(4, result.ReasonNewerState, command, "version 5")
		}
		require.Equal(t, later, p.stored(stateFile))
	})
}

func TestRollbackDoesNotLoseTrackOfObjectsUnasked(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(2)
		p.write("k8s/more.yaml", configMap("new", "a"))
		p.belay(0, "deploy")
		uids := p.uids("configmaps")
		p.fails(7, result.ReasonInput, "rollback --to 99", "no snapshot")
		p.follow(p.fails(4, result.ReasonWouldShrink, "rollback", "ConfigMap/shop/new", "never workloads"))
		require.Len(t, p.entries(), 4)
		require.Equal(t, []string{"adopt ConfigMap/new"}, p.belay(0, "deploy").changes())
		require.Equal(t, uids, p.uids("configmaps"))
	})
}

func TestDriftDuringADeploySaysSo(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(3)
		p.edit("k8s/all.yaml", `"a"`, `"b"`)
		reached, release := p.holdAt(providerWrites("/cm-2"))
		deploy := p.launch("deploy")
		p.reach(reached)
		require.Empty(t, p.fails(6, result.ReasonLease, "drift", "overlapped a deploy").Changes)
		require.Equal(t, "deploy", p.belay(0, "status").Lease.Command)
		release()
		deploy.expect(0)
		p.belay(0, "drift")
	})
}
