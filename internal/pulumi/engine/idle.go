package engine

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/pulumi/shim"
)

// An update that changes no resource may still have to record something: an option, a dependency, or that a value is now a
// secret. So it counts as idle only if each entry would be written as it is. In doubt it does not.

// declared holds the options that a program gives its resources. The engine's plan has only some of them.
type declared struct {
	mu      sync.Mutex
	options map[string]*pulumirpc.TransformResourceOptions
	// hasTransforms is set if the program has its own for the whole stack. Those come after belay's, and may set any option.
	hasTransforms atomic.Bool
}

func (d *declared) note(r *Registration) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.options[r.URN] = r.Options
}

// watch returns a stand-in for the engine's resource monitor, for the program to talk to.
func (d *declared) watch(monitor string) (*shim.Proxy, error) {
	note := func(_ context.Context, _ *pulumirpc.Callback, ask func() (*emptypb.Empty, error)) (*emptypb.Empty, error) {
		d.hasTransforms.Store(true)
		return ask()
	}
	hooks := shim.Hooks{pulumirpc.ResourceMonitor_RegisterStackTransform_FullMethodName: shim.Unary(note)}
	return shim.StartProxy(monitor, hooks, nil)
}

// isIdle reports whether the update that a preview has planned would leave a state as it is.
func isIdle(base *checkpoint.State, plan apitype.DeploymentPlanV1, steps []apitype.StepEventMetadata, program *declared) bool {
	if len(base.Pending) > 0 || program.hasTransforms.Load() {
		return false
	}

	read := map[string]bool{}
	for _, step := range steps {
		if !repeats(step) {
			return false
		}
		read[step.URN] = step.Op == apitype.OpRead
	}

	unmatched := maps.Clone(plan.ResourcePlans)
	for _, entry := range base.Entries {
		planned := unmatched[resource.URN(entry.URN)]
		delete(unmatched, resource.URN(entry.URN))
		isReadAgain := entry.External && read[entry.URN]
		if !isReadAgain && !staysAsItIs(entry, planned, program.options[entry.URN]) {
			return false
		}
	}
	return len(unmatched) == 0
}

// repeats reports whether a step takes a resource as the state has it.
func repeats(step apitype.StepEventMetadata) bool {
	switch {
	case step.Old == nil, step.New == nil:
		return false
	case step.Op == apitype.OpRead:
		return step.Old.ID == step.New.ID
	default:
		return step.Op == apitype.OpSame && step.Old.RetainOnDelete == step.New.RetainOnDelete
	}
}

// recorded is what an update writes of a resource besides its properties, as far as that can be compared.
type recorded struct {
	Parent, Provider, DeletedWith string
	Protect                       bool
	Timeouts                      resource.CustomTimeouts

	Dependencies, IgnoreChanges, SecretOutputs, ReplaceOnChanges []string
	// PropertyDependencies has each as the property and a URN.
	PropertyDependencies []string
}

func staysAsItIs(entry checkpoint.Entry, planned apitype.ResourcePlanV1, options *pulumirpc.TransformResourceOptions) bool {
	var old apitype.ResourceV3
	encoded, _ := entry.MarshalJSON() // That is its text.
	goal := planned.Goal
	switch {
	case goal == nil, !slices.Equal(planned.Steps, []apitype.OpType{apitype.OpSame}):
		return false
	case !isEmpty(goal.InputDiff), !isEmpty(goal.OutputDiff):
		return false
	case options == nil && takesTransforms(entry), json.Unmarshal(encoded, &old) != nil:
		return false
	case hasRareOptions(old), givesRareOptions(options):
		return false
	}

	return reflect.DeepEqual(
		recorded{
			Parent: string(old.Parent), Provider: old.Provider, DeletedWith: string(old.DeletedWith), Protect: old.Protect,
			Timeouts:             ptr.Deref(old.CustomTimeouts, resource.CustomTimeouts{}),
			Dependencies:         setOf(old.Dependencies),
			IgnoreChanges:        setOf(old.IgnoreChanges),
			SecretOutputs:        setOf(old.AdditionalSecretOutputs),
			ReplaceOnChanges:     setOf(old.ReplaceOnChanges),
			PropertyDependencies: pairsOf(old.PropertyDependencies),
		},
		recorded{
			Parent: string(goal.Parent), Provider: goal.Provider, DeletedWith: options.GetDeletedWith(), Protect: goal.Protect,
			Timeouts:             goal.CustomTimeouts,
			Dependencies:         setOf(goal.Dependencies),
			IgnoreChanges:        setOf(goal.IgnoreChanges),
			SecretOutputs:        setOf(goal.AdditionalSecretOutputs),
			ReplaceOnChanges:     setOf(options.GetReplaceOnChanges()),
			PropertyDependencies: pairsOf(goal.PropertyDependencies),
		})
}

func isEmpty(diff apitype.PlanDiffV1) bool {
	return len(diff.Adds)+len(diff.Updates)+len(diff.Deletes) == 0
}

// takesTransforms is false for what the engine or the SDK makes by itself, with no options of the program's.
func takesTransforms(entry checkpoint.Entry) bool {
	isDefaultProvider := entry.Custom && !entry.IsResource() && checkpoint.IsDefaultProvider(checkpoint.NameOf(entry.URN))
	return entry.Type != string(resource.RootStackType) && !isDefaultProvider
}

func hasRareOptions(old apitype.ResourceV3) bool {
	return len(old.ResourceHooks)+len(old.ReplaceWith)+len(old.HideDiff) > 0 || old.ReplacementTrigger != nil
}

// givesRareOptions is true also of those of a later CLI.
func givesRareOptions(options *pulumirpc.TransformResourceOptions) bool {
	switch {
	case options == nil:
		return false
	case proto.Size(options.GetHooks()) > 0, options.GetReplacementTrigger().AsInterface() != nil:
		return true
	default:
		return len(options.GetReplaceWith())+len(options.GetHideDiff())+len(options.ProtoReflect().GetUnknown()) > 0
	}
}

func setOf[T ~string](values []T) (set []string) {
	for _, value := range values {
		set = append(set, string(value))
	}
	slices.Sort(set)
	return slices.Compact(set)
}

func pairsOf(dependencies map[resource.PropertyKey][]resource.URN) []string {
	var pairs []string
	for property, urns := range dependencies {
		for _, urn := range urns {
			pairs = append(pairs, string(property)+" "+string(urn))
		}
	}
	return setOf(pairs)
}
