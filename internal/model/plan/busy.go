package plan

import (
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
)

// helmPatience is how long an operation of Helm's own is taken to be running, at the least.
const helmPatience = 10 * time.Minute

// RefuseBusy returns an error while a Helm that is not belay's may be working on a release that the part changes or deletes.
// Helm has no lease, so only a revision's age tells that its run has died. timeout is how long a deploy of the stack may wait.
func (p *Part) RefuseBusy(now time.Time, timeout time.Duration) error {
	limit := max(helmPatience, timeout)
	for _, c := range p.Changes {
		found := p.Inventory.Releases[c.Ref]
		switch {
		case c.Action == Drop, found.BusySince.IsZero():
			continue
		case isLeftByOwnRun(c.Ref, p.Inventory):
			continue
		}

		if age := now.Sub(found.BusySince); age < limit {
			return fault.New(fault.Lease, "Helm may be working on %s: its revision %d has been %s for %s",
				c.Ref, found.Revision, found.Trouble, age.Round(time.Second)).
				WithHint("Once that has ended, run %s. If Helm has died, belay takes the release over in %s, or at once after "+
					"`kubectl delete %s -n %s sh.helm.release.v1.%s.v%d`.",
					fault.Retry(), (limit - age).Round(time.Second), found.RecordKind, c.Ref.Namespace, c.Ref.Name, found.Revision)
		}
	}
	return nil
}

// isLeftByOwnRun is for a revision that a program has had Helm begin, which leaves no mark on it. That the baseline has its
// number is not enough: a baseline that was taken from the state has that of whatever revision was the last.
func isLeftByOwnRun(release object.Ref, inv inventory.Inventory) bool {
	deployed := inv.Baseline.Items[release]
	switch {
	case inv.Entries[release].IsRecord():
		return false // A workload's revisions have the mark.
	case deployed.Revision == 0:
		return inv.Tracks(release) // The run died before its generated name was known.
	default:
		return deployed.Tainted && deployed.Revision == inv.Releases[release].Revision
	}
}
