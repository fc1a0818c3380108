package helm

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"text/template/parse"

	"helm.sh/helm/v3/pkg/chart"
)

// Helm's engine takes no functions from its caller, but lookup can return anything. So each call of a function that draws is
// rewritten to call what a lookup of this kind returns.
const generatorKind = "BelayGenerator"

const randomFunctions = `rand(AlphaNum|Alpha|Ascii|Numeric|Bytes|Int)|uuidv4|shuffle|htpasswd|bcrypt|encryptAES|` +
	`genPrivateKey|gen(CA|SelfSignedCert|SignedCert)(WithKey)?`

var (
	isGenerator       = regexp.MustCompile(`^(now|` + randomFunctions + `)$`)
	mentionsGenerator = regexp.MustCompile(`\b(now|` + randomFunctions + `)\b`)
	// drawsInText matches a value or file that draws once it is run through tpl, where no call can be rewritten.
	drawsInText = regexp.MustCompile(`\{\{[^}]*\b(` + randomFunctions + `)\b`)
)

// rewritten returns a copy of a chart and its subcharts, with each template as rewrite gives it.
func rewritten(original *chart.Chart, rewrite func(name string, template []byte) string) *chart.Chart {
	out := *original
	out.Schema = withoutLooseURNs(original.Schema)
	out.Templates = nil
	for _, file := range original.Templates {
		template := rewrite(path.Join(original.ChartFullPath(), file.Name), file.Data)
		out.Templates = append(out.Templates, &chart.File{Name: file.Name, Data: []byte(template)})
	}

	var subcharts []*chart.Chart
	for _, subchart := range original.Dependencies() {
		subcharts = append(subcharts, rewritten(subchart, rewrite))
	}
	out.SetDependencies(subcharts...)
	return &out
}

// intercepted has a template report to the meter, and draw through a lookup.
func intercepted(name string, template []byte) string {
	return meteredFile(name, interceptedText(template))
}

// onlyMetered leaves the draws to Helm.
func onlyMetered(name string, template []byte) string { return meteredFile(name, string(template)) }

// asWritten keeps the template as near as it can be to the user's, for the sake of an error that quotes it.
func asWritten(_ string, template []byte) string {
	return rewriteActions(string(template), func(a action) string { return withHelm4Functions(a).String() })
}

// quotesDraw reports whether a chart's own templates have a string that draws once it is run through tpl.
func quotesDraw(c *chart.Chart) bool {
	return slices.ContainsFunc(c.Templates, func(file *chart.File) bool { return drawsIn(file.Data).quoted })
}

// drawsIn finds none in a template that does not parse. Helm says what is wrong with that.
func drawsIn(source []byte) (found draws) {
	if !mentionsGenerator.Match(source) {
		return found
	}
	root, trees := parse.New("chart"), map[string]*parse.Tree{}
	root.Mode = parse.SkipFuncCheck
	if _, err := root.Parse(string(source), "", "", trees); err != nil {
		return found
	}

	for _, tree := range trees {
		found.search(tree.Root)
	}
	return found
}

// interceptedText keeps each line where it is, for the sake of error messages.
func interceptedText(source []byte) string {
	found := drawsIn(source).calls
	slices.SortFunc(found, func(a, b call) int { return int(a.Pos - b.Pos) })

	var out strings.Builder
	done := 0
	for _, c := range found {
		out.Write(source[done:c.Pos])
		out.WriteString(c.replacement())
		done = int(c.Pos) + len(c.Ident)
	}
	out.Write(source[done:])
	return out.String()
}

// call is one of a function that draws. bare is set if that stands as an argument, and so gets none of its own.
type call struct {
	*parse.IdentifierNode
	bare bool
}

func (c call) replacement() string {
	text := fmt.Sprintf(`call (lookup "" %q "" %q).draw`, generatorKind, c.Ident)
	if c.bare {
		return "(" + text + ")"
	}
	return text
}

// draws is those of one template. quoted is set if a string has any.
type draws struct {
	calls  []call
	quoted bool
}

func (found *draws) search(nodes ...parse.Node) {
	for _, node := range nodes {
		switch node := node.(type) {
		case *parse.ListNode:
			if node != nil {
				found.search(node.Nodes...)
			}
		case *parse.ActionNode:
			found.search(node.Pipe)
		case *parse.TemplateNode:
			found.search(node.Pipe)
		case *parse.IfNode:
			found.search(node.Pipe, node.List, node.ElseList)
		case *parse.RangeNode:
			found.search(node.Pipe, node.List, node.ElseList)
		case *parse.WithNode:
			found.search(node.Pipe, node.List, node.ElseList)
		case *parse.ChainNode:
			found.search(node.Node)
		case *parse.PipeNode:
			found.searchPipe(node)
		case *parse.IdentifierNode:
			found.add(node, true)
		case *parse.StringNode:
			found.quoted = found.quoted || drawsInText.MatchString(node.Text)
		}
	}
}

func (found *draws) searchPipe(pipe *parse.PipeNode) {
	if pipe == nil {
		return
	}
	for _, command := range pipe.Cmds {
		if function, isCall := command.Args[0].(*parse.IdentifierNode); isCall {
			found.add(function, false)
		} else {
			found.search(command.Args[0])
		}
		found.search(command.Args[1:]...)
	}
}

func (found *draws) add(function *parse.IdentifierNode, bare bool) {
	if isGenerator.MatchString(function.Ident) {
		found.calls = append(found.calls, call{function, bare})
	}
}
