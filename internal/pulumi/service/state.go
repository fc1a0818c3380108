package service

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/pulumi/pulumi/pkg/v3/backend/httpstate/client"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/store/bucket"
)

// checkpointFile is the form that a state has in a bucket.
type checkpointFile struct {
	Version    int      `json:"version"`
	Features   []string `json:"features,omitempty"`
	Checkpoint struct {
		Stack string `json:"stack"`
		// Latest is decoded, so that it is encoded the same however the service has spelt it. Digests go by the text.
		Latest any `json:"latest,omitempty"`
	} `json:"checkpoint"`
}

// export returns the state after an update, or with no version, the current one.
func (s *Stack) export(ctx context.Context, version *int) ([]byte, error) {
	exported, err := s.client.ExportStackDeployment(ctx, s.ID, version)
	if err != nil {
		return nil, failure("export the state", err)
	}

	file := checkpointFile{Version: max(exported.Version, 3), Features: exported.Features}
	file.Checkpoint.Stack = s.ID.String()
	if len(exported.Deployment) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(exported.Deployment))
		decoder.UseNumber()
		if err := decoder.Decode(&file.Checkpoint.Latest); err != nil {
			return nil, failure("export the state", err)
		}
	}

	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(file)
	return encoded.Bytes(), err
}

// stateFile is the stack's state. Nothing keeps plain Pulumi off it between two of belay's steps, so it is written only
// over the version that was read.
type stateFile struct {
	*Stack

	mu      sync.Mutex
	version int
	// written is what belay has imported as that version, if it has.
	written []byte
}

func (f *stateFile) read(ctx context.Context) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()

	stack, err := f.client.GetStack(ctx, f.ID)
	switch {
	case isAbsent(err):
		return nil, bucket.ErrNotFound
	case err != nil:
		return nil, failure("read the stack", err)
	case f.written != nil && stack.Version == f.version:
		return f.written, nil
	}

	f.version = stack.Version
	f.written = nil
	return f.export(ctx, nil)
}

func (f *stateFile) write(ctx context.Context, data []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()

	stack, err := f.client.GetStack(ctx, f.ID)
	switch {
	case isAbsent(err):
		return fault.New(fault.Backend, "Pulumi Cloud has no stack %s", f.ID).
			WithHint("Run `pulumi stack init %s`, then %s.", f.ID, fault.Retry())
	case err != nil:
		return failure("read the stack", err)
	case stack.Version != f.version:
		return fault.New(fault.EngineLock, "someone else has updated the stack during this run, so belay has not written its state").
			WithHint("Run %s.", fault.Retry())
	}

	next, err := checkpoint.Parse(data)
	if err != nil {
		return err
	}
	if err := f.replace(ctx, next); err != nil {
		return failure("import the state", err)
	}
	if err := f.readBack(ctx, next); err != nil {
		return err
	}

	stack, err = f.client.GetStack(ctx, f.ID)
	f.version = stack.Version
	f.written = data
	return failure("read the stack", err)
}

func (f *stateFile) replace(ctx context.Context, next *checkpoint.State) error {
	var deployment apitype.UntypedDeployment
	if err := json.Unmarshal(next.Export(), &deployment); err != nil {
		return err
	}

	update, err := f.client.ImportStackDeployment(ctx, f.ID, &deployment)
	if err != nil {
		return err
	}
	return f.await(ctx, update)
}

func (f *stateFile) await(ctx context.Context, update client.UpdateIdentifier) error {
	var after *string
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		results, err := f.client.GetUpdateEvents(ctx, update, after)
		if err != nil {
			return false, err
		}

		after = results.ContinuationToken
		ended := after == nil
		if ended && results.Status != apitype.StatusSucceeded {
			return false, fmt.Errorf("it has ended as %s", results.Status)
		}
		return ended, nil
	})
}

// readBack goes by the entries, since the service need not keep their text.
func (f *stateFile) readBack(ctx context.Context, want *checkpoint.State) error {
	data, err := f.export(ctx, nil)
	if err != nil {
		return err
	}

	stored, err := checkpoint.Parse(data)
	if err != nil || len(stored.Entries) != len(want.Entries) || len(want.Lost(stored))+len(want.Rebound(stored)) > 0 {
		return fault.New(fault.Backend, "the state that was read back is not the one that was written")
	}
	return nil
}
