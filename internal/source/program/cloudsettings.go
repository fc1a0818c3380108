package program

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
)

// WithSettings previews the program for them.
func (c Clouds) WithSettings(ctx context.Context, stack stored.Stack) (*checkpoint.State, error) {
	w, _, err := c.quietWork(ctx, stack)
	if err != nil || !w.hasProgram() {
		return stack.State, err
	}
	settings, err := w.previewSettings(ctx)
	return settings.in(stack.State), err
}

func (w cloudWork) previewSettings(ctx context.Context) (cloudSettings, error) {
	shown, err := w.previewProviders(ctx)
	return w.settingsOf(ctx, shown), err
}

// previewProviders returns what the program has shown before any error.
func (w cloudWork) previewProviders(ctx context.Context) (*pinner, error) {
	op, err := w.dryRun(ctx, w.start())
	if err != nil {
		return newPinner(w.work), err
	}
	shown, outcome, err := w.run(op, func(op engine.Operation) (engine.Outcome, error) {
		op.Listener = nil
		op.Scope = engine.Scope{}
		return w.Engine.Runner.Preview(ctx, op, false)
	})
	shown.outcome = outcome
	return shown, err
}

// takeSettings is for a plan, whose preview has read the clouds with the settings in the state, and has ended with err. It
// reports whether the program has others, with which that is to be done again.
func (w cloudWork) takeSettings(ctx context.Context, err error) bool {
	needsSettings := w.settings == nil && cloud.Any(w.Stack.State)
	if !needsSettings || ctx.Err() != nil {
		return false
	}

	w.settings = w.settingsOf(ctx, w.previewed)
	if err != nil {
		settings, _ := w.previewSettings(ctx) // The first error is the one to report.
		maps.Copy(w.settings, settings)
	}
	if len(w.settings) == 0 {
		return false
	}
	w.previewed = newPinner(w.work) // What that has shown is nothing to compare the next with.
	return true
}

// cloudSettings holds what a program changes of the settings of providers for other clouds, by their URNs in the state. A value
// is as the state would have it, or nil for a setting that goes.
type cloudSettings map[string]map[string]any

func (s cloudSettings) in(state *checkpoint.State) *checkpoint.State {
	if len(s) == 0 {
		return state
	}
	return state.Map(func(e checkpoint.Entry) checkpoint.Entry {
		if changes := s[e.URN]; changes != nil && !e.Delete {
			return e.WithSettings(changes)
		}
		return e
	})
}

func (w cloudWork) settingsOf(ctx context.Context, previewed *pinner) cloudSettings {
	return w.settingsAmong(ctx, checkpoint.Select(w.Stack.State, checkpoint.Entry.IsCloudProvider), previewed)
}

// settingsAmong leaves out a provider with a setting that is not known yet, or is encrypted with another key than the state's.
func (w cloudWork) settingsAmong(ctx context.Context, providers []checkpoint.Entry, previewed *pinner) cloudSettings {
	settings := cloudSettings{}
	for _, provider := range providers {
		inState, _, err := provider.Inputs(ctx, w.key)
		if err != nil {
			continue
		}

		changes, isPlanned := changesOf(provider, inState.Object, previewed.outcome.Settings)
		if !isPlanned {
			changes = w.configured(ctx, provider, inState.Object, previewed.secretConfig)
		}
		revealed, err := checkpoint.Revealed(ctx, w.key, changes)
		areKnown := err == nil && !strings.Contains(fmt.Sprint(revealed), plugin.UnknownStringValue)
		if len(changes) > 0 && areKnown {
			settings[provider.URN] = changes
		}
	}
	return settings
}

// changesOf returns false for a provider that the program no longer has, or replaces.
func changesOf(provider checkpoint.Entry, inState map[string]any, planned map[string]apitype.PlanDiffV1) (map[string]any, bool) {
	diff, isPlanned := planned[provider.URN]
	if !isPlanned {
		diff, isPlanned = ofNextVersion(provider, inState, planned)
	}

	changes := map[string]any{}
	for _, name := range diff.Deletes {
		changes[name] = nil
	}
	maps.Copy(changes, diff.Adds)
	maps.Copy(changes, diff.Updates)
	return changes, isPlanned
}

// ofNextVersion is for a default provider, whose name has its plugin's version in it. That of another version has all of its
// settings as new ones.
func ofNextVersion(
	provider checkpoint.Entry, inState map[string]any, planned map[string]apitype.PlanDiffV1,
) (apitype.PlanDiffV1, bool) {
	name := checkpoint.NameOf(provider.URN)
	for _, urn := range slices.Sorted(maps.Keys(planned)) {
		next := checkpoint.NameOf(urn)
		isOfSamePackage := strings.TrimSuffix(urn, next) == strings.TrimSuffix(provider.URN, name)
		areDefaults := checkpoint.IsDefaultProvider(name) && checkpoint.IsDefaultProvider(next)
		isNewDefault := areDefaults && planned[urn].Adds["version"] != nil
		if isOfSamePackage && isNewDefault {
			return apitype.PlanDiffV1{Adds: planned[urn].Adds, Deletes: slices.Collect(maps.Keys(inState))}, true
		}
	}
	return apitype.PlanDiffV1{}, false
}

// configured is for a default provider whose last resources leave the program, so that the engine makes it no more. The stack's
// configuration still has its settings. Only the secret ones are taken: the others may say where its resources are.
func (w cloudWork) configured(
	ctx context.Context, provider checkpoint.Entry, inState map[string]any, secrets map[string]string,
) map[string]any {
	if w.key.Encrypter == nil || !checkpoint.IsDefaultProvider(checkpoint.NameOf(provider.URN)) {
		return nil
	}

	changes := map[string]any{}
	for key, value := range secrets {
		name, isItsOwn := strings.CutPrefix(key, strings.TrimPrefix(provider.Type, checkpoint.ProviderTypes)+":")
		if !isItsOwn || inState[name] == value {
			continue
		}
		if sealed, err := checkpoint.Encrypt(ctx, w.key, value); err == nil {
			changes[name] = sealed
		}
	}
	return changes
}

// learnCloudSecrets is for those that only the state still has, such as an old token, which a provider's error may quote.
func (w cloudWork) learnCloudSecrets(ctx context.Context) {
	for _, e := range checkpoint.Select(w.Stack.State, checkpoint.Entry.HasSecrets) {
		if !e.IsCloudProvider() && !e.IsInCloud() {
			continue
		}
		inputs, _, _ := e.Inputs(ctx, w.Stack.Key) // The engine is the one to say that they do not open.
		for _, name := range checkpoint.SecretsAmong(e.StoredInputs()) {
			w.Redactor.Add(redact.Candidates(map[string]any{name: inputs.Object[name]}, e.IsCloudProvider())...)
		}
	}
}
