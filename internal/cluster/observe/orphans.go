package observe

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/base/runlog"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/internal/model/plan"
)

// Orphans returns the objects and releases that carry the stack's mark, and that neither the state nor the set knows.
// It looks at every kind, in the namespaces that the stack uses and among what has none. What it cannot list it passes over, with
// a warning if the stack uses such a kind there.
func Orphans(
	ctx context.Context, client *cluster.Client, helm Releases, part *plan.Part, log runlog.Log,
) ([]object.Ref, error) {
	m := newMarked(client, part.Inventory.Mark)
	maps.Copy(m.known, part.Declared)
	for ref := range part.Inventory.Entries {
		m.known[ref] = true
	}
	for _, c := range part.Changes {
		m.known[c.Ref] = true
	}

	known := object.Sorted(m.known)
	s := newSearch(client, m.check)
	if err := s.listIn(ctx, namespacesOf(known)); err != nil {
		return nil, err
	}
	isUnlisted := func(ref object.Ref) bool { return s.unlisted[collectionOf(ref)] != nil }
	if i := slices.IndexFunc(known, isUnlisted); i >= 0 {
		log.Warn("could not look for objects that the state has lost: the account may not list %s objects in %s",
			known[i].Kind, where(known[i].Namespace))
	}

	m.leaveToHelm(ctx, helm)
	err := m.checkReleases(ctx, helm)
	return m.all(), err
}

// Marked returns all that carries a stack's names, whatever its backend, in the namespaces of what it declares and among what has
// none. If nothing is declared it looks in every namespace, or if the account may not, in the stack's own.
func Marked(
	ctx context.Context, client *cluster.Client, helm Releases, mark object.Mark, declared []object.Ref, own []string,
	log runlog.Log,
) ([]object.Ref, error) {
	namespaces := namespacesOf(declared)
	if len(declared) == 0 {
		namespaces = append([]string{""}, own...)
	}

	m := newMarked(client, mark)
	m.releases = slices.DeleteFunc(slices.Clone(declared), func(ref object.Ref) bool { return !ref.IsRelease() })
	s := newSearch(client, m.check)
	if err := s.listIn(ctx, namespaces); err != nil {
		return nil, err
	}
	if err := s.complete(ctx, Known{Refs: declared, IsAll: len(declared) > 0}); err != nil {
		return nil, err
	}
	if err := m.checkReleases(ctx, helm); err != nil || len(m.found) > 0 {
		return m.all(), err
	}

	if kinds := s.passedOver(); len(kinds) > 0 {
		log.Warn("could not look among these kinds, of which the files have none:%s", text.Bullets(kinds))
	}
	return nil, s.refuseBlindness(declared)
}

// marked gathers what carries a stack's mark, apart from what is known.
type marked struct {
	client  *cluster.Client
	manager string
	known   map[object.Ref]bool

	found []object.Ref
	// releases holds those whose mark is yet to be read.
	releases []object.Ref
	// members holds the objects found that name a release which the stack does not have, by that.
	members map[object.Ref][]object.Ref
}

func newMarked(client *cluster.Client, mark object.Mark) *marked {
	return &marked{client: client, manager: mark.Manager, known: map[object.Ref]bool{}, members: map[object.Ref][]object.Ref{}}
}

func (m *marked) all() []object.Ref {
	return slices.Compact(slices.SortedFunc(slices.Values(m.found), object.Compare))
}

func (m *marked) check(ref object.Ref, o metav1.Object) {
	if release, _ := object.RecordOf(ref); !release.IsZero() {
		if !m.known[release] && !slices.Contains(m.releases, release) {
			m.releases = append(m.releases, release)
		}
		return
	}
	meantToStay := object.IsHook(o) || object.Kept(o)
	if m.known[ref] || meantToStay {
		return
	}
	// The mark of another backend counts too: that may be the one that the stack has lost.
	if o.GetDeletionTimestamp() != nil || object.MarkOf(o).Manager != m.manager {
		return
	}

	m.found = append(m.found, ref)
	if release := object.ReleaseInAnnotations(o.GetAnnotations()); !release.IsZero() && !m.known[release] {
		m.members[release] = append(m.members[release], ref)
	}
}

// leaveToHelm has a release that exists stand for its objects. Those keep the stack's mark when Helm takes the release back.
func (m *marked) leaveToHelm(ctx context.Context, helm Releases) {
	for release, members := range m.members {
		if last, _ := helm.LastRevision(ctx, m.client, release); last == 0 {
			continue
		}
		m.found = slices.DeleteFunc(m.found, func(ref object.Ref) bool { return slices.Contains(members, ref) })
		if !slices.Contains(m.releases, release) {
			m.releases = append(m.releases, release)
		}
	}
}

func (m *marked) checkReleases(ctx context.Context, helm Releases) error {
	for _, ref := range m.releases {
		mark, err := helm.Mark(ctx, m.client, ref)
		if err != nil {
			return err
		}
		if mark.Manager == m.manager {
			m.found = append(m.found, ref)
		}
	}
	return nil
}
