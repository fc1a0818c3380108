package helm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/internal/base/limit"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/object"
)

// Nothing can stop Helm's engine from outside. So templates are rewritten to report to a meter, through a lookup of this
// kind, and an error from that ends them.
const meterKind = "BelayMeter"

// The limits on one run of a chart's templates, besides those of limit.Run.
const (
	// maxSteps bounds the rounds of loops and the calls of templates, together. It lets a loop run over the
	// longest list that `until` may make.
	maxSteps     = maxCount
	maxTplDepth  = 100
	maxRendered  = 32 << 20
	maxDocuments = 100_000
	// maxCount is for the functions that make all of their result at once, which may hold up the whole process.
	maxCount = 10_000_000
)

// meterEvent is what a template reports, as the namespace of its lookup.
type meterEvent string

const (
	beginsFile meterEvent = "file"
	takesStep  meterEvent = "step"
	callsTpl   meterEvent = "tpl"
	givesCount meterEvent = "count"
	entersTpl  meterEvent = "enter"
	leavesTpl  meterEvent = "leave"
	// needsFunction asks for the functions that belay gives in the place of Helm's.
	needsFunction meterEvent = "function"
)

func (e meterEvent) lookup(name string) string {
	return fmt.Sprintf(`lookup "" %q %q %q`, meterKind, e, name)
}

// actions prints nothing, and leaves out the last }}.
func (e meterEvent) actions(name string) string { return "if " + e.lookup(name) + "}}{{end" }

// meteredFile returns a template that says when it begins.
func meteredFile(name, template string) string {
	return "{{" + beginsFile.actions(name) + "}}" + rewriteActions(template, metered)
}

// meteredText returns what tpl is to run in the place of a value.
func meteredText(value any) any {
	text, isText := value.(string)
	if !isText || !strings.Contains(text, "{{") {
		return value
	}

	leave := "{{"
	if strings.HasSuffix(text, "{") {
		leave = " {{- "
	}
	return "{{" + entersTpl.actions("-") + "}}" + rewriteActions(text, metered) + leave + leavesTpl.actions("-") + "}}"
}

// metered trims the same space as the action does.
func metered(a action) string {
	a = withHelm4Functions(a)
	for i := range a {
		switch a[i] {
		case "tpl":
			passThrough(callsTpl, a, i)
		case "until", "indent", "nindent":
			if !hasSmallCount(a, i) {
				passThrough(givesCount, a, i)
			}
		case "repeat":
			a[i] = ownFunction(a[i])
		}
	}

	step := takesStep.actions("-")
	var before, after string
	switch {
	case slices.Contains(a, "range"):
		after = step
	case slices.Contains(a, "include"), slices.Contains(a, "template"):
		before = step
	}
	// A text that doubles in a loop outruns the watch on memory, on a busy machine.
	if variable := a.reassigned(); variable != "" {
		after = "if " + ownFunction("checkSize") + " " + variable + "}}{{end"
	}
	return a.between(before, after)
}

// ownFunction returns what calls belay's function of a name.
func ownFunction(name string) string { return "call (" + needsFunction.lookup("-") + ")." + name }

// hasSmallCount spares the meter the indents that every chart is full of.
func hasSmallCount(a action, function int) bool {
	from, to := a.operandAfter(function)
	count, err := strconv.Atoi(strings.Join(a[from:to], ""))
	return err == nil && count <= maxCount
}

// passThrough has the first argument of the function at some place go through the meter.
func passThrough(event meterEvent, a action, function int) {
	if from, to := a.operandAfter(function); from < to {
		a[from] = "(call (" + event.lookup("-") + ").pass " + a[from]
		a[to-1] += ")"
	}
}

// meter follows one run of the templates.
type meter struct {
	// file is the template that has begun last. It is read while they run.
	file         atomic.Value
	steps, depth int
	// passed is the error of a limit. Helm keeps only the text of that.
	passed error
}

func (m *meter) count(given any) (any, error) {
	if n, _ := given.(int); n > maxCount {
		m.passed = limit.Passed("a function is given the count %d, which is past the limit of %d", n, maxCount)
	}
	return given, m.passed
}

func (m *meter) repeat(count int, text string) (string, error) {
	if len(text) > 0 && count > maxRendered/len(text) {
		m.passed = limit.Passed("repeat would make more than the limit of %d MiB", maxRendered>>20)
		return "", m.passed
	}
	return strings.Repeat(text, count), nil
}

func (m *meter) checkSize(value any) (bool, error) {
	if text, _ := value.(string); len(text) > maxRendered {
		m.passed = limit.Passed("a variable's text is longer than the limit of %d MiB", maxRendered>>20)
	}
	return false, m.passed
}

// report answers a lookup.
func (m *meter) report(event meterEvent, name string) (*object.Object, error) {
	answer := &object.Object{Object: map[string]any{}}
	switch event {
	case beginsFile:
		m.file.Store(name)
	case callsTpl:
		answer.Object["pass"] = meteredText
	case givesCount:
		answer.Object["pass"] = m.count
	case needsFunction:
		answer.Object = map[string]any{
			"repeat": m.repeat, "checkSize": m.checkSize, "mustToYaml": mustToYaml, "mustToToml": mustToToml,
		}
	case entersTpl:
		m.depth++
		m.steps++
	case leavesTpl:
		m.depth--
	case takesStep:
		m.steps++
	}

	switch {
	case m.depth > maxTplDepth:
		m.passed = limit.Passed("tpl is nested deeper than the limit of %d levels; does a value refer to itself?", maxTplDepth)
	case m.steps > maxSteps:
		m.passed = limit.Passed("its loops and includes take more than the limit of %d steps", maxSteps)
	}
	return answer, m.passed
}

// blame names the template that was running.
func (m *meter) blame(chart string, err error) error {
	file, _ := m.file.Load().(string)
	return fmt.Errorf("%s: %w", cmp.Or(file, chart), err)
}

// checkRendered comes before anything parses what the templates have made.
func checkRendered(files map[string]string) error {
	size, documents := 0, 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if size += len(files[name]); size > maxRendered {
			return limit.Passed("%s: the chart renders more than the limit of %d MiB", name, maxRendered>>20)
		}
		if documents += 1 + strings.Count(files[name], "\n---"); documents > maxDocuments {
			return limit.Passed("%s: the chart renders more than the limit of %d documents", name, maxDocuments)
		}
		if err := text.CheckAliases([]byte(files[name])); err != nil {
			return limit.Passed("%s, as rendered: %s", name, text.AtLine(err, 1).Cause)
		}
	}
	return nil
}
