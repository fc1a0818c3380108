package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/belay/belay/orchestrator/result"
)

// GitHub writes the step summary, the step's outputs and the annotations, if this is GitHub Actions.
// The annotations go to log, which must not be stdout, since that may have to be one JSON document.
func GitHub(d Document, getenv func(string) string, log io.Writer) error {
	if getenv("GITHUB_ACTIONS") != "true" {
		return nil
	}
	changes := 0
	annotations := annotate("belay "+d.Command, d.Error)
	for _, r := range d.Stacks {
		changes += len(r.Changes)
		annotations += annotate("belay "+d.Command+" "+r.Name, r.Error)
		if counted := results(r); counted != "" {
			annotations += command("notice", "title="+property("belay "+d.Command+" "+r.Name), counted)
		}
		if r.Outcome == result.Drifted {
			annotations += command("warning", "title="+property("belay drift "+r.Name), r.Summary)
		}
	}
	_, err := io.WriteString(log, annotations)
	return errors.Join(err, appendTo(getenv("GITHUB_STEP_SUMMARY"), Markdown(d, Style{})),
		appendTo(getenv("GITHUB_OUTPUT"), fmt.Sprintf("exit-code=%d\noutcome=%s\nchanges=%d\n", d.ExitCode, d.Outcome(), changes)))
}

var position = regexp.MustCompile(`^([^:\n]+):(\d+)(?::\d+)?: `)

func annotate(title string, err *result.Error) string {
	if err == nil {
		return ""
	}
	properties := "title=" + property(title)
	if at := position.FindStringSubmatch(err.Message); at != nil && err.Reason == result.ReasonInput {
		properties += ",file=" + property(at[1]) + ",line=" + at[2]
	}
	return command("error", properties, err.Message+"\n"+err.Hint)
}

func command(level, properties, message string) string {
	escaped := strings.NewReplacer("%", "%25", "\n", "%0A").Replace(strings.TrimSpace(plainLines(message, "")))
	return "::" + level + " " + properties + "::" + escaped + "\n"
}

func property(s string) string {
	return strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C").Replace(Plain(s))
}

func appendTo(file, content string) error {
	if file == "" {
		return nil
	}
	f, err := os.OpenFile(file, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Close())
}
