package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/plan"
	"github.com/belay/belay/internal/model/replay"
	"github.com/belay/belay/internal/store"
)

// chronicle is a stack's history, which opens each revision once. Its errors match seal.ErrDamaged if that is why.
type chronicle struct {
	store.History
	reader   *store.Reader
	entries  map[int]store.Entry
	contents map[int]plan.Content
}

func readChronicle(ctx context.Context, reader *store.Reader) (*chronicle, error) {
	history, err := reader.Revisions.History(ctx)
	return &chronicle{History: history, reader: reader, entries: map[int]store.Entry{}, contents: map[int]plan.Content{}}, err
}

// put adds the newest revision, or takes the place of that.
func (c *chronicle) put(entry store.Entry, content plan.Content) {
	if c.Newest().ID == entry.ID {
		c.History = c.History[1:]
	}
	c.History = append(store.History{entry.Revision}, c.History...)
	c.entries[entry.ID] = entry
	c.contents[entry.ID] = content
}

func (c *chronicle) entry(ctx context.Context, revision store.Revision) (store.Entry, error) {
	if entry, isOpen := c.entries[revision.ID]; isOpen {
		return entry, nil
	}
	entry, err := c.reader.Revisions.Entry(ctx, revision)
	if err == nil {
		c.entries[revision.ID] = entry
	}
	return entry, err
}

// content returns the zero value for a revision that has none.
func (c *chronicle) content(ctx context.Context, revision store.Revision) (plan.Content, error) {
	content, isOpen := c.contents[revision.ID]
	if isOpen {
		return content, nil
	}
	entry, err := c.entry(ctx, revision)
	if err != nil {
		return content, err
	}
	if err := readContent(ctx, c.reader, entry.Declared, &content); err != nil {
		return plan.Content{}, fmt.Errorf("revision %d: %w", revision.ID, err)
	}
	c.contents[revision.ID] = content
	return content, nil
}

// sinceLastGood returns the contents of that revision and of the later ones, newest first, as far as they are whole.
func (c *chronicle) sinceLastGood(ctx context.Context) (contents []plan.Content, _ error) {
	for _, revision := range c.After(c.LastGood().ID - 1) {
		content, err := c.content(ctx, revision)
		if err != nil && !errors.Is(err, seal.ErrDamaged) {
			return nil, err
		}
		contents = append(contents, content)
	}
	return contents, nil
}

// unmended returns the entries, newest first, from the first failure that no good run of the whole stack has followed.
func (c *chronicle) unmended(ctx context.Context) (entries []store.Entry, _ error) {
	hasFailed := func(r store.Revision) bool { return !r.IsGood() }
	end := 0
	for i, revision := range c.History {
		if !slices.ContainsFunc(c.History[i:], hasFailed) {
			break
		}
		entry, err := c.entry(ctx, revision)
		if err != nil {
			return nil, err
		}
		if entry.IsGood() && !entry.IsPartial() {
			break
		}

		entries = append(entries, entry)
		if !entry.IsGood() {
			end = len(entries)
		}
	}
	return entries[:end], nil
}

// lastProgram returns the function that opens the last good revision, for the sake of its files.
func (c *chronicle) lastProgram(ctx context.Context) func() *replay.Program {
	return func() *replay.Program {
		if !c.LastGood().Live {
			return nil
		}
		content, _ := c.content(ctx, c.LastGood()) // The next revision then lacks those files, and an undo says so.
		return content.Program
	}
}

// readContent leaves into as it is if there is none.
func readContent(ctx context.Context, reader *store.Reader, content store.Content, into any) error {
	if len(content) == 0 {
		return nil
	}
	encoded, err := reader.Revisions.Content(ctx, content)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(encoded, into); err != nil {
		return fmt.Errorf("the content of a revision cannot be read: %w", err)
	}
	return nil
}
