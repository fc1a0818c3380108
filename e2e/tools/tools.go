// Package tools finds or installs the programs that the tests, the demo and the benchmark run.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const kubernetesVersion = "1.34.3"

// condaSpec returns the conda-forge package that has a program.
func condaSpec(program string) string {
	return map[string]string{
		"kube-apiserver":          "kubernetes-server=" + kubernetesVersion,
		"kube-controller-manager": "kubernetes-server=" + kubernetesVersion,
		"kube-scheduler":          "kubernetes-server=" + kubernetesVersion,
		"kubectl":                 "kubernetes-client=1.34",
		"etcd":                    "etcd",
		"helm":                    "kubernetes-helm=3",
		"helm@4":                  "kubernetes-helm=4",
		"helmfile":                "helmfile=1",
		"postgres":                "postgresql",
		"initdb":                  "postgresql",
		"golangci-lint":           "golangci-lint=2",
		"actionlint":              "actionlint",
		"goreleaser":              "goreleaser=2",
	}[program]
}

// goSpec returns the module of a program that is built from source, apart from belay's own dependencies.
func goSpec(program string) string {
	return map[string]string{
		"fake-gcs-server":      "github.com/fsouza/fake-gcs-server@v1.52.3",
		"pulumi-language-yaml": "github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml@v1.25.0",
	}[program]
}

// NodeModules is no program, but the folder with Pulumi's SDK for TypeScript.
const NodeModules = "node_modules"

// npmSpec returns the packages that come from npm.
func npmSpec(program string) []string {
	return map[string][]string{NodeModules: {"@pulumi/pulumi@3.246.0", "@pulumi/kubernetes@4.25.0"}}[program]
}

// Find returns the path of a program on PATH, or else of the one that Install gives.
func Find(ctx context.Context, program string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	return Install(ctx, program)
}

// Install returns the path of a known version of a program. It keeps that in the user's cache folder, and gets it
// from conda-forge if micromamba or conda is there, and else from the project's own releases.
func Install(ctx context.Context, program string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	spec := condaSpec(program) + goSpec(program) + strings.Join(npmSpec(program), "")
	name := strings.NewReplacer("=", "-", "/", "-").Replace(spec)
	if name == "" {
		name = program
	}
	prefix := filepath.Join(cache, "belay-tools", name)
	file, _, _ := strings.Cut(program, "@")
	path, done := filepath.Join(prefix, "bin", file), prefix+"."+program+".done"
	unlock, err := lock(prefix + ".lock")
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(done); err == nil {
		return path, nil
	}
	// Another program of the same package may have brought this one.
	siblings, _ := filepath.Glob(prefix + ".*.done")
	if _, err := os.Stat(path); err != nil || len(siblings) == 0 {
		fmt.Fprintln(os.Stderr, "installing", program)
		if err := install(ctx, program, prefix); err != nil {
			return "", fmt.Errorf("cannot install %s; put it on PATH: %w", program, err)
		}
	}
	return path, os.WriteFile(done, nil, 0o644)
}

func lock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() { _ = f.Close() }, syscall.Flock(int(f.Fd()), syscall.LOCK_EX)
}

func install(ctx context.Context, program, prefix string) error {
	if module := goSpec(program); module != "" {
		return run(ctx, []string{"GOBIN=" + filepath.Join(prefix, "bin")}, "go", "install", "-ldflags=-s -w", module)
	}
	if packages := npmSpec(program); packages != nil {
		args := []string{"install", "--silent", "--ignore-scripts", "--prefix", filepath.Join(prefix, "bin")}
		return run(ctx, nil, "npm", append(args, packages...)...)
	}
	if program == "azurite-blob" {
		return run(ctx, nil, "npm", "install", "--global", "--silent", "--ignore-scripts", "--prefix", prefix, "azurite@3.35.0")
	}
	var errs []error
	for _, manager := range []string{"micromamba", "conda"} {
		if _, err := exec.LookPath(manager); err == nil {
			err := errors.Join(os.RemoveAll(prefix),
				run(ctx, nil, manager, "create", "--yes", "--quiet", "--prefix", prefix,
					"--override-channels", "--channel", "conda-forge", condaSpec(program)))
			if errs = append(errs, err); err == nil {
				return nil
			}
		}
	}
	release, ok := officialRelease(program)
	if !ok {
		return errors.Join(append(errs, errors.New("it comes from conda-forge, which needs micromamba or conda"))...)
	}
	if err := release.download(ctx, filepath.Join(prefix, "bin", program)); err != nil {
		return errors.Join(append(errs, err)...)
	}
	return nil
}

func run(ctx context.Context, env []string, program string, args ...string) error {
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), env...)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}
