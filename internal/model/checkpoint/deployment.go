package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Deployment is a state as Pulumi exports it, and as the engine and its service exchange it.
type Deployment struct {
	Version    int             `json:"version"`
	Features   []string        `json:"features,omitempty"`
	Deployment json.RawMessage `json:"deployment"`
}

// Deployment returns the state in that form.
func (s *State) Deployment() Deployment {
	var b bytes.Buffer
	writeDeployment(s, &b)
	return Deployment{s.version, s.features, b.Bytes()}
}

// WithDeployment returns the state of the same stack with another content.
func (s *State) WithDeployment(d Deployment) (*State, error) {
	next := &State{version: d.Version, features: d.Features, checkpoint: fields{}}
	maps.Copy(next.checkpoint, s.checkpoint)
	if d.Deployment == nil {
		return completed(next)
	}
	if err := read(d.Deployment, next, reader.deployment); err != nil {
		return nil, err
	}
	return completed(next)
}

// WrittenBy returns s with the manifest that an engine of some version would give it.
func (s *State) WrittenBy(version string, at time.Time) *State {
	magic := ""
	if version != "" {
		sum := sha256.Sum256([]byte(version))
		magic = hex.EncodeToString(sum[:])
	}

	out := *s
	out.Writer = version
	out.latest = fields{}
	maps.Copy(out.latest, s.latest)
	out.latest["manifest"] = mustJSON(struct {
		Time    time.Time `json:"time"`
		Magic   string    `json:"magic"`
		Version string    `json:"version"`
	}{at, magic, version})
	return &out
}

// A state that needs a feature has the later version, which an engine that lacks the feature refuses.
const (
	plainVersion    = 3
	featuredVersion = 4

	byteStringFeature = "byteString"
	snippetsFeature   = "snippets-prototype"
)

func featuresOf(e Entry) map[string]bool {
	return map[string]bool{
		"refreshBeforeUpdate":       e.RefreshBeforeUpdate,
		"views":                     e.ViewOf != "",
		"hooks":                     len(e.Hooks) > 0,
		"taint":                     e.Taint,
		"replaceWith":               len(e.ReplaceWith) > 0,
		"extensionParameterization": e.ExtensionRef != "",
		snippetsFeature:             e.SnippetID != "",
	}
}

// noteFeatures lists those that a state needs. One that its entries do not show stays.
func noteFeatures(s *State) {
	needed := map[string]bool{}
	for _, feature := range s.features {
		needed[feature] = true
	}
	maps.Copy(needed, featuresOf(Entry{}))
	needed[snippetsFeature] = s.latest["snippets"] != nil

	note := func(e Entry) {
		for feature, isNeeded := range featuresOf(e) {
			needed[feature] = needed[feature] || isNeeded
		}
	}
	for _, e := range s.Entries {
		note(e)
	}
	for _, op := range s.Pending {
		note(op.Resource)
	}

	maps.DeleteFunc(needed, func(_ string, isNeeded bool) bool { return !isNeeded })
	s.features = slices.Sorted(maps.Keys(needed))
	s.version = plainVersion
	if len(s.features) > 0 {
		s.version = featuredVersion
	}
}
