package cluster

import (
	"slices"
	"sync"

	"github.com/belay/belay/internal/model/object"
)

// Unseen gathers the Secrets and releases that the account may not read, for a verb that writes nothing and can tell of all else.
// That verb must then not succeed. It is safe for concurrent use, and a nil one does without nothing.
type Unseen struct{ refs sync.Map }

// Unseen returns the client's. The client may be nil.
func (c *Client) Unseen() *Unseen {
	if c == nil {
		return nil
	}
	return c.options.Unseen
}

// Covers reports whether the verb can do without an object or release.
func (u *Unseen) Covers(ref object.Ref) bool { return u != nil && (ref.IsSecret() || ref.IsRelease()) }

// Note reports whether a read has failed for want of a permission that the verb can do without.
func (u *Unseen) Note(ref object.Ref, err error) bool {
	if !u.Covers(ref) || !Forbidden(err) {
		return false
	}
	u.refs.Store(ref, true)
	return true
}

// Has reports whether an object or release has been noted.
func (u *Unseen) Has(ref object.Ref) bool {
	if u == nil {
		return false
	}
	_, isUnseen := u.refs.Load(ref)
	return isUnseen
}

// All returns those that have been noted, in order.
func (u *Unseen) All() (refs []object.Ref) {
	if u == nil {
		return nil
	}
	for ref := range u.refs.Range {
		refs = append(refs, ref.(object.Ref))
	}
	slices.SortFunc(refs, object.Compare)
	return refs
}
