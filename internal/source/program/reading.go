package program

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	pulumi "github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/cloud"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/adapter"
	"github.com/belay/belay/internal/pulumi/engine"
)

// Clouds reads the resources of a stack's other providers than Kubernetes.
type Clouds struct {
	// Source returns the stack's, which need have no program. It is asked only if the stack has such resources.
	Source func(context.Context) (*Source, error)
}

// quietWork is for a run of the program that the user has not asked for. The plan's own passes on what it has to say.
func (c Clouds) quietWork(ctx context.Context, stack stored.Stack) (_ *work, user runlog.Log, _ error) {
	source, err := c.Source(ctx)
	if err != nil {
		return nil, nil, err
	}
	user = source.Log
	source.Log = runlog.Silent{}
	w, err := newWork(ctx, source, target.Inputs{Stack: stack})
	return w, user, err
}

// AreUnmoved reports whether a refresh would find nothing new. In doubt it is false.
func (c Clouds) AreUnmoved(ctx context.Context, stack stored.Stack) bool {
	w, _, err := c.quietWork(ctx, stack)
	if err != nil {
		return false
	}
	outcome, err := w.read(ctx, w.hasProgram())
	if err != nil {
		return false
	}
	readings, err := readingsOf(outcome.Read, stack.State)
	return err == nil && readings.Unmoved()
}

// Read does without the program if that itself fails, which says nothing of the clouds. It may fail only beside a refresh, which
// gives its new resources no outputs. A preview then tells its settings.
func (c Clouds) Read(ctx context.Context, stack stored.Stack) (cloud.Readings, error) {
	w, user, err := c.quietWork(ctx, stack)
	if err != nil {
		return nil, err
	}

	outcome, err := w.read(ctx, w.hasProgram())
	programHasFailed := err != nil && w.hasProgram() && !adapter.HasFailedInCloud(outcome, stack.State)
	if programHasFailed && ctx.Err() == nil {
		if w.settings, err = w.previewSettings(ctx); err != nil {
			user.Warn("other clouds are read with the settings in the state, since the program did not tell its own: %v", err)
		}
		outcome, err = w.read(ctx, false)
	}
	if err != nil {
		return nil, adapter.Unread(err)
	}
	return readingsOf(outcome.Read, stack.State)
}

func (s *Source) hasProgram() bool { return s.Project || s.Program != nil }

func (w *work) read(ctx context.Context, withProgram bool) (engine.Outcome, error) {
	op, err := w.dryRun(ctx, w.start())
	if err != nil {
		return engine.Outcome{}, err
	}
	if !withProgram {
		return w.Engine.Runner.Read(ctx, op)
	}

	op.RunsProgram = true
	_, outcome, err := w.run(ctx, op, func(op engine.Operation) (engine.Outcome, error) { return w.Engine.Runner.Read(ctx, op) })
	return outcome, err
}

// readingsOf refuses to take silence for an answer.
func readingsOf(steps []apitype.StepEventMetadata, state *checkpoint.State) (cloud.Readings, error) {
	readings := cloud.Readings{}
	for _, step := range steps {
		readings[checkpoint.KeyOf(step.Old.URN, step.Old.ID)] = readingOf(step)
	}

	for _, e := range cloud.Entries(state) {
		_, wasRead := readings[e.Key()]
		if !wasRead && !e.PendingReplacement && e.ViewOf == "" {
			return nil, adapter.Unread(fmt.Errorf("the engine has said nothing of %s", e.Ref))
		}
	}
	return readings, nil
}

func readingOf(step apitype.StepEventMetadata) cloud.Reading {
	if step.Op == apitype.OpDelete || step.New == nil {
		return cloud.Reading{Gone: true, Moved: true}
	}

	reading := cloud.Reading{Differs: step.Op == apitype.OpUpdate, Fields: slices.Clone(step.Diffs)}
	for path := range step.DetailedDiff {
		if parsed, err := pulumi.ParsePropertyPath(path); err == nil && len(parsed) > 0 {
			reading.Fields = append(reading.Fields, fmt.Sprint(parsed[0]))
		}
	}
	reading.Inputs, _ = blind(step.New.Inputs, redact.Mask, object.UnknownName).(map[string]any)
	reading.Outputs, _ = blind(step.New.Outputs, redact.Mask, object.UnknownName).(map[string]any)

	hasSameOutputs := reflect.DeepEqual(blind(step.Old.Outputs, redact.Mask, object.UnknownName), reading.Outputs)
	reading.Moved = reading.Differs || !hasSameOutputs || step.Old.ID != step.New.ID
	return reading
}

// WithSettings previews the program for them.
func (c Clouds) WithSettings(ctx context.Context, stack stored.Stack) (*checkpoint.State, error) {
	w, _, err := c.quietWork(ctx, stack)
	if err != nil || !w.hasProgram() {
		return stack.State, err
	}
	settings, err := w.previewSettings(ctx)
	return settings.in(stack.State), err
}

func (w *work) previewSettings(ctx context.Context) (cloudSettings, error) {
	op, err := w.dryRun(ctx, w.start())
	if err != nil {
		return nil, err
	}
	_, outcome, err := w.run(ctx, op, func(op engine.Operation) (engine.Outcome, error) {
		op.Listener = nil
		op.Scope = engine.Scope{}
		return w.Engine.Runner.Preview(ctx, op, false)
	})
	return w.settingsOf(ctx, outcome), err
}

// takeSettings is for a plan, whose preview has read the clouds with the settings in the state, and has ended with err. It reports
// whether the program has others, with which that is to be done again.
func (w *work) takeSettings(ctx context.Context, err error) bool {
	if w.settings != nil || !cloud.Any(w.Stack.State) || ctx.Err() != nil {
		return false
	}

	w.settings = w.settingsOf(ctx, w.previewed.outcome)
	if err != nil {
		settings, _ := w.previewSettings(ctx) // The first error is the one to report.
		maps.Copy(w.settings, settings)
	}
	if len(w.settings) == 0 {
		return false
	}
	w.previewed = newPinner(w) // What that has shown is nothing to compare the next with.
	return true
}

// cloudSettings holds what a program changes of the settings of providers for other clouds, by their URNs in the state. A value is
// as the state would have it, or nil for a setting that goes.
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

// settingsOf leaves out a provider with a setting that is not known yet, or that is encrypted with another key than the state's.
func (w *work) settingsOf(ctx context.Context, previewed engine.Outcome) cloudSettings {
	settings := cloudSettings{}
	for _, provider := range checkpoint.Select(w.Stack.State, checkpoint.Entry.IsCloudProvider) {
		inState, _, err := provider.Inputs(ctx, w.key)
		if err != nil {
			continue
		}

		changes := changesOf(provider, inState.Object, previewed.Settings)
		revealed, err := checkpoint.Revealed(ctx, w.key, changes)
		if len(changes) > 0 && err == nil && !strings.Contains(fmt.Sprint(revealed), unknownValue) {
			settings[provider.URN] = changes
		}
	}
	return settings
}

func changesOf(provider checkpoint.Entry, inState map[string]any, planned map[string]apitype.PlanDiffV1) map[string]any {
	diff, isPlanned := planned[provider.URN]
	if !isPlanned {
		diff = ofNextVersion(provider, inState, planned)
	}

	changes := map[string]any{}
	for _, name := range diff.Deletes {
		changes[name] = nil
	}
	maps.Copy(changes, diff.Adds)
	maps.Copy(changes, diff.Updates)
	return changes
}

// ofNextVersion is for a default provider, whose name has its plugin's version in it. That of another version has all of its
// settings as new ones.
func ofNextVersion(provider checkpoint.Entry, inState map[string]any, planned map[string]apitype.PlanDiffV1) apitype.PlanDiffV1 {
	name := checkpoint.NameOf(provider.URN)
	for _, urn := range slices.Sorted(maps.Keys(planned)) {
		next := checkpoint.NameOf(urn)
		isOfSamePackage := strings.TrimSuffix(urn, next) == strings.TrimSuffix(provider.URN, name)
		areDefaults := checkpoint.IsDefaultProvider(name) && checkpoint.IsDefaultProvider(next)
		if isNew := planned[urn].Adds["version"] != nil; isOfSamePackage && areDefaults && isNew {
			return apitype.PlanDiffV1{Adds: planned[urn].Adds, Deletes: slices.Collect(maps.Keys(inState))}
		}
	}
	return apitype.PlanDiffV1{}
}
