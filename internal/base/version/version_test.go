package version_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/base/version"
)

func TestVersionsAreThoseOfTheBuild(t *testing.T) {
	mod, err := os.ReadFile("../../../go.mod")
	require.NoError(t, err)
	require.Contains(t, string(mod), "github.com/pulumi/pulumi/pkg/v3 v"+version.Engine+"\n")
	require.Contains(t, string(mod), "github.com/pulumi/pulumi-gcp/sdk/v7 v"+version.GCP+"\n")
	// The provider's module has no tags, only the commits of its releases.
	commit := map[string]string{"4.25.0": "v4.0.0-20260115033456-f47bc2d6f199"}[version.Provider]
	require.Contains(t, string(mod), "github.com/pulumi/pulumi-kubernetes/provider/v4 "+commit+"\n")
}
