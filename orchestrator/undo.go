package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/source/render"
	"github.com/belay/belay/internal/source/workload"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/orchestrator/result"
)

// UndoOptions tunes Undo.
type UndoOptions struct {
	// To is the revision to deploy. The default is the last good one before the newest.
	To int
	// DryRun only shows the changes, as Plan does. Out, if set, is then a file to save them in, for Plan.
	DryRun    bool
	Out, Plan string

	// The rest is as in DeployOptions.
	Allow                                Allow
	Only                                 []string
	RerunFailed, FailFast, UndoOnFailure bool
}

// Undo deploys an earlier revision, with every guard of Deploy. It needs no source file and no chart repository. It does
// not run Jobs again, take a definition back or bring back data, and the report's warnings say where that matters.
func (o *Orchestrator) Undo(ctx context.Context, options UndoOptions) (*result.Report, error) {
	asked := request{allow: options.Allow, only: options.Only, rerunFailed: options.RerunFailed, failFast: options.FailFast,
		undoOnFailure: options.UndoOnFailure}
	typed := asked.typed("undo").withNumber("--to", options.To).withSwitch("--dry-run", options.DryRun).
		withFlag("--out", options.Out).withFlag("--plan", options.Plan)
	typed.readOnly = options.DryRun

	return o.do(ctx, typed, func(ctx context.Context, r *session) error {
		if options.Out != "" && !options.DryRun || options.Plan != "" && options.DryRun {
			return fault.New(fault.Input, "--out goes with --dry-run, and --plan without").
				WithHint("Save a plan with %s.", fault.Run("undo", "--dry-run", "--out", "undo.plan"))
		}
		o, asked, err := o.settle(ctx, r, asked, options.Plan)
		if err := cmp.Or(err, o.requireOwn()); err != nil {
			return err
		}

		batch, leftOut, err := o.batchToUndo(ctx, r)
		switch {
		case err != nil:
			return err
		case leftOut != "":
			r.summarize("left as it is: %s", leftOut)
			return nil
		case options.DryRun:
			return o.planUndo(ctx, r, asked, options)
		default:
			return o.undo(ctx, r, asked, cmp.Or(options.To, asked.saved.Restores), batch)
		}
	})
}

func (o *Orchestrator) undo(ctx context.Context, r *session, asked request, to int, batch string) error {
	// The steps come second: they are told what is to be deployed, and only the backend knows.
	stack, loaded, err := o.acquire(ctx, r, run.Pipeline{})
	if err != nil {
		return err
	}
	earlier, err := o.recallChosen(ctx, r, stack.store.Reader, to, asked.only)
	if err != nil {
		return err
	}
	if stack.steps, err = o.pipeline(r, workload.Declares(earlier.workloads)...); err != nil {
		return err
	}

	asked.cluster, asked.limits.heading = earlier.cluster, earlier.heading(asked, "back to")
	asked.findsOrphans = true
	revision := earlier.restoredBy(o.revisionOf(ctx, r, asked))
	revision.Batch = cmp.Or(batch, revision.Batch)
	stack = stack.recording(revision)
	err = stack.deploy(ctx, o.undoSource(r, stack.steps, earlier, asked), loaded, asked)
	r.summarize("%s%s", earlier.heading(asked, "back at"), r.tally(true))
	return o.afterwards(ctx, stack, asked, err)
}

func (o *Orchestrator) planUndo(ctx context.Context, r *session, asked request, options UndoOptions) error {
	store, loaded, err := o.read(ctx, r)
	if err != nil {
		return err
	}
	earlier, err := o.recallChosen(ctx, r, store, options.To, asked.only)
	if err != nil {
		return err
	}
	steps, err := o.pipeline(r, workload.Declares(earlier.workloads)...)
	if err != nil {
		return err
	}

	asked.cluster = earlier.cluster
	err = planner{run: r, steps: steps, store: store, out: options.Out, restores: earlier.ID}.
		plan(ctx, o.undoSource(r, steps, earlier, asked), loaded, asked)
	r.summarize("%s%s", earlier.heading(asked, "back to"), r.tally(false))
	return err
}

// recalled is an earlier revision, ready to be deployed.
type recalled struct {
	store.Entry
	workloads []*render.Workload
	undo      *workload.Undo
	// cluster is the only one that it may go to, unless the user has named the revision.
	cluster string
}

// heading goes before the tally of an undo.
func (e recalled) heading(asked request, words string) string {
	return strings.TrimLeft(fmt.Sprintf("%s %s revision %d: ", strings.Join(asked.only, ", "), words, e.ID), " ")
}

func (e recalled) restoredBy(revision store.Entry) store.Entry {
	revision.Command, revision.Restores, revision.Vars, revision.Images = "undo", e.ID, e.Vars, e.Images
	return revision
}

// recallChosen returns the revision that the user has named, or with 0, the one that an undo goes back to by default.
func (o *Orchestrator) recallChosen(ctx context.Context, r *session, storage *store.Reader, id int, only []string) (recalled, error) {
	history, err := storage.History(ctx)
	if err != nil {
		return recalled{}, err
	}
	if o.isProgram(history) {
		return recalled{}, refuseProgram(ctx, storage, history, history.Previous())
	}

	var to store.Revision
	if id == 0 {
		to, err = run.Previous(ctx, storage, history, only)
	} else {
		to, err = findRevision(history, id)
	}
	if err != nil {
		return recalled{}, err
	}

	earlier, err := o.recall(ctx, r, storage, history, to)
	if err == nil && !to.IsGood() {
		r.Warn("revision %d did not succeed when it was deployed: its outcome is %s", to.ID, to.Outcome)
	}
	if id != 0 {
		earlier.cluster = ""
	}
	return earlier, err
}

// isProgram goes by the history too, since the config says nothing of a program that is written in Go.
func (o *Orchestrator) isProgram(history store.History) bool {
	return o.hasProgram() || o.stack.GKE != nil || history.Newest().Program || len(history) == 0 && !o.hasWorkloads()
}

// refuseProgram names the commit of a good revision, or for a stack that is older than revisions, of a good deploy.
func refuseProgram(ctx context.Context, storage *store.Reader, history store.History, good store.Revision) error {
	refusal := fault.New(fault.NoRevision, "only workloads can be undone: a revision cannot hold a program")
	if good.ID == 0 {
		good = history.LastGood()
	}
	if good.ID == 0 {
		runs, err := storage.Runs(ctx)
		if err != nil {
			return err
		}
		good.Run = store.LastGoodDeploy(runs)
	}

	switch {
	case good.Command != "deploy":
		return refusal.WithHint("No good deploy is on record. Mend the program, and deploy it.")
	case good.Commit == "":
		return refusal.WithHint("Deploy the program as it was at the good deploy of %s, which recorded no commit.",
			good.Time.Format(time.RFC3339))
	case good.ID != 0 && good.ID != history.LastGood().ID:
		return refusal.WithHint("The last good deploy was of the commit %s, and the one before of %s. Check that out, and deploy it.",
			cmp.Or(history.LastGood().Commit, "(not recorded)"), good.Commit)
	default:
		return refusal.WithHint("The last good deploy was of the commit %s. Check that out, and deploy it.", good.Commit)
	}
}

func (o *Orchestrator) recall(
	ctx context.Context, r *session, store *store.Reader, history store.History, to store.Revision,
) (recalled, error) {
	switch listed := fault.Run("history"); {
	case to.ID == 0:
		return recalled{}, fault.New(fault.NoRevision, "there is no earlier good revision to go back to").
			WithHint("Mend the files and deploy them. %s lists the revisions.", listed)
	case to.Empty:
		return recalled{}, fault.New(fault.NoRevision, "revision %d is a destroy, so there is nothing to go back to", to.ID).
			WithHint("To remove what has been deployed since, run %s. %s lists the revisions.", fault.Run("destroy"), listed)
	case to.Program:
		return recalled{}, refuseProgram(ctx, store, history, to)
	}

	found, err := run.Recall(ctx, store, history, to)
	if err != nil {
		return recalled{}, err
	}
	workloads, left, err := workload.Thaw(found.Content, fmt.Sprint("revision ", to.ID))
	if err != nil {
		return recalled{}, err
	}

	o.takeIn(r, workloads)
	render.LearnSecrets(r.redactor, workloads)
	for _, deleted := range found.Undo.Deleted {
		r.redactor.Add(redact.InSecret(deleted)...)
	}
	return recalled{Entry: found.Entry, workloads: workloads, cluster: to.Cluster,
		undo: &workload.Undo{Undo: found.Undo, Left: left}}, nil
}

func (o *Orchestrator) undoSource(r *session, steps run.Pipeline, earlier recalled, asked request) *workload.Source {
	from := o.workloadSource(r, steps, earlier.workloads, asked)
	from.Undo, from.Images = earlier.undo, nil
	return from
}
