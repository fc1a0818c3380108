package engine

import (
	"encoding/json"
	"fmt"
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
		if goal.Type == resource.RootStackType {
			goal.OutputDiff = withOutputs(goal.OutputDiff, outputs)
		}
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

// withOutputs lets each of the named outputs come, change or stay as it is.
func withOutputs(diff apitype.PlanDiffV1, names []string) apitype.PlanDiffV1 {
	if diff.Adds == nil {
		diff.Adds = map[string]any{}
	}
	for _, name := range names {
		diff.Adds[name] = nil
		delete(diff.Updates, name)
	}
	diff.Deletes = slices.DeleteFunc(diff.Deletes, func(name string) bool { return slices.Contains(names, name) })
	return diff
}
