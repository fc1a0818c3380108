package store

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/override"
)

// Plan is what `plan --out` saves. It holds digests, not steps: deploy plans again, and goes ahead only if everything
// comes out the same.
type Plan struct {
	Stack     checkpoint.Name `json:"stack"`
	Allow     PlanAllow       `json:"allow"`
	State     string          `json:"state"`
	Workloads string          `json:"workloads"`
	Cluster   string          `json:"cluster"`
	Live      string          `json:"live"`
	Steps     string          `json:"steps"`
	// Essence, if set, is a digest of the state that an idle refresh leaves as it is.
	Essence string `json:"essence,omitempty"`
	// Renderings holds what each chart was rendered to, by its release, since a chart may draw values at random.
	Renderings map[string]json.RawMessage `json:"renderings,omitempty"`

	// Salt is the key of the checksums in pod templates.
	Salt string `json:"salt,omitempty"`

	// Vars holds the values that were not defaults, secret ones too.
	Vars map[string]string `json:"vars,omitempty"`
	// Flagged names those among them that flags gave, and that so stay. Reset drops what earlier flags have set.
	Flagged     []string           `json:"flagged,omitempty"`
	Reset       bool               `json:"reset,omitempty"`
	Images      map[string]string  `json:"images,omitempty"`
	Only        []string           `json:"only,omitempty"`
	RerunFailed bool               `json:"rerunFailed,omitempty"`
	KeepVolumes bool               `json:"keepVolumes,omitempty"`
	Redeploy    bool               `json:"redeploy,omitempty"`
	Promotion   override.Promotion `json:"promotion,omitzero"`
	Regenerate  []string           `json:"regenerate,omitempty"`
	Scope       PlanScope          `json:"scope,omitzero"`
	// Restores is set on the plan of an undo.
	Restores int `json:"restores,omitempty"`
}

// PlanAllow is the flags that a plan was made with.
type PlanAllow struct {
	MaxShrink      string   `json:"maxShrink,omitempty"`
	MaxDeletes     string   `json:"maxDeletes,omitempty"`
	Delete         []string `json:"delete,omitempty"`
	Adopt          bool     `json:"adopt,omitempty"`
	ForceConflicts bool     `json:"forceConflicts,omitempty"`
}

// PlanScope is the resources of a program that a plan was made for, as they were named.
type PlanScope struct {
	Targets          []string `json:"targets,omitempty"`
	TargetDependents bool     `json:"targetDependents,omitempty"`
	Excludes         []string `json:"excludes,omitempty"`
	Replace          []string `json:"replace,omitempty"`
}

// Seal encrypts even the digests, since a weak secret could be guessed from one.
func (p Plan) Seal(ctx context.Context, key *seal.Key) ([]byte, error) {
	data, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	return seal.Seal(ctx, key, formatOf(planFile), nil, data)
}

// OpenPlan opens what Plan.Seal made.
func OpenPlan(ctx context.Context, keyring seal.Keyring, sealed []byte) (Plan, error) {
	var plan Plan
	data, err := seal.Open(ctx, keyring, sealed, formatOf(planFile))
	if err != nil {
		return plan, err
	}
	err = json.Unmarshal(data, &plan)
	return plan, err
}
