package fault

import (
	"errors"
	"fmt"
	"slices"
	"sync"
)

// List collects errors, each text once. Its zero value is ready for concurrent use.
type List struct {
	mu     sync.Mutex
	errors []error
}

// Add notes an error unless it is nil, and returns it.
func (l *List) Add(err error) error {
	if err == nil {
		return nil
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.ContainsFunc(l.errors, func(other error) bool { return other.Error() == err.Error() }) {
		l.errors = append(l.errors, err)
	}
	return err
}

// Or returns the errors, or with none the given one, which may be nil.
func (l *List) Or(otherwise error) error {
	const most = 20

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.errors) == 0:
		return otherwise
	case len(l.errors) > most:
		return fmt.Errorf("%w\nand %d more", errors.Join(l.errors[:most]...), len(l.errors)-most)
	default:
		return errors.Join(l.errors...)
	}
}
