// Package journal keeps belay's own records of a stack, beside the engine's state in the backend.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"

	"github.com/belay/belay/internal/backend"
	"github.com/belay/belay/internal/secrets"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/orchestrator/result"
)

// Journal is one stack's records.
type Journal struct {
	Bucket  *backend.Bucket
	Name    state.Name
	Keyring *secrets.Keyring
}

// Key returns the place of one record or folder.
func (j Journal) Key(name string) string {
	return path.Join("belay", j.Name.Project, j.Name.Stack, name)
}

type record[T any] struct {
	secrets.Format
	Data T `json:"data"`
}

func formatOf(name string) secrets.Format { return secrets.Format{Name: "belay-" + name, Version: 1} }

// read returns the zero value if there is no such record.
func read[T any](ctx context.Context, j Journal, name string) (T, error) {
	var r record[T]
	data, err := j.Bucket.Read(ctx, j.Key(name+".json"))
	if errors.Is(err, backend.ErrNotFound) {
		return r.Data, nil
	} else if err != nil {
		return r.Data, err
	}
	if err = json.Unmarshal(data, &r); err == nil {
		err = formatOf(name).Check(r.Format)
	}
	if err != nil {
		return r.Data, fmt.Errorf("cannot read %s in the backend: %w", j.Key(name+".json"), err)
	}
	return r.Data, nil
}

func write[T any](ctx context.Context, j Journal, name string, value T) error {
	data, err := json.Marshal(record[T]{formatOf(name), value})
	if err != nil {
		return err
	}
	return j.Bucket.Write(ctx, j.Key(name+".json"), data)
}

// Identity is the cluster that a stack was deployed to.
type Identity struct {
	UID string `json:"uid"`
}

// Identity returns the recorded cluster, which is empty before the first deploy.
func (j Journal) Identity(ctx context.Context) (Identity, error) {
	return read[Identity](ctx, j, "identity")
}

// SetIdentity records the cluster.
func (j Journal) SetIdentity(ctx context.Context, id Identity) error {
	return write(ctx, j, "identity", id)
}

// Runs returns the last runs, newest first.
func (j Journal) Runs(ctx context.Context) ([]result.Run, error) {
	return read[[]result.Run](ctx, j, "runs")
}

// AddRun records a run, and forgets the oldest.
func (j Journal) AddRun(ctx context.Context, run result.Run) error {
	runs, err := j.Runs(ctx)
	if err != nil {
		return err
	}
	return write(ctx, j, "runs", append([]result.Run{run}, runs[:min(len(runs), 19)]...))
}
