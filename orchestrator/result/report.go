// Package result holds what belay's verbs return: reports, progress events and errors.
// The JSON names are those of `belay --output json`.
package result

import (
	"encoding/json"
	"time"
)

// Outcome sums up a run on one stack.
type Outcome string

// The outcomes. Each maps to one exit code of the command line.
const (
	OK              Outcome = "ok"
	HasChanges      Outcome = "changes" // a plan that is not empty
	Drifted         Outcome = "drifted"
	Failed          Outcome = "failed"
	PreflightFailed Outcome = "preflight-failed"
	Refused         Outcome = "refused"
	RolledBack      Outcome = "rolled-back"
	Locked          Outcome = "locked"
	Invalid         Outcome = "invalid"
	Interrupted     Outcome = "interrupted"
	Skipped         Outcome = "skipped" // a stack that it comes after has failed
)

// Op is what happens, or has happened, to one object.
type Op string

// The operations.
const (
	Create  Op = "create"
	Update  Op = "update"
	Replace Op = "replace"
	Delete  Op = "delete"
	Adopt   Op = "adopt"   // an object that exists enters the stack
	Drop    Op = "drop"    // an entry leaves the state; the cluster is not touched
	Restore Op = "restore" // an entry returns to the state; the cluster is not touched
	Changed Op = "changed" // drift: declared fields differ
	Missing Op = "missing" // drift: the object is gone
	Lost    Op = "lost"    // drift: the object is there, and plain Pulumi's refresh has dropped its entry
	Unready Op = "unready" // drift, from Health: the object is not ready
	Edited  Op = "edited"  // in Report.HandEdits
)

// Result is what became of a change.
type Result string

// The results.
const (
	ResultApplied Result = "applied"
	ResultFailed  Result = "failed"  // it was tried and refused, or its object is not ready, not gone or not as declared
	ResultSkipped Result = "skipped" // the run ended before its turn
)

// Report is the result of one verb on one stack. A verb that fails returns one too.
type Report struct {
	Name    string  `json:"name"`
	Command string  `json:"command"`
	Outcome Outcome `json:"outcome"`
	// Summary is one sentence for people. Scripts should read Outcome.
	Summary string `json:"summary,omitempty"`
	// Changes is what was planned or found. After a run that wrote, each has its Result.
	Changes  []Change  `json:"changes"`
	Error    *Error    `json:"error,omitempty"`
	Warnings []string  `json:"warnings,omitempty"`
	Cluster  *Cluster  `json:"cluster,omitempty"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	Phases   []Phase   `json:"phases,omitempty"`
	// Who has run it, and from which Commit. They are set for a plan, and for a verb that takes the lease.
	Who    string `json:"who,omitempty"`
	Commit string `json:"commit,omitempty"`

	// RemovedWorkloads names those that the config no longer has, and whose objects go.
	RemovedWorkloads []string `json:"removedWorkloads,omitempty"`
	// OutputChanges holds a program's stack outputs that the plan changes, each under its name.
	OutputChanges []Field `json:"outputChanges,omitempty"`
	// Readers holds the other stacks of the config that read any of those outputs.
	Readers []Reader `json:"readers,omitempty"`
	// Checks holds those of the stack's verify: what a plan would run, or how a deploy's have ended.
	Checks []Check `json:"checks,omitempty"`
	// Freeze is set if the stack is frozen.
	Freeze *Freeze `json:"freeze,omitempty"`
	// Unseen names the Secrets and Helm releases that the account may not read, each as Kind/namespace/name.
	Unseen []string `json:"unseen,omitempty"`
	// Overrides is what the flags --image and --var have set, and stays so.
	Overrides []Override `json:"overrides,omitempty"`
	// HandEdits is what drift has found set by hand and not declared, where that does not count as drift.
	HandEdits []Change `json:"handEdits,omitempty"`
	// Revision is the one that the run has stored, if it has changed anything.
	Revision int `json:"revision,omitempty"`
	// Undone is set if the run has failed and has been taken back. Undo is set if that was tried.
	Undone bool  `json:"undone,omitempty"`
	Undo   *Undo `json:"undo,omitempty"`
	// Snapshot names the snapshot that holds the state from before this run, or the one that Snapshot has saved.
	Snapshot string `json:"snapshot,omitempty"`
	// Outputs holds a program's stack outputs, with secrets masked unless Outputs was asked to show them.
	Outputs map[string]json.RawMessage `json:"outputs,omitempty"`

	Snapshots []Snapshot      `json:"snapshots,omitempty"` // from Snapshots, newest first
	Backups   []Snapshot      `json:"backups,omitempty"`   // the engine's own, from Snapshots of an external stack
	Runs      []Run           `json:"runs,omitempty"`      // from Status, newest first
	Revisions []Revision      `json:"revisions,omitempty"` // from History, newest first
	Lease     *Lease          `json:"lease,omitempty"`     // from Status and Unlock
	Volumes   []KeptVolume    `json:"volumes,omitempty"`   // from Status, oldest first
	State     json.RawMessage `json:"state,omitempty"`     // from Export
	Manifest  string          `json:"manifest,omitempty"`  // from Render

	// LiveImages and Charts, from Status, are what the stack runs. A chart is given as name-version.
	LiveImages []string `json:"liveImages,omitempty"`
	Charts     []string `json:"charts,omitempty"`
}

// Freeze says who has frozen a stack, when and why.
type Freeze struct {
	Who    string    `json:"who"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
}

// Reader is a stack that reads some of another's outputs through a StackReference.
type Reader struct {
	Stack   string   `json:"stack"`
	Outputs []string `json:"outputs"`
}

// Check is one check after a deploy.
type Check struct {
	// Kind is "helmTests", "soak" or "command". Subject is the release, the time or the program.
	Kind    string `json:"kind"`
	Subject string `json:"subject,omitempty"`
	// Result is "passed" or "failed", and empty in a plan.
	Result string `json:"result,omitempty"`
}

// Change concerns one object, Helm release or cloud resource.
type Change struct {
	Op        Op     `json:"op"`
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Cluster is the server of the object's cluster, if the stack has several.
	Cluster string `json:"cluster,omitempty"`
	// Workload declares the object, or did last.
	Workload string `json:"workload,omitempty"`
	// Release is the Helm release that holds the object, as namespace/name.
	Release string `json:"release,omitempty"`
	// Hook lists the events at which the run makes the object, if it is a hook of that release: "pre-upgrade", for one.
	Hook   string  `json:"hook,omitempty"`
	Note   string  `json:"note,omitempty"`
	Fields []Field `json:"fields"`
	// Object is what a new object holds besides its identity, with secrets masked.
	Object json.RawMessage `json:"object,omitempty"`
	// Restarts is set on an update that replaces the object's pods.
	Restarts bool `json:"restarts,omitempty"`
	// Chart is set on a release whose chart belay has read, and Schema on an update of a CustomResourceDefinition.
	Chart  *Chart  `json:"chart,omitempty"`
	Schema *Schema `json:"schema,omitempty"`
	// Result is empty in a plan, in drift, and after a run that was stopped before it wrote.
	Result Result `json:"result,omitempty"`
}

// Chart is a release's chart. From is empty for an install, and To for an uninstall.
type Chart struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Notes is the chart's NOTES.txt, for an install, with secrets masked.
	Notes string `json:"notes,omitempty"`
}

// Schema lists the versions and fields that a definition gains and loses, such as v1.spec.size, and those whose type,
// default or rules change.
type Schema struct {
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
	Changed []string `json:"changed,omitempty"`
}

// Field is one difference in an object. In a plan Old is the live value and New the one to be applied.
// In drift Old is the deployed value and New the live one. An absent value is empty.
type Field struct {
	Path string          `json:"path"`
	Old  json.RawMessage `json:"old,omitempty"`
	New  json.RawMessage `json:"new,omitempty"`
	// Secret is set when both values are withheld.
	Secret        bool `json:"secret,omitempty"`
	ForcesReplace bool `json:"forcesReplace,omitempty"`
	// Manager and Time say who wrote the live value and when, where the server records it.
	Manager string    `json:"manager,omitempty"`
	Time    time.Time `json:"time,omitzero"`
}

// Override is an image or a variable that a flag has set. It stays until the files' own value for it changes, or a deploy has
// Reset.
type Override struct {
	// Flag is "image" or "var".
	Flag string `json:"flag"`
	Name string `json:"name"`
	// Value is masked if it is secret, and empty if Status has no passphrase.
	Value string `json:"value,omitempty"`
	// Workloads names those that it is for, unless it is for the whole stack. Except names those that it is then not for.
	Workloads []string `json:"workloads,omitempty"`
	Except    []string `json:"except,omitempty"`
}

// Cluster identifies the cluster of a stack.
type Cluster struct {
	Server  string `json:"server,omitempty"`
	Version string `json:"version,omitempty"`
	// UID is that of the kube-system namespace. It is empty if the account may not read it.
	UID string `json:"uid,omitempty"`
}

// Phase is the time that one step of a run took.
type Phase struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
}

// Snapshot describes one saved state.
type Snapshot struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason"`
	Entries int       `json:"entries"`
	// Change is Entries less the entries of the snapshot before.
	Change int `json:"change"`
	// Rejected marks a state that belay did not accept. Rollback takes it only by ID.
	Rejected bool `json:"rejected,omitempty"`
}

// Run is one past run that held the lease.
type Run struct {
	Command string    `json:"command"`
	Who     string    `json:"who"`
	Time    time.Time `json:"time"`
	Commit  string    `json:"commit,omitempty"`
	Outcome Outcome   `json:"outcome"`
}

// Revision is one deploy, undo or destroy that has changed something.
type Revision struct {
	ID      int       `json:"id"`
	Command string    `json:"command"`
	Time    time.Time `json:"time"`
	Who     string    `json:"who"`
	Commit  string    `json:"commit"`
	// Outcome is Interrupted also for a run that has died or is under way. It is empty if the revision is damaged.
	Outcome Outcome `json:"outcome"`
	// Restores is the revision that an undo deployed.
	Restores int `json:"restores,omitempty"`
	// Vars holds the variables, with secret ones masked. Images holds those that were set, and Only the workloads that
	// were selected.
	Vars   map[string]string `json:"vars,omitempty"`
	Images map[string]string `json:"images,omitempty"`
	Only   []string          `json:"only,omitempty"`
	// Message is the deploy's, or the subject of its commit. An undo has both of the revision which it has deployed.
	Message string `json:"message,omitempty"`
	// LiveImages and Charts are what the whole stack ran afterwards. A chart is given as name-version.
	LiveImages []string `json:"liveImages,omitempty"`
	Charts     []string `json:"charts,omitempty"`
	// Changes have no Object, and no Result if the run has died.
	Changes []Change `json:"changes"`
}

// Undo is the undo that has followed a failed run at once.
type Undo struct {
	// To is the revision that it has deployed.
	To      int      `json:"to"`
	Changes []Change `json:"changes"`
	Error   *Error   `json:"error,omitempty"`
}

// KeptVolume is a PersistentVolume that was retained when its claim was deleted. belay never deletes it.
type KeptVolume struct {
	Name string `json:"name"`
	// Claim is Kind/namespace/name.
	Claim string `json:"claim"`
	// Revision is the one that has deleted the claim. An undo to any before it binds the volume again.
	Revision int       `json:"revision"`
	Time     time.Time `json:"time"`
}

// Lease describes the run that holds a stack. The times are by the holder's clock.
type Lease struct {
	Who       string    `json:"who"`
	PID       int       `json:"pid"`
	Command   string    `json:"command"`
	Since     time.Time `json:"since"`
	Heartbeat time.Time `json:"heartbeat"`
}

// Event reports progress. It holds no secret.
type Event struct {
	Stack string
	Phase string
	// Message is empty at the start of a phase.
	Message string
	// Object is set, as Kind/[namespace/]name, if the message says how an object stands that the run waits for. Over is
	// set on the last event of that wait, which has no message unless the wait has succeeded.
	Object string
	Over   bool
}
