package kube

import (
	"context"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/belay/belay/internal/object"
)

// JobWatch remembers how Jobs ended. One that deletes itself may be gone before anyone can ask.
type JobWatch struct {
	mu       sync.Mutex
	watching map[string]bool
	// ended holds why a Job failed, or "" for one that is complete.
	ended map[object.Ref]string
}

// WatchJobs watches the namespaces until ctx ends. Where the account may not, it sees nothing.
func (c *Client) WatchJobs(ctx context.Context, namespaces map[string]bool) *JobWatch {
	w := &JobWatch{watching: map[string]bool{}, ended: map[object.Ref]string{}}
	typed, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return w
	}
	for namespace := range namespaces {
		list, err := c.Typed.BatchV1().Jobs(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			continue
		}
		watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: typed.BatchV1().Jobs(namespace).Watch})
		if err != nil {
			continue
		}
		w.setWatching(namespace, true)
		go func() {
			defer w.setWatching(namespace, false)
			for event := range watcher.ResultChan() {
				w.see(event)
			}
		}()
	}
	return w
}

func (w *JobWatch) setWatching(namespace string, on bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.watching[namespace] = on
}

func (w *JobWatch) see(event watch.Event) {
	job, ok := event.Object.(*batchv1.Job)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	ref := object.Ref{Group: "batch", Kind: "Job", Namespace: job.Namespace, Name: job.Name}
	switch why, failed := jobState(job); {
	case why == "" || failed:
		w.ended[ref] = why
	case event.Type == watch.Deleted:
		w.ended[ref] = "was deleted before it had finished"
	default:
		delete(w.ended, ref)
	}
}

// Ending is the Condition for a Job that is gone. If expected is set, the watch must have seen it end, and may be a
// moment behind. A nil JobWatch has seen nothing.
func (w *JobWatch) Ending(ref object.Ref, expected bool) (why string, failed bool) {
	if w == nil {
		return "", false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	why, seen := w.ended[ref]
	if !seen && expected && w.watching[ref.Namespace] {
		return "has not been seen to finish", false
	}
	return why, why != ""
}
