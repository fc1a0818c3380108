package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/object"
)

const referenceType = "pulumi:pulumi:StackReference"

// Reference is a stack's StackReference to another.
type Reference struct {
	To Name
	// Outputs names those that the other stack had when it was last read. It is nil if the state does not say so in clear.
	Outputs []string
	// Copied names those among them of which some other entry has a value.
	Copied []string
}

// References returns those of the state of a stack in a project.
func References(s *State, project string) []Reference {
	var references []Reference
	for _, e := range Select(s, func(e Entry) bool { return e.Type == referenceType }) {
		var entry struct {
			Inputs  struct{ Name string }
			Outputs struct{ Outputs properties }
		}
		_ = json.Unmarshal(e.raw, &entry) // A name that is a secret is no text, and the ID has it too.

		reference := Reference{To: referenced(cmp.Or(entry.Inputs.Name, e.ID), project)}
		if outputs := entry.Outputs.Outputs; outputs != nil && outputs[signatureKey] == nil {
			reference.Outputs = slices.AppendSeq([]string{}, maps.Keys(outputs))
			slices.Sort(reference.Outputs)
			isLeft := func(name string) bool { return !isCopied(s, outputs[name]) }
			reference.Copied = slices.DeleteFunc(slices.Clone(reference.Outputs), isLeft)
		}
		references = append(references, reference)
	}
	return references
}

// referenced reads stack, organization/stack or organization/project/stack.
func referenced(name, project string) Name {
	parts := strings.Split(name, "/")
	if len(parts) > 2 {
		project = parts[1]
	}
	return Name{Project: project, Stack: parts[len(parts)-1]}
}

// isCopied looks for the texts in a value. Numbers and very short texts are everywhere by chance.
func isCopied(s *State, value any) bool {
	for scalar := range object.Fields(nil, value) {
		text, _ := scalar.Value.(string)
		if len(text) < 3 || text == secretSignature {
			continue
		}
		encoded := bytes.Trim(mustJSON(text), `"`)
		holdsIt := func(e Entry) bool {
			hasText := bytes.Contains(e.raw, encoded) || bytes.Contains(e.raw, []byte(text))
			return hasText && e.Type != referenceType
		}
		if slices.ContainsFunc(s.Entries, holdsIt) {
			return true
		}
	}
	return false
}

// Reads reports whether the stack may read an output. Pulumi records only that it reads the other stack, so it takes evidence to
// say no. mentioned holds the outputs whose names are in its source: with none, the program may come by them in any way.
func (r Reference) Reads(output string, mentioned []string) bool {
	switch {
	case r.Outputs == nil:
		return true
	case !slices.Contains(r.Outputs, output):
		return false
	case slices.Contains(r.Copied, output), slices.Contains(mentioned, output):
		return true
	default:
		return len(mentioned) == 0
	}
}
