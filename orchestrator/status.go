package orchestrator

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/cluster/observe"
	"github.com/belay/belay/internal/model/summary"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// Status reports the last runs, the cluster on record, the lease, a freeze, the kept volumes, and the images and charts that the
// stack runs. It needs no cluster, and the passphrase only for those, and for the values that flags have set.
func (o *Orchestrator) Status(ctx context.Context) (*result.Report, error) {
	return o.do(ctx, report.Command{Verb: "status", ReadOnly: true}, status)
}

func status(ctx context.Context, s *session) error {
	reader, err := s.backend.Open(ctx)
	if err != nil {
		return err
	}
	runs, runsErr := reader.Records.Runs(ctx)
	holder, leaseErr := reader.Locks.Holder(ctx)
	identity, identityErr := reader.Identity(ctx)
	journal, journalErr := reader.Journal(ctx)
	locks, locksErr := reader.Locks.OfEngine(ctx)
	volumes, volumesErr := reader.Records.Volumes(ctx)
	frozen, freezeErr := reader.Records.Freeze(ctx)
	if err := cmp.Or(runsErr, leaseErr, identityErr, journalErr, locksErr, volumesErr, freezeErr); err != nil {
		return err
	}

	s.result.Freeze = frozen
	showOverrides(ctx, s, reader)
	s.Report.Lease = (*result.Lease)(holder)
	for _, past := range runs {
		s.Report.Runs = append(s.Report.Runs, result.Run{Command: past.Command, Who: past.Who, Time: past.Time, Commit: past.Commit,
			Outcome: result.Outcome(past.Outcome)})
	}
	for _, volume := range volumes {
		s.Report.Volumes = append(s.Report.Volumes,
			result.KeptVolume{Name: volume.Name, Claim: volume.Claim.String(), Revision: volume.Revision, Time: volume.Time})
	}
	if uid := cmp.Or(identity.UID, s.stack.Cluster.UID); uid != "" {
		s.Report.Cluster = &result.Cluster{UID: uid}
	}

	switch {
	case holder != nil:
	case journal != nil:
		s.Warn("the last run did not finish; the next deploy or refresh settles it")
	case len(locks) > 0 && !locks[0].TakenByBelay():
		s.Warn("the stack is locked by a pulumi run that is not belay's: %s", locks[0])
	}

	switch current, err := reader.State(ctx); {
	case fault.Is(err, fault.DamagedState):
		s.Warn("%v", err)
		s.result.Summarize("the state needs a rollback")
	case err != nil:
		return err
	case current == nil:
		s.result.Summarize("not deployed yet")
	default:
		s.result.Summarize("%s in the state", text.Count(len(current.Resources()), "entry"))
		if err := showVersions(ctx, s, reader); err != nil {
			s.Warn("cannot show the images and charts: %v", err)
		}
	}
	return nil
}

// showVersions gives the report what the stack runs.
func showVersions(ctx context.Context, s *session, reader *store.Reader) error {
	versions, err := versionsOf(ctx, s, reader)
	s.Report.LiveImages = versions.Images
	s.Report.Charts = versions.Charts
	return err
}

// versionsOf goes by the state if plain Pulumi has written that last. Otherwise the newest revision has seen what is live, even
// after a failure, and without that the baseline has what was deployed.
func versionsOf(ctx context.Context, s *session, reader *store.Reader) (summary.Versions, error) {
	stack, err := reader.Load(ctx)
	if err != nil {
		return summary.Versions{}, err
	}
	if s.traits().SharesState && stack.Baseline.State != stack.State.Digest() {
		declared, err := observe.Declared(ctx, stack.State, stack.Key)
		return summary.VersionsOf(declared, nil, s.Redactor), err
	}

	deployed := summary.VersionsOf(stack.Baseline, nil, s.Redactor)
	history, err := reader.Revisions.History(ctx)
	hasDeployed := len(history) > 0 && len(stack.Baseline.Items) > 0
	if err != nil || !hasDeployed {
		return deployed, err
	}
	newest, err := reader.Revisions.Entry(ctx, history.Newest())
	if len(newest.Versions.Images)+len(newest.Versions.Charts) == 0 {
		return deployed, err
	}
	return newest.Versions, nil
}
