package engine

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"

	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/text"
)

// eventLog drains the engine's events. The engine blocks if they are not drained, and their channel may never close.
type eventLog struct {
	stream     chan events.EngineEvent
	quit, done chan struct{}
	steps      []apitype.StepEventMetadata
	errors     []string
}

func follow(progress func(string)) *eventLog {
	l := &eventLog{stream: make(chan events.EngineEvent), quit: make(chan struct{}), done: make(chan struct{})}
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
		l.steps = append(l.steps, event.ResourcePreEvent.Metadata)
	case event.ResOutputsEvent != nil && progress != nil:
		step := event.ResOutputsEvent.Metadata
		verb := map[apitype.OpType]string{apitype.OpCreate: "applied", apitype.OpUpdate: "applied", apitype.OpCreateReplacement: "replaced", apitype.OpDelete: "deleted"}[step.Op]
		if verb != "" && !strings.HasPrefix(step.Type, "pulumi:") && !strings.HasPrefix(step.Type, "belay:") {
			progress(verb + " " + describe(step.URN))
		}
	case event.DiagnosticEvent != nil && event.DiagnosticEvent.Severity == "error":
		message := tidy(event.DiagnosticEvent.Message)
		if urn := event.DiagnosticEvent.URN; urn != "" && !strings.Contains(urn, "::pulumi:pulumi:Stack::") {
			message = describe(urn) + ": " + message
		}
		if !isSummary.MatchString(message) && !slices.Contains(l.errors, message) {
			l.errors = append(l.errors, message)
		}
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
	isSummary = regexp.MustCompile(`^((update|refresh|preview|destroy) (failed|canceled))?$|but none were seen$|the client connection is closing$`)
	// The provider's advice to use the Helm CLI does not hold: the next deploy mends the release.
	noise = regexp.MustCompile(`\d+ errors? occurred:\s*\* |resource "urn:pulumi:[^"]*" |Use Helm CLI to investigate: |an unhandled error occurred: |failed to become available within allocated timeout. Error: `)
)

func tidy(message string) string {
	return strings.TrimSpace(noise.ReplaceAllString(colors.Never.Colorize(message), ""))
}

func (l *eventLog) failure(err error, command *child) error {
	switch stderr := strings.TrimSpace(command.stderr.String()); {
	case len(l.errors) > 0:
		return errors.New("the engine failed:" + text.Bullets(l.errors))
	case stderr != "":
		return fmt.Errorf("the engine failed: %.4000s", stderr)
	default:
		cause, _, _ := strings.Cut(err.Error(), "\ncode: ")
		return fmt.Errorf("the engine failed: %s", cause)
	}
}
