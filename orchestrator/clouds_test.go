package orchestrator_test

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/cluster/clustertest"
	"github.com/belay/belay/internal/pulumi/engine/enginetest"
	"github.com/belay/belay/orchestrator/result"
)

// cloudProgram has a ConfigMap and some rules.
type cloudProgram struct {
	rules cloudRules
	// inUpdate, if set, takes the place of rules outside a preview.
	inUpdate cloudRules
	account  string
	options  []pulumi.ResourceOption
}

func (p *project) declareCloud(c cloudProgram) {
	objects := programOf(parse(p.t, configMap("a", "1")))
	p.options.Program = func(ctx *pulumi.Context) error {
		provider, err := p.registerCloud(ctx, "nimbus", cmp.Or(c.account, mainAccount))
		rules := c.rules
		if c.inUpdate != nil && !ctx.DryRun() {
			rules = c.inUpdate
		}
		return errors.Join(err, objects(ctx), rules.register(ctx, append(c.options, provider)...))
	}
}

func smallRules(names ...string) cloudRules {
	rules := cloudRules{}
	for _, name := range names {
		rules[name] = cloudRule{name, "small"}
	}
	return rules
}

// cloudScenario starts with the rules a to e deployed.
func cloudScenario(t *testing.T, test func(*testing.T, *project, cloudRules)) {
	scenario(t, func(t *testing.T, p *project) {
		rules := smallRules("a", "b", "c", "d", "e")
		p.use(asProgram)
		p.declareCloud(cloudProgram{rules: rules})
		p.belay(0, "deploy")
		test(t, p, rules)
	})
}

func TestACloudLosesNothingThatThePlanHasNotNamed(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		before := p.inCloud()
		p.declareCloud(cloudProgram{rules: rules, inUpdate: smallRules("a", "b", "c", "d")})
		p.fails(4, result.ReasonStalePlan, "deploy", "delete Rule/e")

		moved := smallRules("a", "b", "c", "d")
		moved["e"] = cloudRule{"elsewhere", "small"}
		p.declareCloud(cloudProgram{rules: rules, inUpdate: moved})
		p.fails(4, result.ReasonStalePlan, "deploy", "replace Rule/e")
		p.declareCloud(cloudProgram{rules: rules, inUpdate: moved, options: []pulumi.ResourceOption{pulumi.DeleteBeforeReplace(true)}})
		p.fails(4, result.ReasonStalePlan, "deploy", "replace Rule/e")
		require.Equal(t, before, p.inCloud())

		p.declareCloud(cloudProgram{rules: moved})
		require.Equal(t, []string{"replace Rule/e"}, p.belay(0, "deploy").changes())
		require.NotContains(t, p.inCloud(), "e")
	})
}

func TestOnlyASavedPlanRefusesWhatNoPreviewShowsInACloud(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		resized := smallRules("a", "b", "c", "d")
		resized["e"] = cloudRule{"e", "large"}
		for _, late := range []cloudRules{resized, smallRules("a", "b", "c", "d", "e", "late")} {
			p.declareCloud(cloudProgram{rules: rules, inUpdate: late})
			p.belay(0, "plan", "--out", "saved")
			p.fails(4, result.ReasonStalePlan, "deploy --plan saved")
		}
		require.Len(t, p.inCloud(), 5)

		p.belay(0, "deploy")
		require.Contains(t, p.inCloud(), "late")
	})
}

func TestAResourceThatIsMadeOverItselfStays(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, _ cloudRules) {
		p.set("guards: {maxDeletes: 9}")
		renamed := cloudRules{"first": {"a", "large"}, "second": {"b", "small"}, "c": {"c", "small"}, "d": {"d", "small"}}
		p.declareCloud(cloudProgram{rules: renamed})
		deploy := p.belay(0, "deploy")
		require.ElementsMatch(t, []string{"create Rule/first", "create Rule/second", "drop Rule/a", "drop Rule/b", "delete Rule/e"},
			deploy.changes())
		require.Contains(t, deploy.warnings(), "Rule/a was not deleted: it has the ID of first")
		require.Equal(t, map[string]string{"a": "large", "b": "small", "c": "small", "d": "small"}, p.inCloud())
		p.deploysAndSettles()

		renamed["c"] = cloudRule{"c", "large"}
		p.declareCloud(cloudProgram{rules: renamed, options: []pulumi.ResourceOption{pulumi.ReplaceOnChanges([]string{"size"})}})
		require.Equal(t, []string{"update Rule/c"}, p.belay(0, "deploy", "--replace", "c").changes())
		require.Equal(t, "large", p.inCloud()["c"])
		p.deploysAndSettles()

		p.belay(0, "destroy")
		require.Empty(t, p.inCloud())
	})
}

func TestAnUndoMakesAgainWhatWasRenamedAndThenDeleted(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		rules["renamed"] = rules["a"]
		delete(rules, "a")
		require.Contains(t, p.belay(0, "deploy").changes(), "drop Rule/a")
		delete(rules, "renamed")
		p.belay(0, "deploy")

		require.Equal(t, []string{"create Rule/a"}, p.belay(0, "undo", "--to", "1").changes())
		require.Contains(t, p.inCloud(), "a")
	})
}

func TestAnUndoMakesAgainWhatWasReplacedAndThenRenamed(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		rules["a"] = cloudRule{"next", "small"}
		p.belay(0, "deploy")
		rules["renamed"] = rules["a"]
		delete(rules, "a")
		p.belay(0, "deploy")

		p.belay(0, "undo", "--to", "1")
		require.Contains(t, p.inCloud(), "a")
		require.NotContains(t, p.inCloud(), "next")
	})
}

func TestOneOfTwoEntriesForAResourceGoesWithoutIt(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		rules["again"] = cloudRule{"a", "large"}
		p.belay(0, "deploy")
		delete(rules, "a")
		p.fails(4, result.ReasonStillDeclared, "deploy --skip-clouds", "has the ID of Rule/again")
		require.Equal(t, []string{"drop Rule/a"}, p.belay(0, "deploy").changes())
		require.Contains(t, p.inCloud(), "a")
	})
}

func TestTheDeleteThatAReplacementHasLeftIsReported(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		rules["a"] = cloudRule{"next", "small"}
		p.fault = func(r request, _ func()) answer {
			return map[bool]answer{true: clustertest.Dropped}[r.method == http.MethodDelete && r.path == ruleKey("a")]
		}
		p.belay(1, "deploy")
		p.fault = nil

		require.Equal(t, map[string]string{"Rule/a": "applied"}, p.belay(0, "deploy").results())
		require.NotContains(t, p.inCloud(), "a")
		require.Contains(t, p.inCloud(), "next")
	})
}

func TestAnEditInACloudIsDriftUntilADeploy(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, _ cloudRules) {
		p.store(ruleKey("a"), "by hand")
		p.unstore(ruleKey("b"))
		for _, verb := range []string{"plan", "refresh", "refresh"} {
			drift := p.belay(2, "drift")
			require.ElementsMatch(t, []string{"changed Rule/a", "missing Rule/b"}, drift.changes())
			require.JSONEq(t, `"by hand"`, string(drift.fields("Rule", "a")["size"].New))
			require.Empty(t, drift.sent(request.writes))
			p.launch(verb).wait()
		}
		p.belay(0, "deploy")
		require.Len(t, p.inCloud(), 5)
		p.deploysAndSettles()
	})
}

func TestACloudThatCannotBeReadIsNotTakenForUnchanged(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, _ cloudRules) {
		p.store(ruleKey("a"), "by hand")
		p.patch("configmap/a", "data: {key: edited}")
		p.fault = func(r request, _ func()) answer {
			if strings.HasPrefix(r.path, enginetest.CloudDir) {
				return clustertest.Dropped
			}
			return nil
		}
		p.fails(3, result.ReasonCloud, "drift", "drift dev --skip-clouds")
		p.fails(3, result.ReasonCloud, "deploy", "--skip-clouds")

		require.Contains(t, p.belay(0, "deploy", "--skip-clouds").warnings(), "did not read 5 resources")
		require.Contains(t, p.belay(0, "drift", "--skip-clouds").warnings(), "did not read 5 resources")
		p.fault = nil
		require.Equal(t, []string{"changed Rule/a"}, p.belay(2, "drift").changes())
	})
}

func TestARotatedTokenBlocksNoVerb(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		for n, verb := range []string{"plan", "drift", "refresh", "deploy", "destroy"} {
			p.store(enginetest.TokenKey, fmt.Sprint("CANARY-token-", n))
			p.belay(0, verb)
			if verb == "deploy" {
				p.unstore(ruleKey("a"))
				p.store(enginetest.TokenKey, "CANARY-for-a-refresh")
				p.belay(0, "deploy")
				require.Len(t, p.inCloud(), len(rules))
			}
		}
		require.Empty(t, p.inCloud())
	})
}

func TestAProgramThatFailsDoesNotKeepACloudFromBeingRead(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, _ cloudRules) {
		p.store(ruleKey("a"), "by hand")
		p.options.Program = func(*pulumi.Context) error { return errors.New("it does not build") }
		require.Contains(t, p.belay(2, "drift").warnings(), "settings in the state")
		p.belay(0, "refresh")
		p.belay(0, "destroy")
		require.Empty(t, p.inCloud())
	})
}

func TestAProviderThatFindsNothingIsInTheWrongAccount(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		state := p.stored(stateFile)
		p.set("guards: {maxShrink: 100%}")
		p.declareCloud(cloudProgram{rules: rules, account: "empty"})
		const why = "the nimbus provider nimbus finds none of its resources"
		p.fails(4, result.ReasonWouldShrink, "plan", why)
		p.fails(5, result.ReasonUnconfirmed, "deploy", why)
		p.fails(5, result.ReasonUnconfirmed, "refresh", why)
		p.fails(3, result.ReasonCloud, "drift", why, "--skip-clouds")
		p.fails(3, result.ReasonCloud, "destroy", why)
		require.Equal(t, state, p.stored(stateFile))
		require.Empty(t, p.backend.Contents(enginetest.RuleKey("empty", "")))

		p.belay(0, "deploy", "--max-shrink", "5")
		require.Len(t, p.backend.Contents(enginetest.RuleKey("empty", "")), 5)
	})
}

func TestAProviderIsBelievedWithinMaxShrink(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, _ cloudRules) {
		p.set("guards: {maxShrink: 1}")
		p.unstore(ruleKey("a"))
		require.Equal(t, []string{"create Rule/a"}, p.belay(2, "plan").changes())

		// The resources that a failed refresh has left prove nothing.
		p.fault = func(r request, _ func()) answer {
			return map[bool]answer{true: clustertest.Dropped}[strings.HasPrefix(r.path, ruleKey("")) && r.path != ruleKey("a")]
		}
		p.fails(5, result.ReasonUnconfirmed, "refresh")
		p.fault = nil

		p.unstore(ruleKey("b"))
		p.fails(4, result.ReasonWouldShrink, "plan", "maxShrink allows 1")
		p.fails(5, result.ReasonMaxShrink, "deploy", "maxShrink allows 1")
	})
}

func TestACloudsResourceIsProtectedByItsPackage(t *testing.T) {
	cloudScenario(t, func(t *testing.T, p *project, rules cloudRules) {
		p.set(`guards: {protect: [{kind: "nimbus:*", name: a}]}`)
		delete(rules, "a")
		p.fails(4, result.ReasonProtected, "deploy", "Rule/a")
		p.belay(0, "deploy", "--allow-delete", "nimbus:Rule/a")
		require.NotContains(t, p.inCloud(), "a")
	})
}

// The run makes, renames, replaces, resizes and deletes.
func TestADeathAtAnyStepLosesNoResource(t *testing.T) {
	t.Parallel()
	next := cloudRules{"new": {"new", "small"}, "renamed": {"a", "large"}, "b": {"b2", "small"}, "c": {"c", "large"}}
	isStep := func(r request) bool {
		isOfEngine := strings.Contains(r.path, "/steps/") || strings.HasPrefix(r.path, enginetest.CloudDir) || r.path == stateFile
		return isOfEngine && r.method != http.MethodGet
	}

	for nth, isReached := int32(1), true; isReached; nth++ {
		synctest.Test(t, func(t *testing.T) {
			p := newProject(t, newAdmin(t))
			p.stack("guards: {maxDeletes: 9}")
			p.declareCloud(cloudProgram{rules: smallRules("a", "b", "c", "d")})
			p.belay(0, "deploy")

			p.declareCloud(cloudProgram{rules: next})
			var steps atomic.Int32
			reached, release := p.holdAt(func(r request) bool { return isStep(r) && steps.Add(1) >= nth })
			run := p.launch("deploy")
			select {
			case <-reached:
				p.kill(run)
			case <-run.ended:
				isReached = false
			}
			release()
			p.fault = nil

			hasSteps := p.stored(recordsDir+"steps/00000000.json") != ""
			require.True(t, !hasSteps || len(p.backend.Contents(".pulumi/locks/")) > 0, "plain Pulumi is kept out at %d", nth)
			p.belay(0, "unlock")
			for name := range p.inCloud() {
				require.Contains(t, p.stored(stateFile), `"name":"`+name+`"`, "at %d", nth)
			}

			p.belay(0, "deploy")
			require.Equal(t, map[string]string{"new": "small", "a": "large", "b2": "small", "c": "large"}, p.inCloud(), "at %d", nth)
			require.Empty(t, p.belay(0, "drift").Warnings, "at %d", nth)
			require.NotContains(t, p.stored(stateFile), "pending_operations", "at %d", nth)
			time.Sleep(time.Hour)
		})
	}
}
