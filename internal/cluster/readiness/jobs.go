package readiness

import (
	"context"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// JobWatch remembers how Jobs ended. One that deletes itself may be gone before anyone can ask.
type JobWatch struct {
	mu   sync.Mutex
	jobs map[object.Ref]Sighting
}

// Sighting is what was last seen of a Job.
type Sighting struct {
	UID string
	// Why says why the Job has not succeeded, and is empty if it has. Final is set if it never will.
	Why   string
	Final bool
}

func (s Sighting) ended() bool { return s.Why == "" || s.Final }

// WatchJobs watches the namespaces until ctx ends. Where the account may not, it knows only what it is told by See.
func WatchJobs(ctx context.Context, c *cluster.Client, namespaces []string) *JobWatch {
	w := &JobWatch{jobs: map[object.Ref]Sighting{}}
	for _, namespace := range namespaces {
		watcher, err := watchJobs(ctx, c.Typed.BatchV1().Jobs(namespace))
		if err != nil {
			continue // That leaves the Jobs unseen, which fails the deploy.
		}
		go w.follow(watcher)
	}
	return w
}

func watchJobs(ctx context.Context, jobs batchclient.JobInterface) (watch.Interface, error) {
	list, err := jobs.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}

	// The retrying watcher would report a refusal only later, as an event.
	trial, err := jobs.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return nil, err
	}
	trial.Stop()
	return watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: jobs.Watch})
}

func (w *JobWatch) follow(watcher watch.Interface) {
	for event := range watcher.ResultChan() {
		job, ok := event.Object.(*batchv1.Job)
		if !ok {
			continue
		}

		seen := Sighting{UID: string(job.UID)}
		seen.Why, seen.Final = jobState(job)
		if event.Type == watch.Deleted && !seen.ended() {
			seen.Why = "was deleted before it had finished"
			seen.Final = true
		}
		w.note(object.Ref{Group: "batch", Kind: "Job", Namespace: job.Namespace, Name: job.Name}, seen)
	}
}

// See takes note of a Job that was read in another way.
func (w *JobWatch) See(live *object.Object) {
	seen := Sighting{UID: object.UID(live)}
	seen.Why, seen.Final = jobStateOf(live)
	w.note(object.RefOf(live), seen)
}

// note keeps how a Job ended, since the watch and the reads may each be behind the other.
func (w *JobWatch) note(ref object.Ref, seen Sighting) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, known := w.jobs[ref]
	isSame := known && last.UID == seen.UID
	if !isSame || !last.ended() {
		w.jobs[ref] = seen
	}
}

// Last returns what was last seen of a Job, if anything was.
func (w *JobWatch) Last(ref object.Ref) (Sighting, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	seen, known := w.jobs[ref]
	return seen, known
}
