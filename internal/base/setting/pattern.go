package setting

import (
	"reflect"
	"strings"
)

// IsPattern reports whether a stack's key stands for many stacks, as pr-* does.
func IsPattern(key string) bool { return strings.Contains(key, "*") }

// Matches reports whether a pattern stands for a name. Its star takes one character or more.
func Matches(pattern, name string) bool {
	prefix, suffix, isPattern := strings.Cut(pattern, "*")
	if !isPattern || len(name) < len(pattern) {
		return false
	}
	return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
}

// Prefix returns what all names of a pattern start with.
func Prefix(pattern string) string {
	prefix, _, _ := strings.Cut(pattern, "*")
	return prefix
}

// Sample returns a name that a key stands for.
func Sample(key string) string { return strings.Replace(key, "*", "1", 1) }

// Named puts a stack's name in the place of each ${stack} in its settings. $${stack} gives that very text.
func Named[T any](written T, name string) T {
	e := expander{name: strings.NewReplacer("$${stack}", "${stack}", "${stack}", name)}
	return e.expand(reflect.ValueOf(written), "").Interface().(T)
}
