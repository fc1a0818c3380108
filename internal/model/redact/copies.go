package redact

import "slices"

// IsIn reports whether a JSON value has a known secret in any text, or has a text that is one of those which are too short to be
// masked there.
func (r *Redactor) IsIn(v any) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(Scalars(v), func(text string) bool {
		if text == "true" || text == "false" {
			return false
		}
		isCopy := r.echoes[text] && len(text) >= shortestAnywhere
		return isCopy || r.maskKnown(text) != text
	})
}
