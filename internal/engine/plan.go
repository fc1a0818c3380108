package engine

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
)

// loosen makes the engine's plan bind the steps and the inputs that they change, but not the values. A preview takes
// values such as a UID or a cluster IP from a dry run, and the real ones always differ.
func loosen(file string) error {
	var plan apitype.DeploymentPlanV1
	data, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(data, &plan)
	}
	if err != nil {
		return fmt.Errorf("cannot read the engine's plan: %w", err)
	}
	for _, resource := range plan.ResourcePlans {
		if goal := resource.Goal; goal != nil {
			in, out := goal.InputDiff, goal.OutputDiff
			for _, values := range []map[string]any{in.Adds, in.Updates, out.Adds, out.Updates} {
				for name := range values {
					values[name] = plugin.UnknownStringValue
				}
			}
		}
	}
	if data, err = json.Marshal(plan); err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o600)
}
