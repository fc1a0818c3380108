package e2e_test

import (
	"archive/tar"
	"compress/gzip"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/orchestrator/result"
)

// servePlugin takes the Kubernetes plugin off PATH, and has every download go to a server on loopback. What that gives out
// notes in the file starts what has started it.
func (p infra) servePlugin() string {
	plugin, err := os.Readlink(p.path("bin/pulumi-resource-kubernetes"))
	require.NoError(p.t, err)
	p.remove("bin/pulumi-resource-kubernetes")
	script := fmt.Sprintf("#!/bin/sh\n/bin/readlink /proc/$PPID/exe >> %s\nexec %s \"$@\"\n", p.path("starts"), plugin)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		compressed := gzip.NewWriter(w)
		archive := tar.NewWriter(compressed)
		// A failure shows in the download.
		_ = archive.WriteHeader(&tar.Header{Name: "pulumi-resource-kubernetes", Mode: 0o700, Size: int64(len(script))})
		_, _ = archive.Write([]byte(script))
		_ = archive.Close()
		_ = compressed.Close()
	}))
	p.t.Cleanup(server.Close)
	p.env = append(p.env, "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=false",
		"PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES=^.*$="+server.URL)
	return server.URL
}

func TestADownloadedPluginRunsOnlyBehindTheShimInAProject(t *testing.T) {
	p := newInfra(t)
	options := fmt.Sprintf("options: {version: 4.25.0, pluginDownloadURL: %q", p.servePlugin())
	p.declare(strings.Replace(mapOn("", "a", "1"), "options: {", options, 1))
	onAFreshMachine := func(code int, verb string) {
		t.Helper()
		p.remove("home/.pulumi/plugins")
		p.write("starts", "")
		p.belay(code, verb)

		require.FileExists(t, p.path("home/.pulumi/plugins/resource-kubernetes-v4.25.0/pulumi-resource-kubernetes"))
		require.NotEmpty(t, p.read("starts"), verb)
		require.Empty(t, strings.ReplaceAll(p.read("starts"), p.binary+"\n", ""), verb)
	}

	onAFreshMachine(2, "plan")
	onAFreshMachine(0, "deploy")
	onAFreshMachine(0, "refresh")

	// A language host that has no shim tells belay of no plugin.
	p.declare(strings.Replace(mapOn("", "a", "2"), "options: {", options, 1), "plugins: {languages: [{name: yaml, path: ../bin}]}")
	p.edit("infra/Pulumi.yaml", "4.25.0", "4.24.0")
	onAFreshMachine(2, "plan")

	onAFreshMachine(0, "destroy")
	require.Empty(t, p.uids("configmaps"))
}

func TestALocalPackageIsRefusedForEachVerbInAProject(t *testing.T) {
	p := newInfra(t)
	p.declare(mapOn("", "a", "1"), "packages: {kubernetes: ../bin}")
	p.up()

	for _, verb := range []string{"plan", "deploy", "refresh", "destroy"} {
		p.fails(7, result.ReasonInput, verb, "packages gives a path for kubernetes", "put its folder on PATH")
	}
	require.Len(t, p.uids("configmaps"), 1)
}
