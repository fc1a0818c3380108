package source

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/belay/belay/internal/cluster"
	"github.com/belay/belay/internal/model/object"
)

// Failures collects belay's own errors during an operation of the engine, which would pass on only their text.
// Its zero value is ready for concurrent use.
type Failures struct {
	mu     sync.Mutex
	errors []error
	refs   map[object.Ref]bool
}

// Add notes an error and what it is about, and returns the error. Either may be left out.
func (f *Failures) Add(err error, refs ...object.Ref) error {
	if unready, ok := errors.AsType[*cluster.Unready](err); ok {
		refs = append(refs, unready.Refs...)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if f.refs == nil {
		f.refs = map[object.Ref]bool{}
	}
	for _, ref := range refs {
		f.refs[ref] = true
	}

	repeated := func(other error) bool { return other.Error() == err.Error() }
	if err != nil && !slices.ContainsFunc(f.errors, repeated) {
		f.errors = append(f.errors, err)
	}
	return err
}

// Err returns the errors, or nil.
func (f *Failures) Err() error {
	const most = 20
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.errors) > most {
		return fmt.Errorf("%w\nand %d more", errors.Join(f.errors[:most]...), len(f.errors)-most)
	}
	return errors.Join(f.errors...)
}

// Refs returns what has failed.
func (f *Failures) Refs() map[object.Ref]bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	refs := map[object.Ref]bool{}
	maps.Copy(refs, f.refs)
	return refs
}
