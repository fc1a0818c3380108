package orchestrator_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

func TestAClaimTwoOwnersDownMustBeNamed(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("top", "a") + configMap("other", "a"))
		p.belay(0, "deploy")
		p.create(configMap("middle", "a") + claim)
		p.giveOwners("configmap/middle", "top")
		p.giveOwners("persistentvolumeclaim/data", "middle")
		uids := p.uids("configmaps,persistentvolumeclaims")

		p.declare(configMap("other", "a"))
		for _, verb := range []string{"plan", "deploy", "destroy"} {
			p.fails(4, result.ReasonProtected, verb, "PersistentVolumeClaim/shop/data")
		}
		require.Equal(t, uids, p.uids("configmaps,persistentvolumeclaims"))

		allowed := p.belay(0, "deploy", "--max-deletes", "9", "--allow-delete", "PersistentVolumeClaim/shop/data")
		require.Contains(t, allowed.changes(), "delete PersistentVolumeClaim/data")
		require.Empty(t, p.uids("persistentvolumeclaims"), "exit 0 means that what the plan deletes has gone")
	})
}

func TestADependentGoesOnlyWithItsLastOwner(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.deployConfigMaps(3)
		p.create(claim)
		p.giveOwners("persistentvolumeclaim/data", "cm-0", "cm-1")
		uid := p.liveUID("persistentvolumeclaim/data")

		p.declare(configMaps(2, 3, "a"))
		p.fails(4, result.ReasonProtected, "deploy --max-deletes 9", "PersistentVolumeClaim/shop/data")

		p.declare(configMaps(1, 3, "a"))
		require.Equal(t, []string{"delete ConfigMap/cm-0"}, p.belay(0, "deploy").changes())

		p.declare(configMaps(2, 3, "a"))
		p.fails(4, result.ReasonProtected, "deploy --max-deletes 9", "PersistentVolumeClaim/shop/data")
		require.Equal(t, uid, p.liveUID("persistentvolumeclaim/data"))
	})
}

func TestADeclaredDependentKeepsItsOwnerFromGoing(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("owner", "a") + secret("dependent", "hunter22"))
		p.belay(0, "deploy")
		p.giveOwners("secret/dependent", "owner")
		uids := p.uids("configmaps,secrets")

		p.declare(secret("dependent", "hunter22"))
		refusal := p.belay(4, "deploy", "--max-deletes", "9")
		require.Contains(t, refusal.Error.Message, "Secret/shop/dependent")
		require.Equal(t, uids, p.uids("configmaps,secrets"))

		p.belay(0, "destroy")
		require.Empty(t, p.uids("configmaps,secrets"))
	})
}

func TestANamespaceThatWouldBeCollectedTakesNothingDeclared(t *testing.T) {
	const tenant = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: shop}}\n"
	scenario(t, func(t *testing.T, p *project) {
		p.declare(tenant + configMap("settings", "a"))
		p.belay(0, "deploy")
		owner := fmt.Sprintf(`{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole","name":%q,"uid":%q}`,
			namespace, p.liveUID("clusterrole/"+namespace))
		p.patch("namespace/"+namespace, `{"metadata":{"ownerReferences":[`+owner+`]}}`)

		p.declare(configMap("settings", "a"))
		refusal := p.belay(4, "deploy", "--max-deletes", "9", "--allow-delete", "Namespace/"+namespace)
		require.Equal(t, result.ReasonStillDeclared, refusal.Error.Reason)
		require.Contains(t, refusal.Error.Message, "ConfigMap/shop/settings")
	})
}

func TestAnOwnerThatADeployAddsMustExistAndStay(t *testing.T) {
	forSources(t, []source{asManifests, asProgram}, func(t *testing.T, p *project) {
		ownedBy := func(uid string) string {
			return "---\n{apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata: {name: dependent, " +
				"ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + uid + "}]}}\n"
		}
		p.declare(configMap("owner", "a") + configMap("dependent", "a"))
		p.belay(0, "deploy")
		uids, owner := p.uids("configmaps"), p.liveUID("configmap/owner")

		for _, declared := range []string{ownedBy(owner), configMap("owner", "a") + ownedBy("from-another-cluster")} {
			p.declare(declared)
			require.Equal(t, result.ReasonStillDeclared, p.belay(4, "deploy", "--max-deletes", "9").Error.Reason)
		}

		p.declare(configMap("owner", "a") + ownedBy(owner))
		p.belay(0, "deploy")
		require.Equal(t, uids, p.uids("configmaps"))
	})
}

func TestAnAccountThatMayNotListClaimsIsWarned(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.cluster.Deny("list", "persistentvolumeclaims")
		p.declare(configMaps(0, 2, "a"))
		require.NotRegexp(t, "(?i)claim", p.belay(0, "deploy").warnings(), "nothing goes, so no check is missed")

		p.declare(configMaps(0, 1, "a"))
		require.Regexp(t, "(?i)claim", p.belay(0, "deploy").warnings())
		require.Len(t, p.uids("configmaps"), 1)
	})
}

func TestACustomResourceWhoseDependentsCannotBeListedMustBeNamed(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.create(crd("v1"))
		p.cluster.Deny("list", "persistentvolumeclaims")
		p.declare(configMaps(0, 2, "a") + widget("w"))
		p.belay(0, "deploy")

		p.declare(configMaps(0, 1, "a") + widget("w"))
		p.belay(0, "deploy")
		p.declare(configMaps(0, 1, "a"))
		p.follow(p.fails(4, result.ReasonProtected, "deploy", "Widget/shop/w", "persistentvolumeclaims"))
		require.Empty(t, p.liveUID("widget/w"))
	})
}

func TestTheCollectorTakesNothingThatAnotherStackDeclares(t *testing.T) {
	forSources(t, everySource(), func(t *testing.T, p *project) {
		p.declare(configMap("owner", "a") + configMap("other", "a"))
		p.belay(0, "deploy")
		neighbour := p.elsewhere("neighbour")
		neighbour.write("k8s/all.yaml", role)
		neighbour.belay(0, "deploy")
		p.giveOwners("role/reader", "owner")

		p.declare(configMap("other", "a"))
		p.fails(4, result.ReasonStillDeclared, "deploy", "Role/shop/reader", "neighbour/dev")
		require.NotEmpty(t, p.liveUID("configmap/owner"))
	})
}

func TestANamespacesNameDoesNotCoverAnotherStacksObjects(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare("{apiVersion: v1, kind: Namespace, metadata: {name: shop-inner}}")
		p.belay(0, "deploy")
		neighbour := p.elsewhere("neighbour")
		neighbour.write("k8s/all.yaml", configMap("theirs, namespace: shop-inner", "a"))
		neighbour.belay(0, "deploy")

		p.follow(p.fails(4, result.ReasonProtected, "destroy --allow-delete Namespace/shop-inner",
			"theirs, which the stack neighbour/dev"))
	})
}

// giveOwners makes an object the dependent of some ConfigMaps.
func (a admin) giveOwners(dependent string, owners ...string) {
	var references []string
	for _, owner := range owners {
		references = append(references,
			fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q}`, owner, a.liveUID("configmap/"+owner)))
	}
	a.patch(dependent, `{"metadata":{"ownerReferences":[`+strings.Join(references, ",")+`]}}`)
}
