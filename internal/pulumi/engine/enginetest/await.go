package enginetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// awaitTime is how long the provider waits for an object by default.
const awaitTime = 10 * time.Minute

// readiness returns why an object is not ready, and whether waiting could change that.
func readiness(inputs resource.PropertyMap, live *unstructured.Unstructured) (settled bool, unready error) {
	isAwaited := slices.Contains([]string{"DaemonSet", "Deployment", "Job", "Pod", "StatefulSet"}, live.GetKind())
	if !isAwaited || annotation(inputs, skipAwaitKey) == "true" {
		return true, nil
	}

	found, err := status.Compute(live)
	if err != nil {
		return true, err
	}
	succeeded, _, _ := unstructured.NestedInt64(live.Object, "status", "succeeded")
	isRunning := live.GetKind() == "Job" && succeeded == 0 // kstatus calls that current.
	if found.Status == status.CurrentStatus && !isRunning {
		return true, nil
	}
	return found.Status == status.FailedStatus, fmt.Errorf("it failed to fully initialize or become live: %s", found.Message)
}

// awaitReady returns the object as it was last seen. Like the provider's watch, it outlasts reads that fail.
func (p *provider) awaitReady(
	ctx context.Context, inputs resource.PropertyMap, live *unstructured.Unstructured,
) (*unstructured.Unstructured, error) {
	settled, unready := readiness(inputs, live)
	if settled {
		return live, unready
	}

	err := p.poll(ctx, inputs, func() bool {
		if seen, err := p.api.get(ctx, inputs); err == nil {
			live = seen
		}
		settled, unready = readiness(inputs, live)
		return settled
	})
	return live, errors.Join(unready, err)
}

func (p *provider) awaitGone(ctx context.Context, inputs resource.PropertyMap) error {
	return p.poll(ctx, inputs, func() bool {
		_, err := p.api.get(ctx, inputs)
		return isMissing(err)
	})
}

// poll doubles its pauses, so that a wait in vain costs only a few requests.
func (p *provider) poll(ctx context.Context, inputs resource.PropertyMap, done func() bool) error {
	seconds, _ := strconv.Atoi(annotation(inputs, timeoutKey)) // Without the annotation it is 0.
	timeout := time.After(cmp.Or(time.Duration(seconds)*time.Second, awaitTime))
	for pause := 250 * time.Millisecond; !done(); pause *= 2 {
		select {
		case <-time.After(pause):
		case <-timeout:
			return errors.New("timed out waiting for the condition")
		case <-p.interrupt:
			return errors.New("the wait was cancelled")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
