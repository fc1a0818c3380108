// Package environ reads lists of variables, as os.Environ has them.
package environ

import (
	"slices"
	"strings"
)

// Lookup returns the value that a process with these variables would see: the last of that name.
func Lookup(variables []string, name string) (value string, isSet bool) {
	for _, variable := range slices.Backward(variables) {
		if value, isSet := strings.CutPrefix(variable, name+"="); isSet && name != "" {
			return value, true
		}
	}
	return "", false
}

// Get returns "" for a variable that is not set.
func Get(variables []string, name string) string {
	value, _ := Lookup(variables, name)
	return value
}
