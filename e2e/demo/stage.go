package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/belay/belay/e2e/proxy"
	"github.com/belay/belay/e2e/tools"
)

// stage is the demo's folder, with the programs and a copy of the examples, and the proxy in front of its cluster.
type stage struct {
	dir   string
	front *proxy.Proxy
}

func (s stage) bin() string { return filepath.Join(s.dir, "bin") }

// install gathers belay, and what a project's owner has: the Pulumi CLI, a language host and the Kubernetes plugin.
func (s stage) install(ctx context.Context, belay string) error {
	if _, err := tools.BuildKubernetesPlugin(ctx, ".", s.bin()); err != nil {
		return err
	}
	host, err := tools.Find(ctx, "pulumi-language-yaml")
	if err != nil {
		return err
	}

	for name, path := range map[string]string{"belay": belay, "pulumi": "bin/pulumi", "pulumi-language-yaml": host} {
		target, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		if err := os.Symlink(target, filepath.Join(s.bin(), name)); err != nil {
			return err
		}
	}
	return nil
}

func (s stage) pulumiEnv() []string {
	return []string{
		"PATH=" + s.bin(),
		"HOME=" + s.dir,
		"USER=demo",
		"KUBERNETES_SCHEMA=" + filepath.Join(s.bin(), "pulumi-resource-kubernetes.json"),
		"PULUMI_BACKEND_URL=file://" + filepath.Join(s.dir, "state"),
		"PULUMI_CONFIG_PASSPHRASE=demo",
		"PULUMI_SKIP_UPDATE_CHECK=true",
		"PULUMI_DISABLE_REGISTRY_RESOLVE=true",
	}
}

// play runs scenes in an example's folder. Their environment leads to nothing of the user's.
func (s stage) play(ctx context.Context, example string, env []string, scenes []scene) error {
	env = append(env,
		"KUBECONFIG="+filepath.Join(s.dir, "kubeconfig"), "TMPDIR="+s.dir, "TERM="+os.Getenv("TERM"), "NO_COLOR="+os.Getenv("NO_COLOR"))

	for _, scene := range scenes {
		fmt.Printf("\n# %s\n$ %s\n", scene.caption, scene.command)
		s.front.Inject(scene.fault)

		words := strings.Fields(scene.command)
		command := exec.CommandContext(ctx, filepath.Join(s.bin(), words[0]), words[1:]...)
		command.Env = env
		command.Dir = filepath.Join(s.dir, example)
		command.Stdout = os.Stdout
		command.Stderr = os.Stderr
		if err := command.Run(); command.ProcessState.ExitCode() != scene.exit {
			return errors.Join(fmt.Errorf("the demo expected exit code %d", scene.exit), err)
		}
		fmt.Printf("[exit %d]\n", scene.exit)
	}
	return nil
}
