package enginetest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/pulumi/engine"
)

const blank = "[secret]"

// Both are in the engine's own words, since those reach the user.
var (
	errDeleteProtected  = errors.New("cannot be deleted because it is protected")
	errReplaceProtected = errors.New("unable to replace it, as it is currently marked for protection")
)

// eventLog tells an operation's listeners of its steps, one at a time, and keeps the outcome.
type eventLog struct {
	op     engine.Operation
	stream func(apitype.EngineEvent)

	mu      sync.Mutex
	outcome engine.Outcome
	errors  []string
}

func newEventLog(op engine.Operation, stream func(apitype.EngineEvent)) *eventLog {
	if stream == nil {
		stream = func(apitype.EngineEvent) {}
	}
	return &eventLog{op: op, stream: stream, outcome: engine.Outcome{Done: map[string]bool{}, Failed: map[string]bool{},
		Settings: map[string]apitype.PlanDiffV1{}}}
}

func (l *eventLog) starting(s step) {
	metadata := l.metadataOf(s)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.stream(apitype.EngineEvent{ResourcePreEvent: &apitype.ResourcePreEvent{Metadata: metadata}})
	if !l.op.Slice {
		l.outcome.Steps = append(l.outcome.Steps, metadata)
	}
	if l.op.Starting != nil {
		l.op.Starting(metadata)
	}
}

func (l *eventLog) done(s step) {
	verb := map[apitype.OpType]string{apitype.OpCreate: "applied", apitype.OpUpdate: "applied",
		apitype.OpCreateReplacement: "replaced", apitype.OpDelete: "deleted"}[s.op]
	subject := s.subject()
	metadata := apitype.StepEventMetadata{Op: s.op, URN: string(subject.URN), Type: string(subject.Type)}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.stream(apitype.EngineEvent{ResOutputsEvent: &apitype.ResOutputsEvent{Metadata: metadata}})
	if l.op.Ended != nil {
		l.op.Ended(metadata, true)
	}
	if verb == "" || !subject.isResource() {
		return
	}
	l.outcome.Done[metadata.URN] = true
	if l.op.Progress != nil {
		l.op.Progress(verb + " " + describe(subject.URN))
	}
}

// read notes what a refresh has found of a cloud's resource. next is nil if that is gone.
func (l *eventLog) read(old, next *record) {
	if !old.isRule() {
		return
	}
	metadata := l.metadataOf(step{op: apitype.OpSame, old: old, next: next})
	if next == nil {
		metadata.Op = apitype.OpDelete
	} else if change := compareRules(next, old); change.any {
		metadata.Op = apitype.OpUpdate
		metadata.Diffs = change.fields
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcome.Read = append(l.outcome.Read, metadata)
}

// failed notes an error, which is about a resource unless the URN is empty.
func (l *eventLog) failed(urn resource.URN, err error) {
	message := err.Error()
	if urn != "" {
		message = describe(urn) + ": " + message
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.stream(apitype.EngineEvent{DiagnosticEvent: &apitype.DiagnosticEvent{URN: string(urn), Severity: "error", Message: message}})
	l.outcome.Failed[string(urn)] = true
	if l.op.Ended != nil {
		l.op.Ended(apitype.StepEventMetadata{URN: string(urn)}, false)
	}
	if !slices.Contains(l.errors, message) {
		l.errors = append(l.errors, message)
	}
}

func (l *eventLog) hasFailed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.errors) > 0
}

func describe(urn resource.URN) string { return string(urn.Type().Name()) + "/" + urn.Name() }

func (l *eventLog) metadataOf(s step) apitype.StepEventMetadata {
	subject := s.subject()
	return apitype.StepEventMetadata{Op: s.op, URN: string(subject.URN), Type: string(subject.Type), Provider: subject.Provider,
		Keys: s.keys, Old: l.sideOf(s.old), New: l.sideOf(s.next)}
}

// sideOf leaves out an object's outputs, which belay does not read from an event.
func (l *eventLog) sideOf(r *record) *apitype.StepEventStateMetadata {
	if r == nil {
		return nil
	}
	inputs := serialized(r.inputs, func(resource.PropertyValue) string { return blank })
	blankSecrets(inputs, l.op.Config.Secrets())
	var outputs map[string]any
	if r.isRule() {
		outputs = serialized(r.outputs, func(resource.PropertyValue) string { return blank })
	}
	return &apitype.StepEventStateMetadata{Type: string(r.Type), URN: string(r.URN), Custom: r.Custom, Delete: r.Delete,
		ID: string(r.ID), Parent: string(r.Parent), Provider: r.Provider, Protect: r.Protect, RetainOnDelete: r.RetainOnDelete,
		InitErrors: r.InitErrors, Inputs: inputs, Outputs: outputs}
}

// blankSecrets edits a value in place. The engine blanks each secret of the configuration wherever it occurs in a text.
func blankSecrets(value any, secrets []string) any {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			value[name] = blankSecrets(field, secrets)
		}
	case []any:
		for i, element := range value {
			value[i] = blankSecrets(element, secrets)
		}
	case string:
		for _, secret := range secrets {
			value = strings.ReplaceAll(value, secret, blank)
		}
		return value
	}
	return value
}

// failure words an operation's errors as engine.Engine does.
func failure(messages []string) error {
	isProtected := func(message string) bool {
		return strings.HasSuffix(message, errDeleteProtected.Error()) || strings.HasSuffix(message, errReplaceProtected.Error())
	}
	switch {
	case len(messages) == 0:
		return nil
	case slices.ContainsFunc(messages, isProtected):
		return fault.New(fault.Protected, "the program would delete or replace what is protected:%s", text.Bullets(messages)).
			WithHint("No flag allows this. Deploy it once without the option protect, and then make the change.")
	default:
		return fault.New(fault.Failed, "the engine failed:%s", text.Bullets(messages))
	}
}

// planOutputs notes how the stack's outputs change, as the engine's plan has it.
func (l *eventLog) planOutputs(ctx context.Context, old, next resource.PropertyMap) {
	planned := l.planned(ctx, old, next)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcome.Outputs = planned
}

// planSettings does the same for a provider's.
func (l *eventLog) planSettings(ctx context.Context, old, next *record) {
	planned := l.planned(ctx, old.inputs, next.inputs)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outcome.Settings[string(next.URN)] = planned
}

func (l *eventLog) planned(ctx context.Context, old, next resource.PropertyMap) apitype.PlanDiffV1 {
	changed := old.Diff(next)
	if changed == nil {
		return apitype.PlanDiffV1{}
	}

	values := serialized(next, func(secret resource.PropertyValue) string {
		text, _ := json.Marshal(revealed(secret).Mappable())
		ciphertext, _ := l.op.Key.EncryptValue(ctx, string(text)) // Without, it would not decrypt.
		return ciphertext
	})
	planned := apitype.PlanDiffV1{Updates: map[string]any{}}
	for _, name := range changed.ChangedKeys() {
		if _, stays := next[name]; stays {
			planned.Updates[string(name)] = values[string(name)]
		} else {
			planned.Deletes = append(planned.Deletes, string(name))
		}
	}
	return planned
}
