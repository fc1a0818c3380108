// Package notify posts alarms to webhooks and to Slack.
package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

const (
	attempts       = 3
	attemptTimeout = 5 * time.Second
	// longestPause is the most that a receiver's Retry-After may hold up the end of a run.
	longestPause = time.Minute
)

// event returns "" for a report that is no alarm. The verbs that only show things have someone looking already.
func event(r *result.Report) string {
	unattended := []string{"deploy", "undo", "refresh", "drift", "destroy", "snapshot", "rollback", "adopt", "rebind", "forget"}
	if !slices.Contains(unattended, r.Command) {
		return ""
	}
	switch r.Outcome {
	case result.Drifted:
		return "drift"
	case result.Refused:
		return "refusal"
	case result.RolledBack:
		return "rollback"
	case result.Failed, result.PreflightFailed, result.Invalid:
		return "failure"
	default:
		return ""
	}
}

// Send posts a report to each receiver that wants it, and returns what went wrong. No error holds a URL.
func Send(ctx context.Context, receivers []config.Notify, getenv func(string) string, project string, r *result.Report) []error {
	name := event(r)
	var errs []error
	for _, receiver := range receivers {
		isWanted := len(receiver.On) == 0 || slices.Contains(receiver.On, name)
		if name == "" || !isWanted {
			continue
		}
		var payload any = struct {
			SchemaVersion int            `json:"schemaVersion"`
			Event         string         `json:"event"`
			Project       string         `json:"project"`
			Stack         *result.Report `json:"stack"`
		}{report.SchemaVersion, name, project, withoutObjects(r)}
		if receiver.SlackEnv != "" {
			payload = slackMessage(project, r)
		}
		variable := cmp.Or(receiver.SlackEnv, receiver.WebhookEnv)
		if err := post(ctx, getenv(variable), payload); err != nil {
			errs = append(errs, fmt.Errorf("could not notify the URL in %s: %w", variable, err))
		}
	}
	return errs
}

// withoutObjects keeps an alarm from growing to the size of the stack's files.
func withoutObjects(r *result.Report) *result.Report {
	lean := *r
	lean.Changes = leanChanges(r.Changes)
	if r.Undo != nil {
		lean.Undo = &result.Undo{To: r.Undo.To, Changes: leanChanges(r.Undo.Changes), Error: r.Undo.Error}
	}
	return &lean
}

func leanChanges(changes []result.Change) []result.Change {
	changes = slices.Clone(changes)
	for i := range changes {
		changes[i].Object = nil
	}
	return changes
}

// slackMessage turns formatting off and escapes the three characters that make links and mentions.
func slackMessage(project string, r *result.Report) any {
	var b strings.Builder
	report.Text(&b, []*result.Report{r}, report.Style{})
	message := "belay " + r.Command + ", project " + project + report.UndoNote(r) + "\n" + b.String()
	if runes := []rune(message); len(runes) > 3000 {
		message = string(runes[:3000]) + "\n(cut short)"
	}
	return struct {
		Text   string `json:"text"`
		Markup bool   `json:"mrkdwn"`
	}{Text: strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(message)}
}

func post(ctx context.Context, address string, payload any) error {
	if address == "" {
		return errors.New("the variable is not set")
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}

	for attempt := 1; ; attempt++ {
		pause, err := postOnce(ctx, address, body, time.Duration(attempt)*300*time.Millisecond)
		if pause == 0 || attempt == attempts {
			return err
		}
		if pause > longestPause {
			return fmt.Errorf("%w, and asked for a pause of %s", err, pause)
		}

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

// postOnce returns the pause before another attempt, which is 0 if there is no use in one.
func postOnce(ctx context.Context, address string, body []byte, usual time.Duration) (pause time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSpace(address), bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("it is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")

	client := http.Client{
		Timeout:       attemptTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return usual, errors.New("it timed out")
	} else if err != nil {
		return usual, errors.New("it could not be reached")
	}
	_ = response.Body.Close()

	code := response.StatusCode
	if code >= 500 || code == http.StatusTooManyRequests {
		pause = max(usual, retryAfter(response.Header))
	}
	if code >= 300 {
		err = fmt.Errorf("it answered %d", code)
	}
	return pause, err
}

// retryAfter reads the header in either of its forms: seconds, or a date.
func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseInt(value, 10, 32) // Without a number there is no pause.
	return time.Duration(seconds) * time.Second
}
