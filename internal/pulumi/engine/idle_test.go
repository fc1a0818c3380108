package engine

import (
	"encoding/json"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/belay/belay/internal/model/checkpoint"
)

// previewed is one resource that a preview has found as the state has it.
type previewed struct {
	stored   apitype.ResourceV3
	goal     apitype.GoalV1
	step     apitype.StepEventMetadata
	options  *pulumirpc.TransformResourceOptions
	plan     apitype.DeploymentPlanV1
	declared declared
}

func TestAnUpdateIsIdleOnlyIfItWouldRecordNothing(t *testing.T) {
	const urn, other = "urn:pulumi:s::p::cloud:index:Thing::a", "urn:pulumi:s::p::cloud:index:Thing::b"
	isIdleAfter := func(edit func(*previewed)) bool {
		p := &previewed{
			stored:  apitype.ResourceV3{URN: urn, Type: "cloud:index:Thing", Custom: true, IgnoreChanges: []string{"x", "y"}},
			goal:    apitype.GoalV1{IgnoreChanges: []string{"y", "x"}},
			options: &pulumirpc.TransformResourceOptions{Hooks: &pulumirpc.RegisterResourceRequest_ResourceHooksBinding{}},
			step: apitype.StepEventMetadata{URN: urn, Op: apitype.OpSame,
				Old: &apitype.StepEventStateMetadata{}, New: &apitype.StepEventStateMetadata{}},
		}
		p.plan.ResourcePlans = map[resource.URN]apitype.ResourcePlanV1{urn: {Goal: &p.goal, Steps: []apitype.OpType{apitype.OpSame}}}
		edit(p)
		p.declared.options = map[string]*pulumirpc.TransformResourceOptions{urn: p.options}

		encoded, err := json.Marshal([]apitype.ResourceV3{p.stored})
		require.NoError(t, err)
		var base checkpoint.State
		require.NoError(t, json.Unmarshal(encoded, &base.Entries))
		return isIdle(&base, p.plan, []apitype.StepEventMetadata{p.step}, &p.declared)
	}
	require.True(t, isIdleAfter(func(*previewed) {}))

	later := protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1)
	for name, edit := range map[string]func(*previewed){
		"an update":            func(p *previewed) { p.step.Op = apitype.OpUpdate },
		"a new resource":       func(p *previewed) { p.plan.ResourcePlans[other] = apitype.ResourcePlanV1{} },
		"an entry left out":    func(p *previewed) { delete(p.plan.ResourcePlans, urn) },
		"an input made secret": func(p *previewed) { p.goal.InputDiff.Updates = map[string]any{"x": "sealed"} },
		"an output":            func(p *previewed) { p.goal.OutputDiff.Deletes = []string{"x"} },
		"a dependency":         func(p *previewed) { p.goal.Dependencies = []resource.URN{other} },
		"protect":              func(p *previewed) { p.goal.Protect = true },
		"a timeout":            func(p *previewed) { p.goal.CustomTimeouts.Delete = 5 },
		"retainOnDelete":       func(p *previewed) { p.step.New.RetainOnDelete = true },
		"deletedWith":          func(p *previewed) { p.options.DeletedWith = other },
		"a new hook":           func(p *previewed) { p.options.Hooks.BeforeDelete = []string{"bye"} },
		"a hook taken out":     func(p *previewed) { p.stored.ResourceHooks = map[resource.HookType][]string{"BeforeDelete": {"bye"}} },
		"a later option":       func(p *previewed) { p.options.ProtoReflect().SetUnknown(later) },
		"options not seen":     func(p *previewed) { p.options = nil },
		"a stack's transform":  func(p *previewed) { p.declared.hasTransforms.Store(true) },
	} {
		require.False(t, isIdleAfter(edit), name)
	}
}
