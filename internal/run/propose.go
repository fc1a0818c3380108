package run

import (
	"context"
	"errors"
	"time"

	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/source"
)

// Propose has a source observe the cluster and work out its changes, and adds what the cluster itself would delete
// because of them. refreshed says whether a source that asks for a refresh first has had one.
func (p Pipeline) Propose(
	ctx context.Context, from source.Source, records stored.Stack, refreshed bool,
) (*source.Proposal, error) {
	proposal, err := from.Propose(ctx, p.basis(records, refreshed))
	if err != nil {
		return nil, err
	}

	proposal.Site = p.Target.Home()
	for _, part := range proposal.Parts() {
		if err := p.complete(ctx, part, records.Journal); err != nil {
			return nil, err
		}
	}

	if proposal.Review != nil && proposal.Review() {
		return p.Propose(ctx, from, records, refreshed)
	}
	return proposal, p.checkProtections(proposal)
}

func (p Pipeline) basis(records stored.Stack, refreshed bool) source.Basis {
	inv := p.Inventory(records)
	return source.Basis{
		Records: records, Inventory: inv, Rules: p.rules(inv, records.State), Client: p.Target.Client(), Unrefreshed: !refreshed,
		Ready: func(key *seal.Key) *checkpoint.State { return p.forEngine(records.State, key) },
		On: func(site *target.Site) source.Basis {
			basis := p.basis(site.View(records), refreshed)
			basis.Client = site.Client
			return basis
		},
	}
}

func (p Pipeline) complete(ctx context.Context, part *source.Part, unjudged *stored.Journal) error {
	if err := observe.Certain(part.Inventory); err != nil {
		return err
	}
	if err := observe.Pruning(ctx, part.Site.Client, part.Set); err != nil {
		return err
	}

	pending := ptr.Deref(unjudged, stored.Journal{}).Pending
	for _, c := range part.Changes {
		c.NoteLostValues(part.Rules)
		c.NoteSecrets(p.Redactor, part.Inventory, part.Rules, pending)
	}
	return observe.Cascade(ctx, part.Site.Client, part.Set, part.Inventory, p.Log)
}

// ProposeNext is Propose for a later round. An operator that the last round has installed gets until timeout to bring
// the kinds that this one needs.
func (p Pipeline) ProposeNext(
	ctx context.Context, from source.Source, records stored.Stack, timeout time.Duration,
) (*source.Proposal, error) {
	p.Log.Phase("plan")
	deadline := time.Now().Add(timeout)
	for {
		if err := p.Target.Prove(ctx, records); err != nil {
			return nil, err
		}

		proposal, err := p.Propose(ctx, from, records, true)
		if _, blocked := errors.AsType[*source.Blocked](err); !blocked || time.Now().After(deadline) {
			return proposal, err
		}
		p.Log.Progress("waiting: " + err.Error())
		time.Sleep(time.Second)
	}
}

// WarnOfOrphans looks for objects that the stack has made and lost track of.
func (p Pipeline) WarnOfOrphans(ctx context.Context, proposal *source.Proposal) {
	if p.Target.Client() == nil || p.Project { // A project marks nothing.
		return
	}

	orphans, err := observe.Orphans(ctx, p.Target.Client(), proposal.Set, proposal.Inventory, p.Log)
	if err != nil {
		p.Log.Warn("could not look for objects that the state has lost: %v", err)
	}
	if len(orphans) > 0 {
		p.Log.Warn("these carry the stack's mark, but neither its state nor its files know them, so no deploy or destroy will "+
			"touch them. They were forgotten, or the backend is an older copy or another one. Declare them again, or delete them:%s",
			text.Bullets(orphans))
	}
}
