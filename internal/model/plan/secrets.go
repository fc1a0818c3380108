package plan

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/model/diff"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/redact"
)

// NoteSecrets finds the fields of a change's object that have a secret in them, or ever had. unjudged is the journal of a
// run that has died, if there is one.
func (c *Change) NoteSecrets(known *redact.Redactor, inv inventory.Inventory, rules diff.Rules, unjudged []Pending) {
	secrets := []*redact.Redactor{known}
	if c.ChartSecrets != nil {
		secrets = append(secrets, c.ChartSecrets)
	}
	written := cmp.Or(c.Shown, c.Sent)
	if written != nil && c.Ref.IsSecret() { // All the rest is withheld, always.
		written = &object.Object{Object: map[string]any{"metadata": written.Object["metadata"]}}
	}
	now := redact.PlacesIn(written, secrets...)
	remembered := inv.Baseline.Items[c.Ref].HeldSecret
	c.HeldSecret = remembered.With(now)

	if c.Workload != "" && c.Declared != nil {
		c.hideCopies(known)
	}

	if i := slices.IndexFunc(unjudged, func(p Pending) bool { return p.Ref == c.Ref && p.Site == c.Site }); i >= 0 {
		c.HeldSecret = c.HeldSecret.With(unjudged[i].HeldSecret)
		return
	}
	if len(c.HeldSecret) == len(remembered) && len(remembered) > 0 {
		c.MasksKnowLive = isAsRendered(c.Ref, inv, rules)
	}
}

// hideCopies has the state encrypt a workload's object that repeats a secret from elsewhere. It is not made Secret, which would
// withhold from reports all of each object that has a word like postgres in it. They mask the value itself.
func (c *Change) hideCopies(known *redact.Redactor) {
	if len(c.HeldSecret) > 0 || known.IsIn(c.Declared.Object) {
		c.Hidden = ConfidentialFields(c.Declared)
	}
}

// isAsRendered reports whether an object is just as a workload's chart last left it. The baseline has that chart's secrets.
func isAsRendered(ref object.Ref, inv inventory.Inventory, rules diff.Rules) bool {
	deployed := inv.Baseline.Items[ref]
	if deployed.Unsure || inv.Baseline.Items[deployed.Release].Rendering == nil {
		return false
	}
	return inv.InStep(deployed.Release) && len(inv.Drifted(ref, rules)) == 0
}
