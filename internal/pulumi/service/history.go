package service

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/belay/belay/internal/store/bucket"
)

// listedUpdates is how far back the history goes.
const listedUpdates = 100

const recordSuffix, copySuffix = ".history.json", ".checkpoint.json"

// history has two files for each update, as the engine keeps them in a bucket.
type history struct {
	*Stack
	dir string
	// updates maps each key that has been listed to its apitype.UpdateInfo.
	updates sync.Map
}

func (h *history) list(ctx context.Context) ([]bucket.Item, error) {
	updates, err := h.client.GetStackUpdates(ctx, h.ID, listedUpdates, 1)
	if isAbsent(err) {
		return nil, nil
	}

	var items []bucket.Item
	for _, update := range slices.Backward(updates) {
		// In a bucket neither leaves a record. An import may well be belay's own, and has no message to tell that by.
		if update.Kind == apitype.StackImportUpdate || update.EndTime == 0 {
			continue
		}

		// The service counts whole seconds. The version keeps two updates of one second apart, and in order.
		ended := time.Unix(update.EndTime, int64(update.Version))
		for _, suffix := range []string{copySuffix, recordSuffix} {
			key := fmt.Sprint(h.dir, h.ID.Stack, "-", ended.UnixNano(), suffix)
			h.updates.Store(key, update)
			items = append(items, bucket.Item{Key: key, Written: ended})
		}
	}
	return items, failure("read the history", err)
}

func (h *history) read(ctx context.Context, key string) ([]byte, error) {
	listed, found := h.updates.Load(key)
	if !found {
		return nil, bucket.ErrNotFound
	}

	update := listed.(apitype.UpdateInfo)
	if strings.HasSuffix(key, recordSuffix) {
		if len(update.ResourceChanges) == 0 {
			update.ResourceChanges = map[apitype.OpType]int{apitype.OpDelete: 1} // With no counts, only the states can tell.
		}
		return json.Marshal(update)
	}
	return h.export(ctx, &update.Version)
}
