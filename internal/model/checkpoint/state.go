// Package checkpoint reads, edits and writes Pulumi's checkpoints without the engine.
// Whatever it does not understand, it passes through untouched.
package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

type fields = map[string]json.RawMessage

// State is one checkpoint. Edits return a new State.
type State struct {
	Entries []Entry
	// Pending holds the operations that an engine began and never saw the end of.
	Pending []Operation
	Secrets seal.Provider
	// Writer is the version of the engine that wrote the state.
	Writer string
	// KeptKey is the one that the state was read with, if any. Bytes leaves it out.
	KeptKey *KeptKey

	version  int
	features []string
	// checkpoint and latest hold the other fields at those two levels.
	checkpoint, latest fields
}

// Operation is one pending operation.
type Operation struct {
	Resource Entry  `json:"resource"`
	Type     string `json:"type"`
}

type file struct {
	Version    int      `json:"version"`
	Features   []string `json:"features,omitempty"`
	Checkpoint fields   `json:"checkpoint"`
}

// Verify checks that each entry comes after those that it refers to, and is there once.
func (s *State) Verify() error {
	seen := make(map[string]bool, len(s.Entries))
	current := make(map[string]bool, len(s.Entries))
	for _, e := range s.Entries {
		if e.URN == "" || e.Type == "" {
			return errors.New("an entry has no URN or type")
		}
		for _, needed := range slices.Concat(e.Dependencies, []string{e.Parent, e.ProviderURN()}) {
			if needed != "" && !seen[needed] {
				return fmt.Errorf("%s refers to %s, which is not there before it", e.URN, needed)
			}
		}
		if !e.Delete && current[e.URN] {
			return fmt.Errorf("%s is there twice", e.URN)
		}
		seen[e.URN] = true
		current[e.URN] = current[e.URN] || !e.Delete
	}
	return nil
}

// Bytes returns the checkpoint file.
func (s *State) Bytes() []byte {
	var b bytes.Buffer
	head := mustJSON(file{s.version, s.features, s.checkpoint})
	b.Write(bytes.TrimSuffix(head, []byte("}}")))
	if len(s.checkpoint) > 0 {
		b.WriteByte(',')
	}
	b.WriteString(`"latest":`)
	writeDeployment(s, &b)
	b.WriteString("}}")
	return b.Bytes()
}

// Export returns the state as `pulumi stack export` prints it.
func (s *State) Export() []byte {
	var indented bytes.Buffer
	_ = json.Indent(&indented, mustJSON(s.Deployment()), "", "    ") // What mustJSON returns is valid.
	return append(indented.Bytes(), '\n')
}

// writeDeployment copies the entries in by hand: encoding/json would scan each of them again at every level.
func writeDeployment(s *State, b *bytes.Buffer) {
	rest := fields{"manifest": json.RawMessage(`{"time":"0001-01-01T00:00:00Z","magic":"","version":""}`)}
	maps.Copy(rest, s.latest)
	if s.Secrets.Type != "" {
		rest["secrets_providers"] = mustJSON(s.Secrets)
	}
	if len(s.Pending) > 0 {
		rest["pending_operations"] = mustJSON(s.Pending)
	}
	b.Write(bytes.TrimSuffix(mustJSON(rest), []byte("}")))
	b.WriteString(`,"resources":[`)
	for i, e := range s.Entries {
		if i > 0 {
			b.WriteByte(',')
		}
		b.Write(e.raw)
	}
	b.WriteString("]}")
}

// Digest identifies the entries and pending operations. It leaves out the time of the write. A nil State has one.
func (s *State) Digest() string {
	if s == nil {
		return ""
	}
	h := sha256.New()
	for _, e := range s.Entries {
		h.Write(e.raw)
	}
	for _, op := range s.Pending {
		h.Write([]byte(op.Type)) // The last checkpoint before a create ends may have the very entry, as pending.
		h.Write(op.Resource.raw)
	}
	return hex.EncodeToString(h.Sum(nil))
}

// Resources returns the entries that stand for something real, by identity. A nil State has none.
func (s *State) Resources() map[object.Ref]Entry {
	all := map[object.Ref]Entry{}
	if s != nil {
		for _, e := range s.Entries {
			if !e.IsResource() {
				continue
			}
			_, taken := all[e.Ref]
			isOwner := !e.Delete && !e.Borrowed()
			if !taken || isOwner {
				all[e.Ref] = e
			}
		}
	}
	return all
}

// Patchers returns the field managers of the Patch resources on each object.
func Patchers(s *State) map[object.Ref][]string {
	patchers := map[object.Ref][]string{}
	if s != nil {
		for _, e := range s.Entries {
			if e.IsPatch() && e.Manager != "" {
				patchers[e.Ref] = append(patchers[e.Ref], e.Manager)
			}
		}
	}
	return patchers
}

// Outputs returns the stack's outputs, with secrets masked.
func (s *State) Outputs() map[string]json.RawMessage {
	outputs := s.StoredOutputs()
	for name, value := range outputs {
		if strings.Contains(string(value), secretSignature) {
			outputs[name] = mustJSON(redact.Mask)
		}
	}
	return outputs
}

// StoredOutputs returns the stack's outputs, with secrets encrypted.
func (s *State) StoredOutputs() map[string]json.RawMessage {
	if s == nil {
		return nil
	}
	i := slices.IndexFunc(s.Entries, func(e Entry) bool { return e.Type == stackType })
	if i < 0 {
		return nil
	}
	var entry struct{ Outputs fields }
	_ = json.Unmarshal(s.Entries[i].raw, &entry) // Outputs that are not a map are no outputs.
	return entry.Outputs
}

func mustJSON(v any) []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // Everything here was parsed from JSON, or is a struct of strings.
	}
	return bytes.TrimSpace(b.Bytes())
}
