package report_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/orchestrator/result"
)

type posted struct {
	ID   int                          `json:"id"`
	Body string                       `json:"body"`
	User struct{ Login, Type string } `json:"user"`
}

// pullRequest serves the comments of number 7 as GitHub does to a workflow, and returns the environment of a job.
func pullRequest(t *testing.T, comments *[]posted) map[string]string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/o/r/issues/7/comments", func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		_ = json.NewEncoder(w).Encode((*comments)[min((page-1)*100, len(*comments)):min(page*100, len(*comments))])
	})
	mux.HandleFunc("POST /repos/o/r/issues/7/comments", func(w http.ResponseWriter, r *http.Request) {
		made := posted{ID: len(*comments) + 1}
		made.User.Login, made.User.Type = "github-actions[bot]", "Bot"
		_ = json.NewDecoder(r.Body).Decode(&made)
		*comments = append(*comments, made)
		_ = json.NewEncoder(w).Encode(made)
	})
	mux.HandleFunc("PATCH /repos/o/r/issues/comments/{id}", func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.PathValue("id"))
		_ = json.NewDecoder(r.Body).Decode(&(*comments)[id-1])
		_ = json.NewEncoder(w).Encode((*comments)[id-1])
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)

	event := filepath.Join(t.TempDir(), "event.json")
	require.NoError(t, os.WriteFile(event, []byte(`{"pull_request": {"number": 7}}`), 0o600))
	return map[string]string{"GITHUB_ACTIONS": "true", "GITHUB_EVENT_PATH": event, "GITHUB_API_URL": server.URL,
		"GITHUB_REPOSITORY": "o/r", "GITHUB_TOKEN": "dummy"}
}

func TestOneCommentForEachStack(t *testing.T) {
	comments := make([]posted, 150)
	env := pullRequest(t, &comments)
	comment := func(d report.Document) error {
		return report.Comment(t.Context(), d, "belay.yaml", func(name string) string { return env[name] })
	}
	push := func(summary string) {
		require.NoError(t, comment(report.Document{Stacks: []*result.Report{{Name: "dev", Summary: summary},
			{Name: "prod", Summary: summary}}}))
	}

	push("first")
	forged := posted{ID: len(comments) + 1, Body: comments[151].Body}
	forged.User.Login, forged.User.Type = "someone", "User"
	comments = append(comments, forged)
	push("second")
	require.Len(t, comments, 153)
	require.Contains(t, comments[150].Body, "dev: second")
	require.Contains(t, comments[151].Body, "prod: second")
	require.Equal(t, forged, comments[152])

	require.NoError(t, comment(report.Document{Error: &result.Error{Message: "a bad config"}}))
	require.True(t, strings.Contains(comments[150].Body, "a bad config") && strings.Contains(comments[151].Body, "a bad config"))

	env["GITHUB_REPOSITORY"] = "o/other"
	require.ErrorContains(t, comment(report.Document{}), "404")
}
