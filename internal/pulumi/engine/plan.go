package engine

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/providers"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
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

// plannedSettings leaves out a provider that is replaced, since its resources are where its old settings lead.
func plannedSettings(plan apitype.DeploymentPlanV1) map[string]apitype.PlanDiffV1 {
	settings := map[string]apitype.PlanDiffV1{}
	for urn, planned := range plan.ResourcePlans {
		isProvider := planned.Goal != nil && providers.IsProviderType(planned.Goal.Type)
		if isProvider && !slices.Contains(planned.Steps, apitype.OpReplace) {
			settings[string(urn)] = planned.Goal.InputDiff
		}
	}
	return settings
}
