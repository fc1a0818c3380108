package setting

import (
	"slices"
	"strings"
)

// mostFaults bounds the list of one error.
const mostFaults = 50

// Fault is one mistake in a config.
type Fault struct {
	// Setting is empty for a mistake in the file's form.
	Setting string
	// Where is file:line:column, or the setting of a config that has no file.
	Where   string
	Message string
}

// Faults collects every mistake, so that one run shows them all.
type Faults []Fault

// Error has a line for each. Stacks that extend one template would repeat its mistakes.
func (f Faults) Error() string {
	var lines []string
	for _, fault := range f {
		if len(lines) == mostFaults {
			break
		}
		if line := fault.Where + ": " + fault.Message; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}
