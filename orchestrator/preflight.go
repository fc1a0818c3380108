package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/render"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
	"github.com/belay/belay/preflight"
)

// Preflight runs the checks that come before a deploy, and nothing else.
func (o *Orchestrator) Preflight(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, "preflight", func(ctx context.Context, r *run) error {
		workloads, err := r.render(ctx)
		if err != nil {
			return err
		}
		if err := r.read(ctx); err != nil {
			return err
		}
		if err := r.preflight(ctx, workloads); err != nil {
			return err
		}
		if err := r.checkPermissions(ctx, workloads, "get", "create", "patch"); err != nil {
			return err
		}
		r.summarize("every check passed")
		return nil
	})
}

// read is how a verb starts that takes no lease.
func (r *run) read(ctx context.Context) error {
	r.phase("load")
	if err := r.open(ctx, false); err != nil {
		return err
	}
	return r.load(ctx)
}

// begin is how a verb starts that may write, and needs the cluster. It finishes what a dead run left.
func (r *run) begin(ctx context.Context, workloads []*render.Workload) error {
	if err := r.acquire(ctx); err != nil {
		return err
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	// That judgement does not wait for the cluster: without evidence, the state is restored.
	if err := r.finishRefresh(ctx); err != nil {
		return err
	}
	if err := r.preflight(ctx, workloads); err != nil {
		return err
	}
	return r.finishApply(ctx)
}

// beginEdit is how a verb starts that edits the state of a stack whose cluster may be gone.
func (r *run) beginEdit(ctx context.Context) error {
	if err := r.requireOwn(); err != nil {
		return err
	}
	if err := r.acquire(ctx); err != nil {
		return err
	}
	if err := r.load(ctx); err != nil {
		return err
	}
	return r.requireState()
}

func (r *run) preflight(ctx context.Context, workloads []*render.Workload) error {
	r.phase("preflight")
	r.workloads = workloads
	err := r.prove(ctx, r.options.PreflightTimeout)
	if fault, ok := errors.AsType[*result.Error](err); ok && r.gkeBusy != "" {
		return &result.Error{Reason: fault.Reason, Message: fault.Message + "\n" + r.gkeBusy, Hint: fault.Hint}
	}
	return err
}

// prove returns nil if each cluster answers, and is the stack's own.
func (r *run) prove(ctx context.Context, timeout time.Duration) error {
	if err := r.connect(ctx); err != nil {
		return err
	}
	if r.stack.GKE != nil {
		cluster, err := r.proveGKE(ctx, timeout)
		r.report.Cluster = &cluster
		return err
	}
	for _, s := range r.sites {
		cluster, err := preflight.Run(ctx, s.client, r.expectation(s), timeout, r.progress)
		if cluster.Server = r.redactor.Redact(cluster.Server); r.report.Cluster == nil || len(r.sites) == 1 && err == nil {
			r.report.Cluster = &cluster
		}
		if err != nil && s.provider != "" {
			return fmt.Errorf("the provider %s: %w", state.NameOf(s.provider), err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) expectation(s *site) kube.Expectation {
	expect := kube.Expectation{Kinds: map[schema.GroupKind]bool{}}
	for _, e := range r.entriesAt(s) {
		expect.Kinds[e.Ref.GroupKind()] = true
	}
	for _, item := range r.baseline.Items {
		if item.Provider == s.provider {
			expect.Kinds[item.Ref.GroupKind()] = true
		}
	}
	for _, w := range r.workloads {
		for _, o := range w.Objects {
			expect.Kinds[o.GroupVersionKind().GroupKind()] = true
		}
	}
	if s.configured {
		expect.Pinned = r.stack.Cluster.UID
	}
	if r.report.Command == "rebind" {
		return expect
	}
	if s.provider == "" {
		expect.Recorded = r.identity.UID
		// Within a run the cluster must stay the same, even before anything is on record.
		if r.report.Cluster != nil {
			expect.Recorded = cmp.Or(expect.Recorded, r.report.Cluster.UID)
		}
	}
	r.addWitnesses(&expect, s)
	return expect
}

// addWitnesses lists the objects that prove a cluster. Those that are meant to go cannot.
func (r *run) addWitnesses(expect *kube.Expectation, s *site) {
	leaving := map[object.Ref]bool{}
	if r.intent != nil {
		for _, touch := range r.intent.Touches {
			leaving[touch.Ref] = touch.Op == result.Delete || touch.Op == result.Replace || touch.Ref.IsRelease()
		}
	}
	expect.Objects, expect.Emptied = map[object.Ref]string{}, len(leaving) > 0
	for ref, item := range r.baseline.Items {
		if item.UID != "" && s.provider == "" && !leaving[ref] && !leaving[item.Release] && (item.Fields == nil || !object.SelfDeleting(item.Object())) {
			expect.Objects[ref] = item.UID
		}
	}
	for _, e := range r.entriesAt(s) {
		switch {
		case leaving[e.Ref] || e.SelfDeleting:
		case e.Ref.IsRelease():
			expect.Releases = append(expect.Releases, e.Ref)
		case e.UID != "":
			expect.Objects[e.Ref] = e.UID
		}
	}
}

func (r *run) entriesAt(s *site) []state.Entry {
	var entries []state.Entry
	if r.state != nil {
		for _, e := range r.state.Entries {
			if s.holds(e) {
				entries = append(entries, e)
			}
		}
	}
	return entries
}

// checkPermissions asks for the given verbs on what is declared, and for reading what is tracked.
func (r *run) checkPermissions(ctx context.Context, workloads []*render.Workload, verbs ...string) error {
	for _, s := range r.sites {
		var needs []kube.Need
		for _, e := range r.entriesAt(s) {
			if e.Ref.IsRelease() {
				needs = append(needs, kube.Needs(e.Ref, "list")...)
			} else {
				needs = append(needs, kube.Needs(e.Ref, "get")...)
			}
		}
		for _, w := range workloads {
			if w.Chart != nil {
				needs = append(needs, kube.Needs(w.Chart.Ref, "list")...)
			}
			for _, o := range w.Objects {
				ref := object.RefOf(o.Object)
				if ref.Namespace = cmp.Or(ref.Namespace, w.Namespace); !s.client.API().Kinds[ref.GroupKind()].Namespaced {
					ref.Namespace = ""
				}
				needs = append(needs, kube.Needs(ref, verbs...)...)
			}
		}
		if err := preflight.Permissions(ctx, s.client, needs); err != nil {
			return err
		}
	}
	return nil
}
