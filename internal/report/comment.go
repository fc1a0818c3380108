package report

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/object"
	"github.com/belay/belay/orchestrator/result"
)

// Comment keeps one comment for each stack up to date, on the pull request that a run of GitHub Actions is for. It does nothing
// in any other run. file names the config, whose stacks are not those of another.
func Comment(ctx context.Context, d Document, file string, getenv func(string) string) error {
	thread, err := threadOf(getenv)
	if thread == nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := thread.update(ctx, d, fmt.Sprintf("<!-- belay %.12s ", object.Digest(file))); err != nil {
		return fmt.Errorf("could not comment on the pull request: %w", err)
	}
	return nil
}

// thread is the comments of a pull request.
type thread struct {
	api, repository, token string
	number                 int
}

type account struct{ Login, Type string }

type comment struct {
	ID   int64
	Body string
	User account
}

func threadOf(getenv func(string) string) (*thread, error) {
	if getenv("GITHUB_ACTIONS") != "true" {
		return nil, nil
	}

	var event struct {
		PullRequest struct{ Number int } `json:"pull_request"`
	}
	data, err := os.ReadFile(getenv("GITHUB_EVENT_PATH"))
	if err == nil {
		err = json.Unmarshal(data, &event)
	}

	switch {
	case err != nil || event.PullRequest.Number == 0:
		return nil, err
	case getenv("GITHUB_TOKEN") == "":
		return nil, errors.New("--comment needs GITHUB_TOKEN, with the permission pull-requests: write")
	default:
		return &thread{api: getenv("GITHUB_API_URL"), repository: "/repos/" + getenv("GITHUB_REPOSITORY"),
			token: getenv("GITHUB_TOKEN"), number: event.PullRequest.Number}, nil
	}
}

func (t *thread) update(ctx context.Context, d Document, mark string) error {
	earlier, err := t.own(ctx, mark)
	if err != nil {
		return err
	}

	// A config that no longer reads has no stacks, and must not leave the last plan standing.
	if d.Error != nil {
		for heading, id := range earlier {
			err = errors.Join(err, t.write(ctx, id, heading, d))
		}
	}
	for _, stack := range d.Stacks {
		heading, alone := fmt.Sprintf("%s%.12s -->", mark, object.Digest(stack.Name)), d
		alone.Stacks = []*result.Report{stack}
		err = errors.Join(err, t.write(ctx, earlier[heading], heading, alone))
	}
	return err
}

// own returns the IDs of the comments with a mark, by their first lines. Anyone can copy a mark, and could then edit the plan
// in that comment, so the author counts too.
func (t *thread) own(ctx context.Context, mark string) (map[string]int64, error) {
	var self account
	_ = t.call(ctx, http.MethodGet, "/user", nil, &self) // A workflow's token is a bot's, which may not ask.

	const perPage = 100
	ids := map[string]int64{}
	for page := 1; ; page++ {
		var comments []comment
		path := fmt.Sprintf("%s/issues/%d/comments?per_page=%d&page=%d", t.repository, t.number, perPage, page)
		if err := t.call(ctx, http.MethodGet, path, nil, &comments); err != nil {
			return nil, err
		}

		for _, c := range comments {
			mayBeOwnBot := self.Login == "" && c.User.Type == "Bot"
			isOwn := c.User.Login == self.Login || mayBeOwnBot
			if heading, _, _ := strings.Cut(c.Body, "\n"); isOwn && strings.HasPrefix(heading, mark) {
				ids[strings.TrimSpace(heading)] = c.ID
			}
		}
		if len(comments) < perPage {
			return ids, nil
		}
	}
}

// write makes a comment if id is 0.
func (t *thread) write(ctx context.Context, id int64, heading string, d Document) error {
	body, _ := json.Marshal(map[string]string{"body": heading + "\n" + Markdown(d, Style{})}) // It holds only text.
	if id == 0 {
		return t.call(ctx, http.MethodPost, fmt.Sprintf("%s/issues/%d/comments", t.repository, t.number), body, &comment{})
	}
	return t.call(ctx, http.MethodPatch, fmt.Sprintf("%s/issues/comments/%d", t.repository, id), body, &comment{})
}

func (t *thread) call(ctx context.Context, method, path string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, t.api+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+t.token)
	request.Header.Set("Accept", "application/vnd.github+json")

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()

	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("GitHub answers %s; the job needs the permission pull-requests: write, which a fork's does not get",
			response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
