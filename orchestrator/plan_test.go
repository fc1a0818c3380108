package orchestrator_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// exporting returns a program with one ConfigMap, and outputs.
func exporting(t *testing.T, name string, outputs pulumi.Map, options ...pulumi.ResourceOption) pulumi.RunFunc {
	return func(ctx *pulumi.Context) error {
		for key, value := range outputs {
			ctx.Export(key, value)
		}
		_, err := register(ctx, name, parse(t, configMap("a", "1"))[0], options...)
		return err
	}
}

func TestAPlanShowsWhatChangesOnlyInTheState(t *testing.T) {
	usual := pulumi.Map{"url": pulumi.String("old"), "key": pulumi.ToSecret("CANARY-old")}
	for name, c := range map[string]struct {
		program       pulumi.RunFunc
		field, output string
	}{
		"an output": {exporting(t, "a", pulumi.Map{"url": pulumi.String("new"), "key": usual["key"]}), "", "url"},
		"a secret":  {exporting(t, "a", pulumi.Map{"url": usual["url"], "key": pulumi.ToSecret("CANARY-new")}), "", "key"},
		"one less":  {exporting(t, "a", pulumi.Map{"url": usual["url"]}), "", "key"},
		"protect":   {exporting(t, "a", usual, pulumi.Protect(true)), "options.protect", ""},
		"retain":    {exporting(t, "a", usual, pulumi.RetainOnDelete(true)), "options.retainOnDelete", ""},
		"ignore":    {exporting(t, "a", usual, pulumi.IgnoreChanges([]string{"data"})), "options.ignoreChanges", ""},
		"a name":    {exporting(t, "b", usual), "options.urn", ""},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				p.use(asProgram)
				p.options.Program = exporting(t, "a", pulumi.Map{"url": pulumi.String("old"), "key": pulumi.ToSecret("CANARY-old")})
				p.belay(0, "deploy")
				p.belay(0, "plan", "--out", "saved")

				p.options.Program = c.program
				planned := p.belay(2, "plan")
				require.Equal(t, c.field, strings.Join(slices.Collect(maps.Keys(planned.fields("ConfigMap", "a"))), " "))
				outputs := ""
				for _, changed := range planned.OutputChanges {
					outputs += changed.Path
				}
				require.Equal(t, c.output, outputs)

				p.fails(4, result.ReasonStalePlan, "deploy --plan saved")
				deployed := p.belay(0, "deploy")
				require.NotEqual(t, "no changes", deployed.Summary)
				require.Equal(t, 2, deployed.Revision)
				p.belay(0, "plan")
			})
		})
	}
}

func TestAPlanNamesEachFieldBesideASecret(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		declare := func(image, password string) {
			p.options.Program = func(ctx *pulumi.Context) error {
				web := parse(t, withPod("", "env: [{name: PASSWORD, value: "+password+"}]"))[0]
				containerOf(web)["image"] = image
				pod := web.Object["spec"].(map[string]any)["template"].(map[string]any)["spec"].(map[string]any)
				pod["containers"] = pulumi.ToSecret(pod["containers"])
				var resource registered
				return ctx.RegisterResource("kubernetes:apps/v1:Deployment", "web", pulumi.ToMap(web.Object), &resource)
			}
		}
		p.use(asProgram)
		declare("shop:1", "CANARY-old")
		p.belay(0, "deploy")

		declare("shop:2", "CANARY-new")
		const container = "spec.template.spec.containers[name=main]"
		want := []string{container + ".env[name=[secret]].value", container + ".image"}
		require.Equal(t, want, slices.Sorted(maps.Keys(p.belay(2, "plan").fields("Deployment", "web"))))
		require.Equal(t, want, slices.Sorted(maps.Keys(p.belay(0, "deploy").fields("Deployment", "web"))))
	})
}

func TestASavedPlanIsBoundToAllButTheNamesThatAreDrawn(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		declare := func(tag string) {
			p.options.Program = func(ctx *pulumi.Context) error {
				web, err := register(ctx, "web", parse(t, configMap("null", tag))[0])
				if err != nil {
					return err
				}
				inputs := pulumi.Map{"apiVersion": pulumi.String("v1"), "kind": pulumi.String("ConfigMap"),
					"metadata": pulumi.Map{"name": pulumi.String("user")},
					"data":     pulumi.Map{"of": web.Metadata.MapIndex(pulumi.String("name"))}}
				return ctx.RegisterResource("kubernetes:core/v1:ConfigMap", "user", inputs, &registered{})
			}
		}
		p.use(asProgram)
		declare("web-1a2b3c4")
		p.belay(2, "plan", "--out", "saved")

		declare("web-9f8e7d6")
		p.fails(4, result.ReasonStalePlan, "deploy --plan saved")
		declare("web-1a2b3c4")
		p.belay(0, "deploy", "--plan", "saved")
	})
}

func TestNothingIsMadeUnderASavedPlanThatItDidNotShow(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asProgram)
		p.options.Program = func(ctx *pulumi.Context) error {
			if _, err := register(ctx, "shown", parse(t, configMap("shown", "1"))[0]); err != nil || ctx.DryRun() {
				return err
			}
			_, err := register(ctx, "unseen", parse(t, configMap("unseen", "1"))[0])
			return err
		}

		p.belay(2, "plan", "--out", "saved")
		require.Contains(t, p.doesNotPass("deploy", "--plan", "saved").Error.Message, "unseen, which the saved plan does not show")
		require.Empty(t, p.liveUID("configmap/unseen"))
		p.belay(0, "deploy")
		require.NotEmpty(t, p.liveUID("configmap/unseen"))
	})
}

func TestASavedPlanIsBoundToTheValueOfASecretOutput(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		declare := func(key string) { p.options.Program = exporting(t, "a", pulumi.Map{"key": pulumi.ToSecret(key)}) }
		p.use(asProgram)
		declare("CANARY-first")
		p.belay(0, "deploy")

		declare("CANARY-planned")
		p.belay(2, "plan", "--out", "saved")
		declare("CANARY-other")
		p.fails(4, result.ReasonStalePlan, "deploy --plan saved")
		declare("CANARY-planned")
		p.belay(0, "deploy", "--plan", "saved")
	})
}

func TestAProgramMayHaveNothingButOutputs(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.use(asProgram)
		p.options.Program = func(ctx *pulumi.Context) error {
			ctx.Export("key", pulumi.ToSecret("CANARY-only"))
			return nil
		}
		p.belay(2, "plan", "--out", "saved")
		require.Len(t, p.belay(0, "deploy", "--plan", "saved").Outputs, 1)
		p.belay(0, "plan")
	})
}

func TestASavedPlanReplacesAnObjectThatItTakesBack(t *testing.T) {
	forSources(t, everySource(), func(_ *testing.T, p *project) {
		p.declare(configMap("a", "1") + deployment("web", "shop:1"))
		p.belay(0, "deploy")
		p.belay(0, "forget")

		p.declare(configMap("a", "1") + strings.ReplaceAll(deployment("web", "shop:1"), "app: web", "app: www"))
		p.belay(2, "plan", "--adopt", "--out", "saved", "--max-deletes", "1")
		p.belay(0, "deploy", "--plan", "saved")
	})
}
