package store_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal/sealtest"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/model/checkpoint/checkpointtest"
	"github.com/belay/belay/internal/model/inventory"
	"github.com/belay/belay/internal/model/object"
	ot "github.com/belay/belay/internal/model/object/objecttest"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/stored"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/bucket"
	"github.com/belay/belay/internal/store/bucket/buckettest"
	"github.com/belay/belay/internal/store/lease"
)

const (
	folder      = "belay/shop/dev/"
	stateKey    = ".pulumi/stacks/shop/dev.json"
	journalKey  = folder + "intent.json"
	identityKey = folder + "identity.json"
	baselineKey = folder + "baseline"
	runsKey     = folder + "runs.json"
	lockFolder  = ".pulumi/locks/organization/shop/dev/"
)

func snapshotKey(id int) string { return fmt.Sprintf("%ssnapshots/%08d.snapshot", folder, id) }

// stack is a backend, and a cluster of ConfigMaps.
type stack struct {
	t        *testing.T
	memory   *buckettest.Memory
	settings store.Settings
	keyring  sealtest.Keyring
	log      warnings

	// cluster is the cluster's UID, and live gives that of each object.
	cluster string
	live    map[object.Ref]string
}

// newStack returns a stack on which the verbs have run.
func newStack(t *testing.T, verbs ...verb) *stack {
	s := &stack{t: t, memory: &buckettest.Memory{}, keyring: checkpointtest.Keyring, cluster: "first", live: map[object.Ref]string{}}
	// No heartbeat falls into a test, so a run makes the same writes each time.
	timing := lease.Timing{Heartbeat: time.Hour, GiveUp: 2 * time.Hour, Expiry: 3 * time.Hour}
	s.settings = store.Settings{Name: checkpointtest.Name(), Keep: 30, Timing: timing}
	s.must(verbs...)
	return s
}

func (s *stack) clone(t *testing.T) *stack {
	clone := newStack(t)
	clone.cluster, clone.live = s.cluster, maps.Clone(s.live)
	for key, content := range s.memory.Contents("") {
		clone.put(key, content)
	}
	return clone
}

type warnings []string

func (*warnings) Phase(string) {}

func (*warnings) Progress(string) {}

func (*warnings) Awaiting(string, string, bool) {}

func (w *warnings) Warn(format string, args ...any) {
	*w = append(*w, fault.Sprintf(word, format, args...))
}

func word(c fault.Command) string {
	return "`" + strings.Join(append([]string{c.Verb}, c.Flags...), " ") + "`"
}

func (s *stack) open(b bucket.Bucket) *store.Reader {
	return store.Open(b, s.keyring, s.settings, &s.log)
}

func (s *stack) reader() *store.Reader { return s.open(s.memory) }

func (s *stack) load() stored.Stack {
	s.t.Helper()
	stack, err := s.reader().Load(s.t.Context())
	require.NoError(s.t, err)
	return stack
}

func (s *stack) snapshots() []store.Snapshot {
	s.t.Helper()
	snapshots, err := s.reader().Snapshots.List(s.t.Context())
	require.NoError(s.t, err)
	return snapshots
}

func (s *stack) get(key string) string { return s.memory.Contents(key)[key] }

func (s *stack) put(key, content string) {
	require.NoError(s.t, s.memory.Write(s.t.Context(), key, []byte(content)))
}

func (s *stack) remove(key string) { require.NoError(s.t, s.memory.Delete(s.t.Context(), key)) }

func (s *stack) must(verbs ...verb) {
	s.t.Helper()
	for _, v := range verbs {
		require.NoError(s.t, s.run(s.memory, v))
	}
}

// run holds the lease around a verb. As for a user, what fails in the release does not change the outcome.
func (s *stack) run(b bucket.Bucket, v verb) error {
	ctx := s.t.Context()
	w, err := s.open(b).Acquire(ctx, store.Claim{Who: "test", Command: "deploy", Lost: func(error) {}})
	if w != nil {
		defer func() { _ = w.Release(ctx, store.Run{Command: "deploy", Outcome: "ok"}) }()
	}
	if err != nil {
		return err
	}
	return v(session{stack: s, ctx: ctx, bucket: b, w: w})
}

// A verb uses the store as the orchestrator's of the same name does.
type verb func(session) error

type session struct {
	*stack
	ctx    context.Context
	bucket bucket.Bucket
	w      *store.Writer
}

func refs(names ...string) map[object.Ref]bool {
	all := map[object.Ref]bool{}
	for _, name := range names {
		all[ot.ConfigMap(name)] = true
	}
	return all
}

func deploy(names ...string) verb {
	return func(s session) error {
		stack, err := s.apply(names)
		if err != nil {
			return err
		}
		_, err = s.w.Commit(s.ctx, store.Commit{Stack: s.settle(stack), After: "after deploy"})
		return err
	}
}

// deadDeploy changes the cluster, and leaves its journal.
func deadDeploy(names ...string) verb {
	return func(s session) error {
		_, err := s.apply(names)
		return err
	}
}

func (s session) apply(names []string) (stored.Stack, error) {
	stack, err := s.recovered()
	if err == nil {
		stack, err = s.w.WithKey(s.ctx, stack)
	}
	if err != nil {
		return stack, err
	}

	stack.State, stack.Identity.UID = cmp.Or(stack.State, checkpointtest.New()), s.cluster
	stack.Journal = &stored.Journal{Pending: changesTo(stack, refs(names...))}
	if stack, err = s.w.Journal(s.ctx, stack, "before deploy"); err != nil {
		return stack, err
	}

	for _, p := range stack.Journal.Pending {
		s.live[p.Ref] = s.cluster + "-" + p.Ref.Name
		if p.Action == plan.Delete {
			delete(s.live, p.Ref)
		}
	}
	return stack, nil
}

func changesTo(stack stored.Stack, declared map[object.Ref]bool) []plan.Pending {
	var pending []plan.Pending
	for _, ref := range object.Sorted(declared) {
		if item, known := stack.Baseline.Items[ref]; !known || item.Tainted {
			pending = append(pending, plan.Pending{Action: plan.Update, Ref: ref})
		}
	}
	for _, ref := range object.Sorted(stack.State.Resources()) {
		if !declared[ref] {
			pending = append(pending, plan.Pending{Action: plan.Delete, Ref: ref})
		}
	}
	return pending
}

// settle records what has become of the objects that the journal names, and of no other.
func (s session) settle(stack stored.Stack) stored.Stack {
	pending := stack.Journal.Pending
	stack.Journal = nil
	for _, p := range pending {
		stack = s.asLive(stack, p.Ref)
	}
	return stack
}

func (s session) asLive(stack stored.Stack, ref object.Ref) stored.Stack {
	stack = stack.Without(map[object.Ref]bool{ref: true})
	if uid := s.live[ref]; uid != "" {
		marked := ot.Live(ref, uid).Annotated(object.AnnotationBackend, stack.Identity.Backend).Build()
		outputs, _ := marked.MarshalJSON()
		stack.State = stack.State.With(checkpointtest.With(checkpointtest.Entry(ref, uid), "outputs", string(outputs)))
		stack.Baseline.Items[ref] = inventory.Item{Ref: ref, UID: uid}
	}
	return stack
}

func (s session) withRefreshJudged() (stored.Stack, error) {
	stack, err := s.w.Load(s.ctx)
	if err != nil || !stack.Journal.IsRefresh() {
		return stack, err
	}

	after, err := s.w.Reread(s.ctx)
	if err != nil {
		return stack, err
	}
	return s.judgeRefresh(stack, after)
}

func (s session) recovered() (stored.Stack, error) {
	stack, err := s.withRefreshJudged()
	if err != nil || !stack.Journal.IsApply() {
		return stack, err
	}
	return s.w.Commit(s.ctx, store.Commit{Stack: s.settle(stack), Before: "before recovery", After: "after recovery"})
}

// refresh has the engine drop the named entries. It is rolled back if any of their objects is there.
func refresh(dropped ...string) verb {
	return func(s session) error {
		stack, err := s.runRefresh(dropped)
		if err != nil {
			return err
		}

		after, err := s.w.Reclaim(s.ctx)
		if err == nil && len(stack.State.Lost(after)) > 0 {
			err = s.w.NoteRefreshed(s.ctx)
		}
		if err == nil {
			_, err = s.judgeRefresh(stack, after)
		}
		return err
	}
}

// deadRefresh leaves what the engine wrote unjudged.
func deadRefresh(dropped ...string) verb {
	return func(s session) error {
		_, err := s.runRefresh(dropped)
		return err
	}
}

func (s session) runRefresh(dropped []string) (stored.Stack, error) {
	stack, err := s.recovered()
	if err != nil {
		return stack, err
	}
	stack.Journal = &stored.Journal{Refresh: &stored.Refresh{MaxShrink: 9}}
	if stack, err = s.w.Journal(s.ctx, stack, "before refresh"); err != nil {
		return stack, err
	}

	loan, err := s.w.Lend(s.ctx)
	if err == nil {
		err = loan.Started(stored.Process{PID: 7, Hostname: "runner"})
	}
	if err != nil {
		return stack, err
	}

	// The engine notes the time in each entry that it has read.
	read := stack.State.WithoutResources(refs(dropped...)).Map(func(e checkpoint.Entry) checkpoint.Entry {
		return checkpointtest.With(e, "modified", fmt.Sprintf("%q", loan.Message))
	})
	return stack, store.StateFile{Bucket: s.bucket, Name: stack.Name}.Write(s.ctx, read)
}

func (s session) judgeRefresh(before stored.Stack, after *checkpoint.State) (stored.Stack, error) {
	next := before
	next.Journal = nil
	if !slices.ContainsFunc(before.State.Lost(after), func(e checkpoint.Entry) bool { return s.live[e.Ref] != "" }) {
		next.State = after
		return s.w.Commit(s.ctx, store.Commit{Stack: next, After: "after refresh"})
	}

	if foreign, err := s.w.WrittenByOthers(s.ctx, before.State); err != nil || foreign {
		return next, cmp.Or(err, error(fault.New(fault.ForeignWrite, "someone else has written the state")))
	}
	_, _ = s.w.Reject(s.ctx, before.Key, "rejected refresh") // Restoring matters more.
	return s.w.Commit(s.ctx, store.Commit{Stack: next})
}

// forget with no names drops all. A name that has no entry leaves nothing to do.
func forget(names ...string) verb {
	return func(s session) error {
		stack, err := s.withRefreshJudged()
		if err != nil {
			return err
		}

		known := map[object.Ref]bool{}
		for _, ref := range slices.Concat(object.Sorted(stack.State.Resources()), object.Sorted(stack.Baseline.Items)) {
			known[ref] = true
		}
		if stack.Journal != nil {
			for _, pending := range stack.Journal.Pending {
				known[pending.Ref] = true
			}
		}
		if slices.ContainsFunc(names, func(name string) bool { return !known[ot.ConfigMap(name)] }) {
			return nil
		}

		next := stack.Without(refs(names...))
		if len(names) == 0 {
			next = stack.Without(known)
			next.Journal, next.Identity = nil, next.Identity.Unbound()
		}
		_, err = s.w.Commit(s.ctx, store.Commit{Stack: next, Before: "before forget", After: "after forget"})
		return err
	}
}

func rebind(s session) error {
	next, err := s.w.Load(s.ctx)
	if err != nil || next.Identity.UID == s.cluster {
		return err
	}

	next.Identity = stored.Identity{UID: s.cluster, Backend: next.Identity.Backend}
	for _, ref := range object.Sorted(next.State.Resources()) {
		next = s.asLive(next, ref)
	}
	_, err = s.w.Commit(s.ctx, store.Commit{Stack: next, Before: "before rebind", After: "after rebind"})
	return err
}

func rollback(id string) verb {
	return func(s session) error {
		current, err := s.w.Salvage(s.ctx)
		if err != nil {
			return err
		}
		saved, snapshot, err := s.w.Snapshots.Open(s.ctx, id)
		if err != nil {
			return err
		}

		next := current
		next.State, next.Identity.UID = saved, cmp.Or(snapshot.Cluster, current.Identity.UID)
		if next, err = s.w.WithKey(s.ctx, next); err != nil {
			return err
		}

		commit := store.Commit{Stack: next, Before: "before rollback", After: "after rollback"}
		if current.Journal.IsRefresh() {
			commit.Journal = nil
		}
		if current.State == nil || current.Journal.IsRefresh() || current.Journal.IsDamaged() {
			commit.Before, commit.Reject = "unjudged refresh", true
		}
		_, err = s.w.Commit(s.ctx, commit)
		return err
	}
}

// moveTo leads the config to another cluster, to which the named objects were restored.
func moveTo(cluster string, names ...string) verb {
	return func(s session) error {
		s.cluster, s.live = cluster, map[object.Ref]string{}
		for ref := range refs(names...) {
			s.live[ref] = cluster + "-" + ref.Name
		}
		return nil
	}
}

func deleteByHand(name string) verb {
	return func(s session) error {
		delete(s.live, ot.ConfigMap(name))
		return nil
	}
}

// summary is what matters of a stack's records: the UIDs in the state and the baseline, and that of the cluster.
type summary struct {
	State, Baseline, Cluster string
	Journal                  bool
}

func summarize(stack stored.Stack) summary {
	var items []string
	for _, ref := range object.Sorted(stack.Baseline.Items) {
		items = append(items, stack.Baseline.Items[ref].UID)
	}
	return summary{uids(stack.State), strings.Join(items, " "), stack.Identity.UID, stack.Journal != nil}
}

func uids(s *checkpoint.State) string {
	var all []string
	entries := s.Resources()
	for _, ref := range object.Sorted(entries) {
		all = append(all, entries[ref].UID)
	}
	return strings.Join(all, " ")
}
