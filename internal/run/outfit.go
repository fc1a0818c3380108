package run

import (
	"sync"
	"time"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/cluster/target"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/policy"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/source"
	"github.com/belay/belay/internal/store"
)

// outfit hands a source its means for each site, and so knows of all that has been written with them.
type outfit struct {
	steps   Pipeline
	store   *store.Writer
	records stored.Stack
	permits Permits

	mu    sync.Mutex
	means map[*target.Site]source.Means
}

func (p Pipeline) newOutfit(store *store.Writer, records stored.Stack, permits Permits) *outfit {
	return &outfit{steps: p, store: store, records: records, permits: permits, means: map[*target.Site]source.Means{}}
}

func (o *outfit) on(site *target.Site) (_ source.Means, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()

	if means, made := o.means[site]; made {
		return means, nil
	}

	means := source.Means{Records: o.records, Ledger: o.store, Site: site, On: o.on}
	means.Permit = o.permits.on(site, func() inventory.Inventory {
		return o.steps.Inventory(stored.Stack{Identity: o.records.Identity})
	})
	if site.Client != nil {
		if means.Client, err = site.Client.With(cluster.Licence{Permit: means.Permit, Lease: o.store.Hold}); err != nil {
			return source.Means{}, err
		}
	}

	o.means[site] = means
	return means, nil
}

func (o *outfit) traffic(site *target.Site) policy.Traffic {
	if client := o.means[site].Client; client != nil {
		return client.Traffic
	}
	return noTraffic{}
}

func (o *outfit) blocked(site *target.Site) []policy.Write {
	if client := o.means[site].Client; client != nil {
		return client.Traffic.Blocked()
	}
	return nil
}

func (o *outfit) wrote() bool {
	for _, means := range o.means {
		if means.Client != nil && means.Client.Traffic.Any() {
			return true
		}
	}
	return false
}

// noTraffic is that of a site which is on no cluster.
type noTraffic struct{}

func (noTraffic) Sent(object.Ref) bool { return false }

func (noTraffic) Answer(object.Ref) *object.Object { return nil }

func (noTraffic) PostHooks(string) (time.Time, bool) { return time.Time{}, false }
