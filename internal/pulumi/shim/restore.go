package shim

import (
	"errors"
	"os"
	"strings"

	"github.com/belay/belay/internal/base/environ"
)

// formerPrefix starts the name of a variable that holds another's value for what the engine starts. An empty one stands for none.
const formerPrefix = "BELAY_FORMER_"

// Restoring returns what the engine's environment must hold for Restore to give some variables the values that they have in env.
func Restoring(env, names []string) []string {
	var former []string
	for _, name := range names {
		former = append(former, formerPrefix+name+"="+environ.Get(env, name))
	}
	return former
}

// Restore takes back the variables that are for the engine alone, in this process.
func Restore() error {
	var errs []error
	for _, variable := range os.Environ() {
		holder, value, _ := strings.Cut(variable, "=")
		name, holdsFormer := strings.CutPrefix(holder, formerPrefix)
		switch {
		case !holdsFormer:
			continue
		case value == "":
			errs = append(errs, os.Unsetenv(name))
		default:
			errs = append(errs, os.Setenv(name, value))
		}
		errs = append(errs, os.Unsetenv(holder))
	}
	return errors.Join(errs...)
}
