package engine

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"

	"github.com/belay/belay/internal/fault"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
)

// eventLog drains the engine's events. The engine blocks if they are not drained, and their channel may never close.
type eventLog struct {
	stream     chan events.EngineEvent
	quit, done chan struct{}
	errors     []string
	Outcome
}

func follow(progress func(string)) *eventLog {
	l := &eventLog{stream: make(chan events.EngineEvent), quit: make(chan struct{}), done: make(chan struct{})}
	l.Done, l.Failed = map[string]bool{}, map[string]bool{}
	go func() {
		defer close(l.done)
		for {
			select {
			case event, open := <-l.stream:
				if !open {
					return
				}
				l.record(event, progress)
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

func (l *eventLog) record(event events.EngineEvent, progress func(string)) {
	switch {
	case event.ResourcePreEvent != nil && event.ResourcePreEvent.Planning:
		l.Steps = append(l.Steps, event.ResourcePreEvent.Metadata)
	case event.ResOutputsEvent != nil:
		l.recordStep(event.ResOutputsEvent.Metadata, progress)
	case event.ResOpFailedEvent != nil:
		l.Failed[event.ResOpFailedEvent.Metadata.URN] = true
	case event.DiagnosticEvent != nil && event.DiagnosticEvent.Severity == "error":
		l.recordError(event.DiagnosticEvent)
	}
}

func (l *eventLog) recordStep(step apitype.StepEventMetadata, progress func(string)) {
	verb := map[apitype.OpType]string{apitype.OpCreate: "applied", apitype.OpUpdate: "applied", apitype.OpImport: "imported",
		apitype.OpCreateReplacement: "replaced", apitype.OpDelete: "deleted"}[step.Op]
	if verb == "" || strings.HasPrefix(step.Type, "pulumi:") || strings.HasPrefix(step.Type, "belay:") {
		return
	}

	l.Done[step.URN] = true
	if progress != nil {
		progress(verb + " " + describe(step.URN))
	}
}

func (l *eventLog) recordError(diagnostic *apitype.DiagnosticEvent) {
	message := tidy(diagnostic.Message)
	if urn := diagnostic.URN; urn != "" && !strings.Contains(urn, "::pulumi:pulumi:Stack::") {
		message = describe(urn) + ": " + message
		l.Failed[urn] = true
	}
	if !isSummary.MatchString(message) && !slices.Contains(l.errors, message) {
		l.errors = append(l.errors, message)
	}
}

// describe gives Kind/name. In belay's own programs that is the object's identity.
func describe(urn string) string {
	name := state.NameOf(urn)
	token := strings.TrimSuffix(urn, "::"+name)
	return token[strings.LastIndex(token, ":")+1:] + "/" + name
}

var (
	// These only follow from another error.
	isSummary = regexp.MustCompile(
		`^((update|refresh|preview|destroy) (failed|canceled))?$|but none were seen$|the client connection is closing$`)
	// The provider's advice to use the Helm CLI does not hold: the next deploy mends the release.
	noise = regexp.MustCompile(`\d+ errors? occurred:\s*\* |resource "urn:pulumi:[^"]*" |Use Helm CLI to investigate: |` +
		`an unhandled error occurred: |failed to become available within allocated timeout. Error: `)
	// The engine itself stops at a resource with the option protect, before belay has a plan to judge.
	isProtected = regexp.MustCompile(`because it is protected|marked for protection`)
)

func tidy(message string) string {
	return strings.TrimSpace(noise.ReplaceAllString(colors.Never.Colorize(message), ""))
}

// failure words the Automation API's error, whose own text has the engine's whole output in it.
func (l *eventLog) failure(err error, command *child) error {
	switch stderr := strings.TrimSpace(command.stderr.String()); {
	case slices.ContainsFunc(l.errors, isProtected.MatchString):
		return fault.Because(err, fault.Protected, "the program would delete or replace what is protected:%s", text.Bullets(l.errors)).
			WithHint("No flag allows this. Deploy it once without the option protect, and then make the change.")
	case len(l.errors) > 0:
		return fault.Because(err, fault.Failed, "the engine failed:%s", text.Bullets(l.errors))
	case stderr != "":
		return fault.Because(err, fault.Failed, "the engine failed: %.4000s", stderr)
	default:
		cause, _, _ := strings.Cut(err.Error(), "\ncode: ")
		return fault.Because(err, fault.Failed, "the engine failed: %s", cause)
	}
}
