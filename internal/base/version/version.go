// Package version says what this build is made of.
package version

import (
	"runtime/debug"
	"strings"
)

// The releases of the embedded engine and Kubernetes provider, and of the Google plugin. A test holds them to go.mod.
const (
	Engine   = "3.246.0"
	Provider = "4.25.0"
	GCP      = "7.38.0"
)

// release is set by the linker in release builds.
var release string

// Belay returns belay's version, or "dev".
func Belay() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if strings.HasSuffix(module.Path, "/belay") && strings.HasPrefix(module.Version, "v") {
				return module.Version[1:]
			}
		}
	}
	return "dev"
}
