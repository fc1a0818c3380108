package orchestrator_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/config"
	"github.com/belay/belay/orchestrator"
	"github.com/belay/belay/orchestrator/result"
)

// leaseTime is longer than the lease of a dead run lasts.
const leaseTime = time.Minute

// running is a verb under way.
type running struct {
	t       *testing.T
	command string
	wire    *wire
	// interrupt is SIGTERM.
	interrupt func()

	ended   chan struct{}
	outcome outcome
}

// outcome is how a run has ended.
type outcome struct {
	*result.Report
	// code is the command line's exit code.
	code int
	// stdout is the report as JSON, and stderr the progress.
	stdout, stderr string
	requests       []request
}

// launch starts a verb on the stack.
func (p *project) launch(verb string, flags ...string) *running {
	time.Sleep(time.Second) // What belay stores goes by whole seconds.
	ctx, cancel := context.WithCancel(context.Background())
	r := &running{t: p.t, command: strings.Join(append([]string{verb}, flags...), " "), interrupt: cancel,
		wire: newWire(p.cluster, p.backend, p.fault), ended: make(chan struct{})}

	var progress strings.Builder
	command := p.parseCommand(verb, flags)
	command.options = command.options.OnFakes(r.wire, backendWire{wire: r.wire})
	command.options.Progress = func(e result.Event) { fmt.Fprintln(&progress, e.Phase, e.Object, e.Message) }
	go func() {
		defer close(r.ended)
		r.outcome = outcomeOf(command.call(ctx, p.path("belay.yaml")))
		r.outcome.stderr = progress.String()
		r.outcome.requests = r.wire.sent()
	}()

	// A bubble that ends with a run under way would take the other tests with it.
	p.t.Cleanup(func() {
		r.die()
		r.wait()
	})
	return r
}

func outcomeOf(report *result.Report, err error) outcome {
	if report == nil {
		failure, _ := errors.AsType[*result.Error](err) // It is of no other type.
		report = &result.Report{Outcome: failure.Outcome(), Error: failure}
	}
	if (err == nil) != (report.Error == nil) {
		panic(fmt.Sprintf("the verb's error is %v, and its report's %v", err, report.Error))
	}

	codes := map[result.Outcome]int{result.Failed: 1, result.HasChanges: 2, result.Drifted: 2, result.PreflightFailed: 3,
		result.Refused: 4, result.RolledBack: 5, result.Locked: 6, result.Invalid: 7, result.Interrupted: 130}
	printed, _ := json.Marshal(report) // The tests of the report writers cover this.
	return outcome{Report: report, code: codes[report.Outcome], stdout: string(printed)}
}

func (r *running) wait() outcome {
	<-r.ended
	return r.outcome
}

// expect waits for the run, and checks its exit code and what must hold for any run.
func (r *running) expect(code int) outcome {
	r.t.Helper()
	o := r.wait()
	require.Equal(r.t, code, o.code, "%s: %s", r.command, o)
	if o.Error != nil {
		require.NotEmpty(r.t, o.Error.Hint, "%s: %s", r.command, o)
	}
	require.Empty(r.t, o.leak(strings.Contains(r.command, "--show-secrets")), r.command)
	return o
}

// die is a power cut. What the verb goes on to do reaches nothing.
func (r *running) die() {
	r.wire.cut()
	r.interrupt()
}

// kill ends a run, and waits until its lease has expired.
func (p *project) kill(r *running) {
	r.die()
	r.wait()
	time.Sleep(leaseTime)
}

// killAt kills a run just before its first request that matches, once it has nothing else left to do.
func (p *project) killAt(match matcher, verb string, flags ...string) {
	p.t.Helper()
	reached, release := p.holdAt(match)
	run := p.launch(verb, flags...)
	p.reach(reached)
	p.kill(run)
	release()
}

// belay runs a verb on the stack, and checks its exit code.
func (p *project) belay(code int, verb string, flags ...string) outcome {
	p.t.Helper()
	return p.launch(verb, flags...).expect(code)
}

// fails runs a verb that must fail for a reason, with each of the texts in its message or hint.
func (p *project) fails(code int, reason result.Reason, command string, texts ...string) outcome {
	p.t.Helper()
	words := strings.Fields(command)
	o := p.belay(code, words[0], words[1:]...)
	require.Equal(p.t, reason, o.Error.Reason, o.Error.Message)
	for _, text := range texts {
		require.Contains(p.t, p.plainly(o.Error.Message+"\n"+o.Error.Hint), text)
	}
	return o
}

// doesNotPass runs a verb that may fail or be refused, but must not exit 0.
func (p *project) doesNotPass(verb string, flags ...string) outcome {
	p.t.Helper()
	o := p.launch(verb, flags...).wait()
	require.NotNil(p.t, o.Error, "%s: %s", verb, o)
	return o
}

// follow runs the last command in a refusal's hint.
func (p *project) follow(refusal outcome) {
	p.t.Helper()
	parts := strings.Split(p.plainly(refusal.Error.Hint), "`")
	words := strings.Fields(parts[len(parts)-2])
	require.Equal(p.t, "belay", words[0], refusal.Error.Hint)
	p.belay(0, words[1], words[3:]...)
}

// plainly returns a text as it would be had belay run in the project's folder.
func (p *project) plainly(text string) string {
	return strings.NewReplacer(" -f "+p.path("belay.yaml"), "", p.dir+"/", "").Replace(text)
}

func (o outcome) String() string {
	text := fmt.Sprintf("%s %q", o.Outcome, o.changes())
	if o.Error != nil {
		text += fmt.Sprintf(" (%s) %s", o.Error.Reason, o.Error.Message)
	}
	if len(o.Warnings) > 0 {
		text += "\nwarnings: " + o.warnings()
	}
	return text
}

// changes lists the changes as "op Kind/name".
func (o outcome) changes() []string {
	list := []string{}
	for _, c := range o.Changes {
		list = append(list, fmt.Sprintf("%s %s/%s", c.Op, c.Kind, c.Name))
	}
	slices.Sort(list)
	return list
}

// results returns what became of each change, by Kind/name.
func (o outcome) results() map[string]string {
	results := map[string]string{}
	for _, c := range o.Changes {
		results[c.Kind+"/"+c.Name] = string(c.Result)
	}
	return results
}

func (o outcome) fields(kind, name string) map[string]result.Field {
	fields := map[string]result.Field{}
	for _, c := range o.Changes {
		for _, f := range c.Fields {
			if c.Kind == kind && c.Name == name {
				fields[f.Path] = f
			}
		}
	}
	return fields
}

func (o outcome) warnings() string { return strings.Join(o.Warnings, "\n") }

// sent lists the run's requests that match.
func (o outcome) sent(match matcher) (list []string) {
	for _, r := range o.requests {
		if match(r) {
			list = append(list, r.String())
		}
	}
	return list
}

// leak says where a run has shown or stored a secret, or returns "". Every secret of these tests starts with CANARY.
func (o outcome) leak(mayShow bool) string {
	hasCanary := func(text string) bool { return strings.Contains(text, "CANARY") || strings.Contains(text, "Q0FOQVJZ") }
	for _, r := range o.requests {
		if r.toBackend() && hasCanary(string(r.data)) {
			return "a secret is in clear in " + r.String()
		}
	}
	if shown := o.stdout + o.stderr; !mayShow && hasCanary(shown) {
		return "a secret is shown in " + shown
	}
	return ""
}

// fleet runs a verb on all stacks, and returns each one's name and outcome, in their order.
func (p *project) fleet(order orchestrator.Order, verb string) (outcomes []string) {
	p.t.Helper()
	time.Sleep(time.Second)
	cfg, err := config.Load(p.path("belay.yaml"))
	require.NoError(p.t, err)

	command := p.parseCommand(verb, nil)
	wire := newWire(p.cluster, p.backend, p.fault)
	call := func(stack *orchestrator.Orchestrator, ctx context.Context) (*result.Report, error) {
		return command.callOn(ctx, stack)
	}
	options := command.options.OnFakes(wire, backendWire{wire: wire})
	reports, err := orchestrator.Fleet{Order: order}.Run(p.t.Context(), cfg, options, call)
	require.NoError(p.t, err)
	for _, report := range reports {
		outcomes = append(outcomes, report.Name+" "+string(report.Outcome))
	}
	return outcomes
}
