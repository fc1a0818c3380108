package program

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/pulumi/engine"
)

// autoName is a resource's name with the suffix that a provider draws for it, anew in each preview.
var autoName = regexp.MustCompile(`([\w.-]+?)-?[0-9a-f]{7,8}\b`)

// noteInputs keeps a digest of what a resource is given, secrets included, for a saved plan to be held to. A provider's
// credentials may be renewed meanwhile, and a chart may draw values, so of that only its own inputs count.
func (p *pinner) noteInputs(r *engine.Registration) {
	if r.Type == checkpoint.ProviderType || strings.Contains(r.URN, ":Chart$") {
		return
	}

	inputs := map[string]any{}
	for name, value := range r.Inputs {
		inputs[string(name)] = plain(value)
	}
	encoded, _ := json.Marshal(inputs) // What cannot be encoded is the same each time.

	p.mu.Lock()
	defer p.mu.Unlock()

	p.names[r.Name] = true
	p.inputs[r.URN] = object.Digest(autoName.ReplaceAllStringFunc(string(encoded), func(found string) string {
		if name := autoName.FindStringSubmatch(found)[1]; p.names[name] {
			return name
		}
		return found
	}))
}

// digestOfInputs identifies what the program has given the resources that a plan changes.
func (p *pinner) digestOfInputs(planned *plan.Plan) string {
	changing := map[string]bool{}
	for _, c := range planned.Whole().Changes {
		changing[c.Origin.URN] = true
	}

	digests := map[string]string{}
	for urn, digest := range p.inputs {
		if changing[urn] || strings.Contains(urn, ":Chart::") {
			digests[urn] = digest
		}
	}
	return object.Digest(digests)
}
