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

func readPlan(file string) (plan apitype.DeploymentPlanV1, err error) {
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &plan)
	}
	if err != nil {
		return plan, fmt.Errorf("cannot read the engine's plan: %w", err)
	}
	return plan, nil
}

// plannedOutputs reads the change of the stack's outputs from the engine's plan. Its events would not show that of a secret.
func plannedOutputs(plan apitype.DeploymentPlanV1) apitype.PlanDiffV1 {
	for _, planned := range plan.ResourcePlans {
		if planned.Goal != nil && planned.Goal.Type == resource.RootStackType {
			return planned.Goal.OutputDiff
		}
	}
	return apitype.PlanDiffV1{}
}

// loosen makes the engine's plan bind the steps and the inputs that they change, but not the values. A preview takes
// values such as a UID or a cluster IP from a dry run, and the real ones always differ.
func loosen(file string, outputs []string) error {
	plan, err := readPlan(file)
	if err != nil {
		return err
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

	data, err := json.Marshal(plan)
	if err != nil {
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
