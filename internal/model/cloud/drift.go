// Package cloud has the rules for the resources of other providers than Kubernetes, which belay sees only through those. It does
// no I/O.
package cloud

import (
	"cmp"
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Inputs is what a resource is given.
type Inputs struct {
	// Fields holds those with no secret in them, and Secrets a digest of each other one.
	Fields  map[string]any    `json:"fields,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"`
}

// Digest identifies them.
func (i Inputs) Digest() string { return object.Digest(i) }

// Reading is what a provider has found of one resource. Secrets are masked.
type Reading struct {
	Gone bool
	// Differs is set if the provider would change the resource to give it the inputs in the state. Fields names those that it
	// would change, if it says.
	Differs bool
	Fields  []string
	// Inputs are those in the state, unless the provider can tell what they would have to be to give the live resource.
	Inputs, Outputs map[string]any
	// Moved is set if a refresh would store anything new.
	Moved bool
	// OfBackend is set if the provider has started from the state in the backend, since it could not be given another.
	OfBackend bool
}

// Readings holds them by the keys of the entries.
type Readings map[string]Reading

// Unmoved reports whether a refresh would leave each entry as it is.
func (r Readings) Unmoved() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(r)), func(one Reading) bool { return one.Moved })
}

// MissesAny reports whether a resource was not found.
func (r Readings) MissesAny() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r)), func(one Reading) bool { return one.Gone })
}

// Drift returns the fields in which a resource differs from what was deployed, with the deployed value as Want. inState is what
// the provider has started from. That is the same as deployed, unless it is the backend's and a refresh has put live values
// there.
//
// Only the provider knows which differences matter, and which fields its cloud computes. So a field counts if it says so, or if
// such a refresh has changed it.
func Drift(deployed, inState Inputs, found Reading, ignored []object.Pattern) []diff.Diff {
	named := found.Fields
	if found.Differs && len(named) == 0 {
		named = slices.Concat(inState.names(), slices.Collect(maps.Keys(found.Inputs)))
	}

	var diffs []diff.Diff
	for _, name := range sortedSet(named, deployed.names(), inState.names()) {
		isNamed := found.Differs && slices.Contains(named, name)
		field := comparison{name: name, deployed: deployed, inState: inState}
		switch {
		case isBookkeeping(name):
		case field.isSecret(found):
			diffs = append(diffs, field.secretly(found.Differs && slices.Contains(found.Fields, name))...)
		case isNamed:
			diffs = append(diffs, field.toLive(found)...)
		default:
			diffs = append(diffs, differences(field.path(), deployed.Fields[name], inState.Fields[name], true)...)
		}
	}

	return slices.DeleteFunc(diffs, func(d diff.Diff) bool {
		return slices.ContainsFunc(ignored, func(pattern object.Pattern) bool { return pattern.Covers(d.Path) })
	})
}

func (i Inputs) names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(i.Fields)), maps.Keys(i.Secrets))
}

func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// comparison is that of one of a resource's inputs.
type comparison struct {
	name              string
	deployed, inState Inputs
}

func (c comparison) path() object.Path { return object.Path{{Field: c.name}} }

func (c comparison) isSecret(found Reading) bool {
	isOnRecordAsSecret := c.deployed.Secrets[c.name] != "" || c.inState.Secrets[c.name] != ""
	return isOnRecordAsSecret || hasMask(found.Inputs[c.name])
}

// secretly goes by the digests. A provider that cannot read a secret back may leave it out.
func (c comparison) secretly(isNamed bool) []diff.Diff {
	deployed, inState := c.deployed.Secrets[c.name], c.inState.Secrets[c.name]
	isRefreshed := inState != "" && inState != cmp.Or(deployed, object.Digest(c.deployed.Fields[c.name]))
	if !isNamed && !isRefreshed {
		return nil
	}
	return []diff.Diff{{Path: c.path(), Want: redact.Mask, Live: redact.Mask}}
}

// toLive takes the live value from the outputs if the inputs do not show it. What only those have, the cloud has computed.
func (c comparison) toLive(found Reading) []diff.Diff {
	deployed := c.deployed.Fields[c.name]
	showsInInputs := len(differences(c.path(), c.inState.Fields[c.name], found.Inputs[c.name], true)) > 0
	if showsInInputs {
		return differences(c.path(), deployed, found.Inputs[c.name], true)
	}
	if live, isOutput := found.Outputs[c.name]; isOutput {
		return differences(c.path(), deployed, live, isEmpty(deployed) && slices.Contains(found.Fields, c.name))
	}
	return differences(c.path(), deployed, c.inState.Fields[c.name], true)
}
