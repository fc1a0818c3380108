package orchestrator_test

import (
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// declareInGroup has a program declare a ConfigMap for each name, the first by itself and the others in a component.
func (p *project) declareInGroup(value string, names ...string) {
	p.options.Program = func(ctx *pulumi.Context) error {
		group := &struct{ pulumi.ResourceState }{}
		err := ctx.RegisterComponentResource("shop:index:Group", "group", group)
		var options []pulumi.ResourceOption
		for _, name := range names {
			if err == nil {
				_, err = register(ctx, "the-"+name, parse(p.t, configMap(name, value))[0], options...)
			}
			options = []pulumi.ResourceOption{pulumi.Parent(group)}
		}
		return err
	}
}

func TestAScopeNamesResourcesAsUsersDo(t *testing.T) {
	for flags, want := range map[string][]string{
		"--target the-a":            {"update ConfigMap/a"},
		"--target configmap/b":      {"update ConfigMap/b"},
		"--target ConfigMap/shop/b": {"update ConfigMap/b"},
		"--target the-new":          {"create ConfigMap/new"},
		"--target group":            {"create ConfigMap/new", "update ConfigMap/b"},
		"--exclude group":           {"update ConfigMap/a"},
		"--exclude the-a":           {"create ConfigMap/new", "update ConfigMap/b"},
	} {
		t.Run(flags, func(t *testing.T) {
			scenario(t, func(t *testing.T, p *project) {
				p.use(asProgram)
				p.declareInGroup("1", "a", "b")
				p.belay(0, "deploy")

				p.declareInGroup("2", "a", "b", "new")
				p.belay(2, "plan", append(strings.Fields(flags), "--out", "saved")...)
				require.Equal(t, want, p.belay(0, "deploy", "--plan", "saved").changes())
				p.belay(0, "drift")
				require.Len(t, p.belay(2, "plan").Changes, 3-len(want))
			})
		})
	}
}

func TestAScopeThatCannotBeMeantIsRefused(t *testing.T) {
	scenario(t, func(t *testing.T, p *project) {
		p.declare(configMap("a", "1"))
		p.fails(7, result.ReasonInput, "deploy --target a", "--only")

		p.use(asProgram)
		p.declareInGroup("1", "a")
		p.fails(7, result.ReasonInput, "deploy --target the-ab", `did you mean "the-a"`)
		p.fails(7, result.ReasonInput, "deploy --replace ConfigMap/other/a", "--replace")
		p.fails(7, result.ReasonInput, "deploy --target the-a --exclude group", "not both")
		require.Empty(t, p.liveUID("configmap/a"))
	})
}
