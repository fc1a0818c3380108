// Package git tells which commit is being deployed. It knows less where there is no git, no repository, or only a shallow clone.
package git

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/hold"
)

// Checkout is a folder that may be in a repository.
type Checkout struct {
	Dir    string
	Getenv func(string) string
}

// Head returns the ID of the commit, or "". A CI system has the last word.
func (c Checkout) Head(ctx context.Context) string {
	if id := cmp.Or(c.Getenv("GITHUB_SHA"), c.Getenv("CI_COMMIT_SHA")); id != "" {
		return id
	}
	id, _ := c.git(ctx, "rev-parse", "--verify", "--quiet", "HEAD")
	return id
}

// Subject returns the first line of a commit's message, or "".
func (c Checkout) Subject(ctx context.Context, id string) string {
	if id == "" {
		return ""
	}
	subject, _ := c.git(ctx, "log", "-1", "--no-show-signature", "--format=%s", "--end-of-options", id, "--")
	return subject
}

var (
	parentLine    = regexp.MustCompile(`(?m)^parent (\w+)$`)
	committerLine = regexp.MustCompile(`(?m)^committer .* (\d+) [+-]\d+$`)
)

// Describe reads the commit itself, since in a shallow clone `git log` hides its parents.
func (c Checkout) Describe(ctx context.Context, id string) hold.Commit {
	commit := hold.Commit{ID: id}
	if id == "" {
		return commit
	}
	if id == c.Getenv("CI_COMMIT_SHA") {
		commit.Time, _ = time.Parse(time.RFC3339, c.Getenv("CI_COMMIT_TIMESTAMP")) // GitLab's job may have no git.
	}

	content, _ := c.git(ctx, "cat-file", "commit", "--end-of-options", id)
	header, _, _ := strings.Cut(content, "\n\n")
	for _, match := range parentLine.FindAllStringSubmatch(header, -1) {
		commit.Parents = append(commit.Parents, match[1])
	}
	if match := committerLine.FindStringSubmatch(header); match != nil {
		seconds, _ := strconv.ParseInt(match[1], 10, 64)
		commit.Time = time.Unix(seconds, 0).UTC()
	}
	return commit
}

// Order says how one commit stands to another, as far as the repository has the history of both.
func (c Checkout) Order(ctx context.Context, id, other string) hold.Order {
	switch base, err := c.git(ctx, "merge-base", "--end-of-options", id, other); {
	case err != nil:
		return hold.Unknown
	case strings.HasPrefix(base, id):
		return hold.Older
	default:
		return hold.NotOlder
	}
}

func (c Checkout) git(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir = c.Dir
	command.Env = append(os.Environ(), "GIT_NO_LAZY_FETCH=1") // A partial clone would ask its remote for a commit that it lacks.
	out, err := command.Output()
	return strings.TrimSpace(string(out)), err
}
