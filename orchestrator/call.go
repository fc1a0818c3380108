package orchestrator

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// call is a verb with its flags, as a caller of the library would write it.
type call struct {
	verb string
	// allow and fields are those of Allow and of the verb's options, and options those of Options.
	allow, fields, options []string
	// named holds the objects that the arguments list, only the workloads, and images the entries of that map.
	named, only, images []string
	regenerate          []string
}

func callOf(verb string, args []string) *call {
	c := &call{verb: verb}
	for len(args) > 0 {
		args = c.take(args[0], args[1:])
	}
	return c
}

// take returns the arguments that are left.
func (c *call) take(arg string, rest []string) []string {
	switches := []string{"--engine", "--dry-run", "--undo", "--show-secrets", "--rerun-failed", "--fail-fast", "--undo-on-failure",
		"--update"}
	switch {
	case arg == "--adopt" || arg == "--force-conflicts":
		c.allow = append(c.allow, fieldName(arg)+": true")
	case arg == "--health":
		c.verb = "health"
	case slices.Contains(switches, arg):
		c.fields = append(c.fields, fieldName(arg)+": true")
	case !strings.HasPrefix(arg, "--") || len(rest) == 0:
		c.named = append(c.named, strconv.Quote(arg))
	default:
		c.takeValue(arg, rest[0])
		return rest[1:]
	}
	return rest
}

func (c *call) takeValue(flag, value string) {
	field := fmt.Sprintf("%s: %q", fieldName(flag), value)
	switch {
	case flag == "--allow-delete":
		c.named = append(c.named, strconv.Quote(value))
	case flag == "--image":
		name, reference, _ := strings.Cut(value, "=")
		c.images = append(c.images, fmt.Sprintf("%q: %q", name, reference))
	case flag == "--regenerate":
		c.regenerate = append(c.regenerate, strconv.Quote(value))
	case flag == "--only":
		c.only = append(c.only, strconv.Quote(value))
	case flag == "--revision", flag == "--to" && c.verb == "undo":
		c.fields = append(c.fields, fieldName(flag)+": "+value)
	case strings.HasSuffix(flag, "-timeout"):
		c.options = append(c.options, fmt.Sprintf("`Options.%s` at %s", fieldName(flag), value))
	case strings.HasPrefix(flag, "--max-") && c.hasAllow():
		c.allow = append(c.allow, field)
	default:
		c.fields = append(c.fields, field)
	}
}

func (c *call) hasAllow() bool { return c.verb == "plan" || c.verb == "deploy" || c.verb == "undo" }

func fieldName(flag string) string {
	var name strings.Builder
	for word := range strings.SplitSeq(strings.TrimPrefix(flag, "--"), "-") {
		name.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return name.String()
}

func (c *call) String() string {
	allow, fields := slices.Clone(c.allow), slices.Clone(c.fields)
	switch list := "[]string{" + strings.Join(c.named, ", ") + "}"; {
	case len(c.named) == 0:
	case c.hasAllow():
		allow = append(allow, "Delete: "+list)
	case c.verb == "destroy":
		fields = append(fields, "AllowDelete: "+list)
	default:
		fields = append(fields, "Objects: "+list)
	}
	if len(c.only) > 0 {
		fields = append(fields, "Only: []string{"+strings.Join(c.only, ", ")+"}")
	}
	if len(c.regenerate) > 0 {
		fields = append(fields, "Regenerate: []string{"+strings.Join(c.regenerate, ", ")+"}")
	}
	if len(c.images) > 0 {
		fields = append(fields, "Images: map[string]string{"+strings.Join(c.images, ", ")+"}")
	}
	if len(allow) > 0 {
		fields = append(fields, "Allow: orchestrator.Allow{"+strings.Join(allow, ", ")+"}")
	}

	method := fieldName(c.verb)
	worded := fmt.Sprintf("`%s(ctx, orchestrator.%sOptions{%s})`", method, method, strings.Join(fields, ", "))
	withoutOptions := []string{"drift", "health", "preflight", "rebind", "snapshot", "snapshots", "status", "validate"}
	if slices.Contains(withoutOptions, c.verb) {
		worded = "`" + method + "(ctx)`"
	}
	return strings.Join(append([]string{worded}, c.options...), " with ")
}
