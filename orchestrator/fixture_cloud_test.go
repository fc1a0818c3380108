package orchestrator_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/belay/belay/internal/pulumi/engine/enginetest"
)

// cloudRule is a resource in the fake's other cloud.
type cloudRule struct{ name, size string }

// cloudRules holds them by their names in a program.
type cloudRules map[string]cloudRule

// registerCloud gives the provider the token that works at that moment, as a secret.
func (p *project) registerCloud(ctx *pulumi.Context, name, account string) (pulumi.ResourceOption, error) {
	var provider pulumi.ProviderResourceState
	settings := pulumi.Map{"account": pulumi.String(account), "token": pulumi.ToSecret(p.stored(enginetest.TokenKey))}
	err := ctx.RegisterResource(enginetest.CloudProviderType, name, settings, &provider)
	return pulumi.Provider(&provider), err
}

func registerRule(ctx *pulumi.Context, name string, r cloudRule, options ...pulumi.ResourceOption) (pulumi.Resource, error) {
	var resource pulumi.CustomResourceState
	inputs := pulumi.Map{"name": pulumi.String(r.name), "size": pulumi.String(r.size)}
	return &resource, ctx.RegisterResource(enginetest.RuleType, name, inputs, &resource, options...)
}

func (r cloudRules) register(ctx *pulumi.Context, options ...pulumi.ResourceOption) error {
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if _, err := registerRule(ctx, name, r[name], options...); err != nil {
			return err
		}
	}
	return nil
}

// inCloud returns the size of each resource in the main account, by its name.
func (p *project) inCloud() map[string]string {
	sizes := map[string]string{}
	for key, size := range p.backend.Contents(ruleKey("") + "/") {
		sizes[strings.TrimPrefix(key, ruleKey("")+"/")] = size
	}
	return sizes
}

const mainAccount = "main"

func ruleKey(name string) string { return enginetest.RuleKey(mainAccount, name) }
