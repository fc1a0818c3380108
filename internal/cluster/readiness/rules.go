package readiness

import (
	"fmt"
	"slices"

	"github.com/google/cel-go/cel"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Rules is the user's own, compiled. The zero value has none.
type Rules []compiledRule

type compiledRule struct {
	plan.ReadyRule
	// failed is nil if the rule has no such expression.
	ready, failed cel.Program
}

// Compile returns the first error among some rules.
func Compile(written []plan.ReadyRule) (rules Rules, err error) {
	for _, rule := range written {
		if rules, err = rules.With(rule); err != nil {
			return nil, err
		}
	}
	return rules, nil
}

// With returns the rules, and after them one more.
func (r Rules) With(rule plan.ReadyRule) (_ Rules, err error) {
	compiled := compiledRule{ReadyRule: rule}
	if compiled.ready, err = compile(rule.Ready); err != nil {
		return nil, fmt.Errorf("ready: %w", err)
	}
	if rule.Failed != "" {
		if compiled.failed, err = compile(rule.Failed); err != nil {
			return nil, fmt.Errorf("failed: %w", err)
		}
	}
	return append(slices.Clip(r), compiled), nil
}

// Written returns them as they were written.
func (r Rules) Written() []plan.ReadyRule {
	var rules []plan.ReadyRule
	for _, compiled := range r {
		rules = append(rules, compiled.ReadyRule)
	}
	return rules
}

// variablesOf has the names that admission policies, validation rules and Flux give to an object and its parts.
func variablesOf(fields map[string]any) map[string]any {
	variables := map[string]any{"self": fields, "object": fields}
	for _, name := range []string{"metadata", "spec", "status"} {
		variables[name] = map[string]any{}
		if fields[name] != nil {
			variables[name] = fields[name]
		}
	}
	return variables
}

func compile(expression string) (cel.Program, error) {
	options := []cel.EnvOption{cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true)}
	for name := range variablesOf(nil) {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}

	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, fmt.Errorf("%s, at column %d", issues.Errors()[0].Message, issues.Errors()[0].Location.Column()+1)
	}
	if gives := checked.OutputType(); !gives.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("it gives a %s, and must give true or false", gives)
	}
	return env.Program(checked, cel.CostLimit(1_000_000))
}

// of returns the first rule for an object's kind.
func (r Rules) of(ref object.Ref) (compiledRule, bool) {
	for _, rule := range r {
		if ref.IsOfKind(rule.Kind) {
			return rule, true
		}
	}
	return compiledRule{}, false
}

func (r compiledRule) whyNotReady(live *object.Object) (why string, final bool) {
	if why := whyOutdated(withNumericGeneration(live)); why != "" {
		return why, false
	}
	if r.failed != nil {
		if failed, _ := holds(r.failed, live); failed { // What it reads may well be there only after a failure.
			return "has failed: " + r.Failed, true
		}
	}

	switch ready, err := holds(r.ready, live); {
	case err != nil:
		return fmt.Sprintf("not yet %s: %v", r.Ready, err), false
	case !ready:
		return "not yet " + r.Ready, false
	default:
		return "", false
	}
}

func holds(program cel.Program, live *object.Object) (bool, error) {
	value, _, err := program.Eval(variablesOf(live.Object))
	if err != nil {
		return false, err
	}
	answer, isBool := value.Value().(bool)
	if !isBool {
		return false, fmt.Errorf("it gives a %s, not true or false", value.Type().TypeName())
	}
	return answer, nil
}
