package plan

import (
	"slices"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// Secrets says what of an object must stay out of reports, and out of the state.
type Secrets struct {
	// Withheld keeps all values but the metadata's out of reports.
	Withheld bool
	// Masks hides a chart's values inside the others, and Reach says which versions of the object they know.
	Masks []*redact.Redactor
	Reach Reach
	// Held holds the fields that have a secret in them, or ever had.
	Held redact.Places
	// Hidden lists the top-level fields that the state must encrypt.
	Hidden []string
}

// Reach says which versions of an object some masks know the secrets of. In any other, a field that has ever held a secret
// is hidden whole.
type Reach int

// The reaches.
const (
	// Desired is for masks that know what is to be written, or what was deployed.
	Desired Reach = iota
	// DesiredAndLive is for an object that is just as a workload's chart last left it.
	DesiredAndLive
	// Neither is for an object that only Helm has rendered.
	Neither
)

// FindSecrets notes the fields that have one of some secrets in them, or the mask, in a version of the object.
func (c *Change) FindSecrets(written *object.Object, secrets *redact.Redactor) {
	if written != nil && c.Ref.IsSecret() { // All the rest is withheld, always.
		written = &object.Object{Object: map[string]any{"metadata": written.Object["metadata"]}}
	}
	c.Secrets.Held = c.Secrets.Held.With(redact.PlacesIn(written, secrets))
}

// NoteSecrets adds the fields that have one of the run's secrets in them, or ever had any. unjudged is the journal of a run that
// has died, if there is one.
func (c *Change) NoteSecrets(known *redact.Redactor, inv inventory.Inventory, rules diff.Rules, unjudged []Pending) {
	remembered := inv.Baseline.Items[c.Ref].HeldSecret
	c.FindSecrets(c.Desired, known)
	c.Secrets.Held = c.Secrets.Held.With(remembered)
	if c.Origin.Workload != "" && c.Desired != nil {
		c.hideCopies(known)
	}

	if i := slices.IndexFunc(unjudged, func(p Pending) bool { return p.Ref == c.Ref }); i >= 0 {
		c.Secrets.Held = c.Secrets.Held.With(unjudged[i].HeldSecret)
		return
	}
	heldBefore := len(remembered) > 0 && len(c.Secrets.Held) == len(remembered)
	if heldBefore && isAsRendered(c.Ref, inv, rules) {
		c.Secrets.Reach = DesiredAndLive
	}
}

// hideCopies has the state encrypt a workload's object that repeats a secret from elsewhere. It is not Withheld, which would
// keep out of reports all of each object that has a word like postgres in it. They mask the value itself.
func (c *Change) hideCopies(known *redact.Redactor) {
	if len(c.Secrets.Held) > 0 || known.IsIn(c.Desired.Object) {
		c.Secrets.Hidden = ConfidentialFields(c.Desired)
	}
}

// isAsRendered reports whether an object is just as a workload's chart last left it. The baseline has that chart's secrets.
func isAsRendered(ref object.Ref, inv inventory.Inventory, rules diff.Rules) bool {
	deployed := inv.Baseline.Items[ref]
	if deployed.Tainted || inv.Baseline.Items[deployed.Release].Rendering == nil {
		return false
	}
	return inv.InStep(deployed.Release) && len(inv.Drifted(ref, rules)) == 0
}
