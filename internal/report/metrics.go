package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/orchestrator/result"
)

// Metrics words d in Prometheus's text format. Names of projects, stacks and commands need no escaping.
func Metrics(d Document, now time.Time) string {
	var b strings.Builder
	gauge := func(name, help string) { fmt.Fprintf(&b, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name) }
	sample := func(name string, r *result.Report, extra string, value float64) {
		fmt.Fprintf(&b, "%s{project=%q,stack=%q,command=%q%s} %s\n",
			name, d.Project, r.Name, d.Command, extra, strconv.FormatFloat(value, 'f', -1, 64))
	}
	stacks := d.Stacks
	if d.Error != nil {
		stacks = []*result.Report{{Outcome: d.Outcome(), Started: now}}
	}
	gauge("belay_run_outcome", "1 for the outcome of the last run, 0 for the others.")
	for _, r := range stacks {
		for _, outcome := range byGravity() {
			sample("belay_run_outcome", r, fmt.Sprintf(",outcome=%q", outcome), map[bool]float64{true: 1}[outcome == r.Outcome])
		}
	}
	gauge("belay_drifted_objects", "Objects that have drifted. Absent if the run was no scan, or failed.")
	for _, r := range stacks {
		hasScanned := r.Outcome == result.OK || r.Outcome == result.Drifted
		if d.Command == "drift" && hasScanned {
			sample("belay_drifted_objects", r, "", float64(len(r.Changes)))
		}
	}
	gauge("belay_changes", "Changes of the last run, by what became of them. Absent if the run wrote nothing.")
	for _, r := range stacks {
		counts := countResults(r)
		for _, outcome := range allResults() {
			if counts[""] < len(r.Changes) {
				sample("belay_changes", r, fmt.Sprintf(",result=%q", outcome), float64(counts[outcome]))
			}
		}
	}
	gauge("belay_frozen", "1 while the stack is frozen. Absent if the run did not find out.")
	for _, r := range stacks {
		if r.Freeze != nil || r.Error == nil && tellsOfFreeze(r) {
			sample("belay_frozen", r, "", map[bool]float64{true: 1}[r.Freeze != nil])
		}
	}
	gauge("belay_freeze_timestamp_seconds", "When the stack was frozen, by whom and why. Absent unless it is.")
	for _, r := range stacks {
		if f := r.Freeze; f != nil {
			sample("belay_freeze_timestamp_seconds", r, fmt.Sprintf(",who=%s,reason=%s", labelValue(f.Who), labelValue(f.Reason)),
				float64(f.Time.Unix()))
		}
	}
	gauge("belay_run_duration_seconds", "How long the last run took.")
	for _, r := range stacks {
		sample("belay_run_duration_seconds", r, "", r.Seconds)
	}
	gauge("belay_run_timestamp_seconds", "When the last run started.")
	for _, r := range stacks {
		sample("belay_run_timestamp_seconds", r, "", float64(r.Started.Unix()))
	}
	return b.String()
}

func tellsOfFreeze(r *result.Report) bool {
	verbs := []string{"deploy", "destroy", "drift", "freeze", "plan", "preflight", "refresh", "status", "undo", "unfreeze"}
	return r.Outcome != result.Skipped && slices.Contains(verbs, r.Command)
}

// labelValue quotes what a user has written. Prometheus knows fewer escapes than Go.
func labelValue(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(Plain(text)) + `"`
}

// WriteMetrics replaces a file in one step, so that a collector never reads half of it.
func WriteMetrics(file string, d Document) error {
	temporary, err := os.CreateTemp(filepath.Dir(file), ".belay-metrics-")
	if err != nil {
		return err
	}
	_, err = temporary.WriteString(Metrics(d, time.Now()))
	if err = errors.Join(err, temporary.Chmod(0o644), temporary.Close()); err == nil {
		err = os.Rename(temporary.Name(), file)
	}
	if err != nil {
		_ = os.Remove(temporary.Name())
	}
	return err
}
