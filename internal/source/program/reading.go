package program

import (
	"context"
	"fmt"
	"reflect"
	"slices"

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

// cloudWork is the part of the work that concerns other providers than Kubernetes.
type cloudWork struct{ *work }

// quietWork is for a run of the program that the user has not asked for. The plan's own passes on what it has to say.
func (c Clouds) quietWork(ctx context.Context, stack stored.Stack) (_ cloudWork, user runlog.Log, _ error) {
	source, err := c.Source(ctx)
	if err != nil {
		return cloudWork{}, nil, err
	}
	user = source.Log
	source.Log = runlog.Silent{}
	w, err := newWork(ctx, source, target.Inputs{Stack: stack})
	return cloudWork{w}, user, err
}

// AreUnmoved reports whether a refresh would find nothing new. In doubt it is false.
func (c Clouds) AreUnmoved(ctx context.Context, stack stored.Stack) bool {
	w, _, err := c.quietWork(ctx, stack)
	if err != nil {
		return false
	}
	readings, err := w.read(ctx, w.hasProgram())
	return err == nil && readings.Unmoved()
}

// Read looks a second time if the first has failed or has missed a resource. Beside a refresh a program may fail, since its new
// resources get no outputs. And it may lead a resource to another provider, where it is not yet. The second look has the state's
// providers with the settings that a deploy's refresh would give them.
func (c Clouds) Read(ctx context.Context, stack stored.Stack) (cloud.Readings, error) {
	w, user, err := c.quietWork(ctx, stack)
	if err != nil {
		return nil, err
	}
	first, firstErr := w.read(ctx, w.hasProgram())
	isComplete := firstErr == nil && !first.MissesAny()
	canLookAgain := w.hasProgram() && ctx.Err() == nil
	if isComplete || !canLookAgain {
		return first, firstErr
	}

	var programErr error
	w.settings, programErr = w.previewSettings(ctx)
	second, err := w.read(ctx, false)
	switch {
	case err != nil && firstErr == nil:
		return first, nil
	case err == nil && programErr != nil:
		user.Warn("other clouds were read with the settings in the state, since the program did not tell its own: %v", programErr)
	}
	return second, err
}

func (s *Source) hasProgram() bool { return s.Project || s.Program != nil }

func (w cloudWork) read(ctx context.Context, withProgram bool) (cloud.Readings, error) {
	outcome, err := w.runRead(ctx, withProgram)
	if err != nil {
		return nil, adapter.Unread(err)
	}

	readings := cloud.Readings{}
	for _, step := range outcome.Read {
		reading := readingOf(step)
		reading.OfBackend = w.Engine.Runner.WhyNotServed() != ""
		readings[checkpoint.KeyOf(step.Old.URN, step.Old.ID)] = reading
	}

	for _, e := range cloud.Entries(w.Stack.State) {
		_, wasRead := readings[e.Key()]
		isReadable := !e.PendingReplacement && e.ViewOf == ""
		if !wasRead && isReadable {
			return nil, adapter.Unread(fmt.Errorf("the engine has said nothing of %s", e.Ref))
		}
	}
	return readings, nil
}

func (w cloudWork) runRead(ctx context.Context, withProgram bool) (engine.Outcome, error) {
	op, err := w.dryRun(ctx, w.start())
	if err != nil {
		return engine.Outcome{}, err
	}
	if !withProgram {
		return w.Engine.Runner.Read(ctx, op)
	}

	op.RunsProgram = true
	_, outcome, err := w.run(op, func(op engine.Operation) (engine.Outcome, error) { return w.Engine.Runner.Read(ctx, op) })
	return outcome, err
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
	isSameResource := hasSameOutputs && step.Old.ID == step.New.ID
	reading.Moved = reading.Differs || !isSameResource
	return reading
}
