package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
)

// loosen makes the engine's plan bind the steps and the inputs that they change, but not the values. A preview takes
// values such as a UID or a cluster IP from a dry run, and the real ones always differ.
func loosen(file string, outputs []string) error {
	var plan apitype.DeploymentPlanV1
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &plan)
	}
	if err != nil {
		return fmt.Errorf("cannot read the engine's plan: %w", err)
	}

	for _, planned := range plan.ResourcePlans {
		goal := planned.Goal
		if goal == nil {
			continue
		}
		names := slices.Collect(maps.Keys(planned.Outputs))
		if goal.Type == resource.RootStackType {
			names = append(names, outputs...)
		}
		goal.OutputDiff = withOutputs(goal.OutputDiff, names)

		inputs, outputs := goal.InputDiff, goal.OutputDiff
		for _, values := range []map[string]any{inputs.Adds, inputs.Updates, outputs.Adds, outputs.Updates} {
			for name := range values {
				values[name] = plugin.UnknownStringValue
			}
		}
	}

	if data, err = json.Marshal(plan); err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}

// withOutputs lets each of the named outputs come, change or stay as it is. One that the preview has left out may also go, which
// the engine allows of an update to what is not known.
func withOutputs(diff apitype.PlanDiffV1, names []string) apitype.PlanDiffV1 {
	loose := apitype.PlanDiffV1{Adds: map[string]any{}, Updates: map[string]any{}}
	for _, name := range slices.Concat(diff.Deletes, slices.Collect(maps.Keys(diff.Updates))) {
		loose.Updates[name] = nil
	}
	for _, name := range slices.Concat(names, slices.Collect(maps.Keys(diff.Adds))) {
		if _, had := loose.Updates[name]; !had {
			loose.Adds[name] = nil
		}
	}
	return loose
}
