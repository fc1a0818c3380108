package program

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/model/object"
)

// eventTime bounds the wait for the engine to say which step a request belongs to. It has sent the event first.
const eventTime = 10 * time.Second

// begun holds the steps that the engine has begun, by the objects that they concern.
type begun struct {
	sideOf func(*apitype.StepEventStateMetadata) *side

	mu    sync.Mutex
	steps map[object.Ref][]apitype.StepEventMetadata
}

func (b *begun) add(step apitype.StepEventMetadata) {
	sides := []*side{b.sideOf(step.Old), b.sideOf(step.New)}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, s := range sides {
		if s != nil && step.Op != apitype.OpSame {
			b.steps[s.ref] = append(b.steps[s.ref], step)
		}
	}
}

func (b *begun) hasAny(ref object.Ref) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.steps[ref]) > 0
}

// await returns the first step on an object that is of the wanted sort. It returns false if the engine begins none.
func (b *begun) await(
	ctx context.Context, ref object.Ref, wanted func(apitype.StepEventMetadata) bool,
) (step apitype.StepEventMetadata, found bool) {
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, eventTime, true, func(context.Context) (bool, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		i := slices.IndexFunc(b.steps[ref], wanted)
		if i >= 0 {
			step = b.steps[ref][i]
		}
		return i >= 0, nil
	})
	return step, err == nil
}
