package report

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/orchestrator/result"
)

// revisionRows takes the newest first.
func revisionRows(revisions []result.Revision) (rows [][]string) {
	for i, r := range revisions {
		if i == 0 {
			rows = append(rows, []string{"REVISION", "TIME", "COMMAND", "OUTCOME", "CHANGES", "WHO", "COMMIT", "VERSIONS", "MESSAGE"})
		}
		if r.Outcome == "" {
			rows = append(rows, []string{fmt.Sprint(r.ID), "-", "-", "damaged", "-", "-", "-", "-", "-"})
			continue
		}

		command := r.Command
		if r.Restores != 0 {
			command += fmt.Sprint(" to ", r.Restores)
		}
		if len(r.Only) > 0 {
			command += " of " + some(r.Only, 2)
		}
		changes := fmt.Sprint(len(r.Changes))
		if strings.HasPrefix(r.Command, "pulumi ") {
			changes = "-" // belay has not seen them.
		}
		subject, _, _ := strings.Cut(r.Message, "\n")
		rows = append(rows, []string{fmt.Sprint(r.ID), r.Time.Format(time.RFC3339), command, string(r.Outcome),
			changes, r.Who, cmp.Or(fmt.Sprintf("%.12s", r.Commit), "-"),
			cmp.Or(some(tellingVersions(r, revisions), 3), "-"), cmp.Or(fmt.Sprintf("%.72s", subject), "-")})
	}
	return rows
}

func versionsOf(r result.Revision) []string { return slices.Concat(r.LiveImages, r.Charts) }

var longDigest = regexp.MustCompile(`@sha256:([0-9a-f]{12})[0-9a-f]+$`)

// tellingVersions returns those of a revision in short, with those first that the fewest others have too.
func tellingVersions(r result.Revision, all []result.Revision) []string {
	counts := map[string]int{}
	for _, other := range all {
		for _, version := range versionsOf(other) {
			counts[version]++
		}
	}

	versions := versionsOf(r)
	slices.SortStableFunc(versions, func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
	for i, version := range versions {
		versions[i] = longDigest.ReplaceAllString(path.Base(version), "@$1")
	}
	return versions
}

// revisionLines says all of a revision that is shown alone.
func revisionLines(revisions []result.Revision) (lines []string) {
	if len(revisions) != 1 {
		return nil
	}

	r := revisions[0]
	lines = versionLines(r.LiveImages, r.Charts)
	for _, name := range slices.Sorted(maps.Keys(r.Images)) {
		lines = append(lines, "image "+name+": "+r.Images[name])
	}
	for _, name := range slices.Sorted(maps.Keys(r.Vars)) {
		lines = append(lines, "var "+name+": "+r.Vars[name])
	}
	return lines
}
