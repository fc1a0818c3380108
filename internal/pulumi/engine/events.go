package engine

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
)

// eventLog drains the engine's events. The engine blocks if they are not drained, and their channel may never close.
type eventLog struct {
	stream     chan events.EngineEvent
	quit, done chan struct{}
	errors     []string
	// sequels holds the errors that usually follow from another, and unread the first event that was needed and did not decode.
	sequels []string
	unread  error
	job     job
	Outcome

	// printed holds the last of what a project's program has written to stderr, where a compiler or an interpreter says why it
	// has failed. ofResource is set once an error has named a resource, which is then the cause.
	printed    []string
	ofResource bool
}

const maxPrinted = 30

func follow(j job) *eventLog {
	l := &eventLog{job: j, stream: make(chan events.EngineEvent), quit: make(chan struct{}), done: make(chan struct{})}
	l.Done = map[string]bool{}
	l.Failed = map[string]bool{}
	go func() {
		defer close(l.done)
		for {
			select {
			case event, open := <-l.stream:
				if !open {
					return
				}
				l.record(event)
			case <-l.quit:
				return
			}
		}
	}()
	return l
}

func (l *eventLog) stop() {
	close(l.quit)
	<-l.done
}

func (l *eventLog) record(event events.EngineEvent) {
	if event.Error != nil {
		l.recordUnread(event.Error)
		return
	}
	if l.job.Events != nil {
		l.job.Events(withoutAdvice(event.EngineEvent))
	}

	switch {
	case event.ResourcePreEvent != nil:
		if !l.job.Slice && !l.job.reads {
			l.Steps = append(l.Steps, event.ResourcePreEvent.Metadata)
		}
		if l.job.Starting != nil {
			l.job.Starting(event.ResourcePreEvent.Metadata)
		}
	case event.ResOutputsEvent != nil:
		l.recordStep(event.ResOutputsEvent.Metadata)
		l.recordAssigned(event.ResOutputsEvent.Metadata)
		l.recordRead(event.ResOutputsEvent.Metadata)
		l.tellEnd(event.ResOutputsEvent.Metadata, true)
	case event.ResOpFailedEvent != nil:
		l.Failed[event.ResOpFailedEvent.Metadata.URN] = true
		l.tellEnd(event.ResOpFailedEvent.Metadata, false)
	case event.DiagnosticEvent != nil:
		l.recordDiagnostic(event.DiagnosticEvent)
	case event.PolicyEvent != nil:
		l.recordViolation(event.PolicyEvent)
	case event.SummaryEvent != nil:
		l.changes = map[string]int{}
		for operation, count := range event.SummaryEvent.ResourceChanges {
			l.changes[string(operation)] = count
		}
	}
}

func (l *eventLog) tellEnd(step apitype.StepEventMetadata, succeeded bool) {
	if l.job.Ended != nil {
		l.job.Ended(step, succeeded)
	}
}

// recordUnread passes over an event of a later CLI's that says nothing of a step.
func (l *eventLog) recordUnread(err error) {
	if mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err); isMistyped {
		kind, _, _ := strings.Cut(mistyped.Field, ".")
		if !slices.Contains([]string{"resourcePreEvent", "resOutputsEvent", "resOpFailedEvent"}, kind) {
			l.job.Logger.Debug("engine", "event", err)
			return
		}
	}
	l.unread = cmp.Or(l.unread, err)
}

func (l *eventLog) recordStep(step apitype.StepEventMetadata) {
	verb := map[apitype.OpType]string{apitype.OpCreate: "applied", apitype.OpUpdate: "applied", apitype.OpImport: "imported",
		apitype.OpImportReplacement: "imported", apitype.OpCreateReplacement: "replaced", apitype.OpDelete: "deleted"}[step.Op]
	isBookkeeping := strings.HasPrefix(step.Type, "pulumi:") || strings.HasPrefix(step.Type, "belay:")
	if verb == "" || isBookkeeping {
		return
	}

	isRetained := step.Old != nil && step.Old.RetainOnDelete
	if step.Op == apitype.OpDelete && isRetained {
		verb = "dropped"
	}

	l.Done[step.URN] = true
	if l.job.Progress != nil {
		l.job.Progress(verb + " " + describe(step.URN))
	}
}

func (l *eventLog) recordAssigned(step apitype.StepEventMetadata) {
	creates := step.Op == apitype.OpCreate || step.Op == apitype.OpCreateReplacement
	previewsCreate := l.job.previews && creates
	if !previewsCreate || step.New == nil {
		return
	}
	for _, field := range []string{"uid", "creationTimestamp"} {
		if value, _, _ := unstructured.NestedString(step.New.Outputs, "metadata", field); value != "" {
			l.Assigned = append(l.Assigned, value)
		}
	}
}

func (l *eventLog) recordRead(step apitype.StepEventMetadata) {
	isOfResource := step.Old != nil && step.Old.Custom
	if !l.job.reads || !isOfResource {
		return
	}
	if !checkpoint.TypeOf(step.Type, step.Old.Inputs).IsKubernetes() {
		l.Read = append(l.Read, step)
	}
}

func (l *eventLog) recordDiagnostic(diagnostic *apitype.DiagnosticEvent) {
	said := tidy(diagnostic.Message)
	message := about(diagnostic.URN, said)

	switch {
	case diagnostic.Severity == "error":
		l.Failed[diagnostic.URN] = true
		l.ofResource = l.ofResource || message != said
		l.recordError(message)
	case said == "" || l.job.Listener == nil:
	case l.job.Replay != nil && strings.Contains(said, object.AnnotationAutoNamed): // It is belay that has given a drawn name.
	case diagnostic.Severity == "warning" && !diagnostic.Ephemeral:
		l.job.Listener.Warn("%s", message)
	case diagnostic.Severity == "warning" || diagnostic.Severity == "info":
		l.job.Listener.Progress(message)
	default:
		l.job.Logger.Debug("engine", "message", message) // Among these is whatever a plugin prints.
		isProgramsOutput := diagnostic.Severity == "info#err" && l.job.Project != nil
		if isProgramsOutput && !strings.HasPrefix(said, "warning:") {
			l.printed = append(l.printed[max(len(l.printed)-maxPrinted, 0):], said)
		}
	}
}

func (l *eventLog) recordViolation(violation *apitype.PolicyEvent) {
	message := about(violation.ResourceURN,
		fmt.Sprintf("violates the policy %s/%s: %s", violation.PolicyPackName, violation.PolicyName, tidy(violation.Message)))
	if violation.EnforcementLevel == string(apitype.Mandatory) {
		l.recordError(message)
	} else if l.job.Listener != nil {
		l.job.Listener.Warn("%s", message)
	}
}

func (l *eventLog) recordError(message string) {
	switch {
	case isSummary.MatchString(message), slices.Contains(l.errors, message):
	case isSequel.MatchString(message):
		l.sequels = append(l.sequels, message)
	default:
		l.errors = append(l.errors, message)
	}
}

// about says which resource a message concerns, if any.
func about(urn, message string) string {
	if urn == "" || strings.Contains(urn, "::pulumi:pulumi:Stack::") {
		return message
	}
	return describe(urn) + ": " + message
}

// describe gives Kind/name. In belay's own programs that is the object's identity.
func describe(urn string) string {
	name := checkpoint.NameOf(urn)
	token := strings.TrimSuffix(urn, "::"+name)
	return token[strings.LastIndex(token, ":")+1:] + "/" + name
}

var (
	isSummary = regexp.MustCompile(`^((update|refresh|preview|destroy) (failed|canceled))?$`)
	isSequel  = regexp.MustCompile(`the client connection is closing$|^` + rejected)
	// The provider's advice to use the Helm CLI does not hold: the next deploy mends the release.
	noise = regexp.MustCompile(`\d+ errors? occurred:\s*\* |resource "urn:pulumi:[^"]*" |Use Helm CLI to investigate: |` +
		`an unhandled error occurred: |failed to become available within allocated timeout. Error: `)
	// To follow this advice is to empty the state of a cluster that is only out of reach.
	advice = regexp.MustCompile(`\.? If the cluster was deleted, [^\n]*?PULUMI_K8S_DELETE_UNREACHABLE[^\n]*?"true\\?"`)
	// Where belay has put its shims is nothing to warn of.
	fromPath = regexp.MustCompile(`(?m)^(warning: )?using pulumi-[\w-]+ from \$PATH at .*` + workPrefix + `.*$`)
	// Nor is it news that the engine logs in to belay.
	loggingIn = regexp.MustCompile(`(?m)^Logging in using access token from .*$`)
	// The engine itself stops at a resource with the option protect, before belay has a plan to judge.
	isProtected = regexp.MustCompile(`because it is protected|marked for protection`)
)

func tidy(message string) string {
	message = colors.Never.Colorize(message)
	for _, pattern := range []*regexp.Regexp{advice, noise, fromPath, loggingIn} {
		message = pattern.ReplaceAllString(message, "")
	}
	return strings.TrimSpace(message)
}

func withoutAdvice(event apitype.EngineEvent) apitype.EngineEvent {
	if event.DiagnosticEvent != nil {
		diagnostic := *event.DiagnosticEvent
		diagnostic.Message = advice.ReplaceAllString(diagnostic.Message, "")
		event.DiagnosticEvent = &diagnostic
	}
	return event
}

// verdict returns the error of an operation, given that of the Automation API.
func (l *eventLog) verdict(err error, command *child) error {
	switch {
	case err != nil:
		return l.failure(err, command)
	case l.unread != nil:
		return fault.New(fault.Failed, "belay cannot read what %s has said of a step: %w", l.job.binary.Path, l.unread).
			WithHint("That CLI may be newer than belay. Upgrade belay, or use an earlier CLI. Then run %s.", fault.Retry())
	default:
		return nil
	}
}

// failure words the Automation API's error, whose own text has the engine's whole output in it.
func (l *eventLog) failure(err error, command *child) error {
	switch stderr := tidy(command.stderr); {
	case slices.ContainsFunc(l.errors, isProtected.MatchString):
		return fault.Because(err, fault.Protected, "the program would delete or replace what is protected:%s", text.Bullets(l.errors)).
			WithHint("No flag allows this. Deploy it once without the option protect, and then make the change.")
	case len(l.printed) > 0 && !l.ofResource:
		return fault.Because(err, fault.Failed, "the program failed:%s", text.Bullets(append(l.errors, strings.Join(l.printed, "\n"))))
	case len(l.errors) > 0:
		return fault.Because(err, fault.Failed, "the engine failed:%s", text.Bullets(l.errors))
	case stderr != "":
		return fault.Because(err, fault.Failed, "the engine failed: %.4000s", stderr)
	case len(l.sequels) > 0:
		return fault.Because(err, fault.Failed, "the engine failed:%s", text.Bullets(l.sequels))
	default:
		cause, _, _ := strings.Cut(err.Error(), "\ncode: ")
		return fault.Because(err, fault.Failed, "the engine failed: %s%s", cause, command.lastWords())
	}
}
