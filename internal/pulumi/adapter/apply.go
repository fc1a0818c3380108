package adapter

import (
	"context"
	"maps"
	"reflect"
	"runtime/debug"
	"slices"

	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/inline"
	"github.com/belay/belay/internal/pulumi/relay"
)

// manyObjects is where a deploy's garbage reaches some hundred megabytes.
const manyObjects = 2000

// Apply starts the engine on a slice: a scratch state with entries only for what is to be deleted or replaced. An update needs
// none, since the provider's create is an upsert. So the engine's cost follows the size of the change.
//
// It applies whatever work gives to apply, and deletes once work has succeeded. It returns the slice as the engine has left it,
// or nil if that was killed.
func (e Engine) Apply(
	ctx context.Context, stack stored.Stack, run plan.EngineRun, gateway target.Gateway,
	work func(ctx context.Context, apply func(*plan.Apply) error) error,
) (*checkpoint.State, error) {
	objects := run.Objects()
	slice, replace, err := sliceOf(ctx, stack, run)
	if err != nil {
		return nil, err
	}

	program := inline.Objects(ctx, func(ctx context.Context, register func(inline.Resource) error) error {
		if len(objects) >= manyObjects {
			defer debug.FreeOSMemory() // The engine's peak comes when the program has ended, and it writes the state.
		}
		return work(ctx, func(apply *plan.Apply) error { return register(resourceOf(apply, stack.Mark())) })
	})
	outcome, err := e.Runner.Up(ctx, engine.Operation{
		Key:      stack.Key,
		Program:  program,
		Scope:    engine.Scope{Replace: replace},
		Routes:   []engine.Route{{Context: checkpoint.Pinned, Client: gateway.Client()}},
		Policy:   policyOf(objects, gateway),
		Progress: e.Log.Progress,
		Scratch:  slice,
		Slice:    true,
		// The journal stands in for them.
		SkipCheckpoints: true,
	})

	noteIfFailed := func(ref object.Ref, version string) {
		if outcome.Failed[stack.Name.URN(object.TypeToken(ref, version), ref.ID())] {
			_ = gateway.Fail(nil, ref)
		}
	}
	for _, apply := range objects {
		noteIfFailed(apply.Ref, apply.Version)
	}
	for _, deletion := range run.Deletes {
		noteIfFailed(deletion.Ref, deletion.Version)
	}
	return outcome.Scratch, err
}

// sliceOf returns the state that the engine starts from, and the URNs to replace.
func sliceOf(ctx context.Context, stack stored.Stack, run plan.EngineRun) (*checkpoint.State, []string, error) {
	var replaced []checkpoint.Entry
	var urns []string
	for _, apply := range run.Objects() {
		if apply.Action != plan.Replace {
			continue
		}
		handle, err := stack.Name.Handle(ctx, stack.Key, apply.Ref, apply.Version, "")
		if err != nil {
			return nil, nil, err
		}
		replaced = append(replaced, handle)
		urns = append(urns, handle.URN)
	}

	byWave := map[int][]checkpoint.Entry{}
	for _, deletion := range run.Deletes {
		handle, err := stack.Name.Handle(ctx, stack.Key, deletion.Ref, deletion.Version, "")
		if err != nil {
			return nil, nil, err
		}
		byWave[deletion.Wave] = append(byWave[deletion.Wave], handle)
	}
	var waves [][]checkpoint.Entry
	for _, wave := range slices.Sorted(maps.Keys(byWave)) {
		waves = append(waves, byWave[wave])
	}

	empty := checkpoint.New(stack.Name, stack.Key.Provider).Pin(stack.Name)
	return empty.With(replaced...).InWaves(stack.Name, waves), urns, nil
}

// policyOf has the relay send what the gateway says, whatever the provider makes of an object.
func policyOf(objects []*plan.Apply, gateway target.Gateway) relay.Policy {
	policy := relay.Policy{NoSchema: true, BeforeApply: gateway.BeforeApply, Secrecy: map[object.Ref]relay.Secrecy{}}
	for _, apply := range objects {
		policy.Secrecy[apply.Ref] = secrecyOf(apply.Change)
	}
	policy.Exact = func(ref object.Ref) (relay.Apply, bool) {
		body, force := gateway.Body(ref)
		return relay.Apply{Object: body, Force: force}, body != nil
	}
	return GuardDeletes(policy, gateway, func(object.Ref) *object.Object { return nil })
}

// resourceOf hands the provider only as much of an object as the state may have: the relay fills in the rest, which so stays
// out of the engine's files.
func resourceOf(apply *plan.Apply, mark object.Mark) inline.Resource {
	resource := inline.Resource{Hidden: apply.Secrets.Hidden}
	switch secrecyOf(apply.Change) {
	case relay.Bare:
		resource.Object = object.ForProvider(identityOf(apply.Change), mark)
	case relay.NoNotes:
		resource.Object = object.WithoutNotes(apply.Body(mark))
	default:
		resource.Object = apply.Body(mark)
	}
	makeDigestible(resource.Object)
	return resource
}

func makeDigestible(o *object.Object) { o.Object, _ = digestible(o.Object).(map[string]any) }

// digestible returns a value without what the provider cannot take. That crashes when it reads an object whose entry has a
// list of several types, or one that begins with a null. And it cannot write the characters that YAML forbids.
func digestible(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, field := range value {
			fields[string(text.EscapeForYAML([]byte(name)))] = digestible(field)
		}
		return fields
	case []any:
		elements := make([]any, len(value))
		for i, element := range value {
			if element != nil && reflect.TypeOf(element) != reflect.TypeOf(value[0]) {
				return []any{}
			}
			elements[i] = digestible(element)
		}
		return elements
	case string:
		return string(text.EscapeForYAML([]byte(value)))
	default:
		return value
	}
}

func secrecyOf(c *plan.Change) relay.Secrecy {
	switch {
	case c.InRelease():
		return relay.Bare
	case c.Secrets.Withheld, len(c.Secrets.Hidden) > 0, len(c.Secrets.Held) > 0:
		return relay.NoNotes
	default:
		return relay.Whole
	}
}

// identityOf has the kind that a definition brings too, since the provider takes none without.
func identityOf(c *plan.Change) *object.Object {
	stub := object.Stub(c.Ref, c.Version)
	if c.Ref.IsCRD() {
		defined := object.Defines(c.Desired)
		stub.Object["spec"] = map[string]any{"group": defined.Group, "names": map[string]any{"kind": defined.Kind}}
	}
	return stub
}
