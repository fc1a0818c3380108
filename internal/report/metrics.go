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

// gauge is one metric. samples returns a stack's values, by their further labels.
type gauge struct {
	name, help string
	samples    func(*result.Report) []sample
}

type sample struct {
	labels string
	value  float64
}

func gauges() []gauge {
	return []gauge{
		{"belay_run_outcome", "1 for the outcome of the last run, 0 for the others.", outcomeSamples},
		{"belay_drifted_objects", "Objects that have drifted. Absent if the run was no scan, or failed.", driftSamples},
		{"belay_changes", "Changes of the last run, by what became of them. Absent if the run wrote nothing.", changeSamples},
		{"belay_frozen", "1 while the stack is frozen. Absent if the run did not find out.", frozenSamples},
		{"belay_freeze_timestamp_seconds", "When the stack was frozen, by whom and why. Absent unless it is.", freezeSamples},
		{"belay_run_duration_seconds", "How long the last run took.",
			func(r *result.Report) []sample { return []sample{{value: r.Seconds}} }},
		{"belay_run_timestamp_seconds", "When the last run started.",
			func(r *result.Report) []sample { return []sample{{value: float64(r.Started.Unix())}} }},
	}
}

// Metrics words d in Prometheus's text format. Names of projects, stacks and commands need no escaping.
func Metrics(d Document, now time.Time) string {
	stacks := d.Stacks
	if d.Error != nil {
		stacks = []*result.Report{{Outcome: d.Outcome(), Started: now}}
	}

	var b strings.Builder
	for _, g := range gauges() {
		fmt.Fprintf(&b, "# HELP %s %s\n# TYPE %s gauge\n", g.name, g.help, g.name)
		for _, r := range stacks {
			for _, s := range g.samples(r) {
				fmt.Fprintf(&b, "%s{project=%q,stack=%q,command=%q%s} %s\n",
					g.name, d.Project, r.Name, d.Command, s.labels, strconv.FormatFloat(s.value, 'f', -1, 64))
			}
		}
	}
	return b.String()
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func outcomeSamples(r *result.Report) (samples []sample) {
	for _, outcome := range byGravity() {
		samples = append(samples, sample{fmt.Sprintf(",outcome=%q", outcome), oneIf(outcome == r.Outcome)})
	}
	return samples
}

func driftSamples(r *result.Report) []sample {
	hasScanned := r.Outcome == result.OK || r.Outcome == result.Drifted
	if r.Command != "drift" || !hasScanned {
		return nil
	}
	return []sample{{value: float64(len(r.Changes))}}
}

func changeSamples(r *result.Report) (samples []sample) {
	counts := countResults(r)
	if counts[""] == len(r.Changes) {
		return nil
	}
	for _, outcome := range allResults() {
		samples = append(samples, sample{fmt.Sprintf(",result=%q", outcome), float64(counts[outcome])})
	}
	return samples
}

func frozenSamples(r *result.Report) []sample {
	wouldKnow := r.Error == nil && tellsOfFreeze(r)
	if r.Freeze == nil && !wouldKnow {
		return nil
	}
	return []sample{{value: oneIf(r.Freeze != nil)}}
}

func freezeSamples(r *result.Report) []sample {
	if r.Freeze == nil {
		return nil
	}
	labels := fmt.Sprintf(",who=%s,reason=%s", labelValue(r.Freeze.Who), labelValue(r.Freeze.Reason))
	return []sample{{labels, float64(r.Freeze.Time.Unix())}}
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
