package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/store/secrets"
)

// Home returns the user's PULUMI_HOME, or "" for an account that has no home.
func Home(getenv func(string) string) string {
	if home := getenv("HOME"); home != "" && getenv("PULUMI_HOME") == "" {
		return filepath.Join(home, ".pulumi")
	}
	return getenv("PULUMI_HOME")
}

// ask runs a command of the user's CLI that only reads, and returns what it prints.
func (p *Project) ask(ctx context.Context, environ []string, args ...string) ([]byte, error) {
	user := Settings{Environ: environ}
	cli := LookPath("pulumi", filepath.SplitList(user.getenv("PATH")))
	if cli == "" {
		return nil, errors.New("there is no pulumi on PATH; install the Pulumi CLI, which a project runs with")
	}

	command := exec.CommandContext(ctx, cli, append(args, "--non-interactive")...)
	command.Dir = p.Dir
	command.Env = append(slices.Clone(environ), "PULUMI_SKIP_UPDATE_CHECK=true")
	printed, err := command.Output()
	if failed, ran := errors.AsType[*exec.ExitError](err); ran {
		return nil, fmt.Errorf("`pulumi %s` failed: %.500s", strings.Join(args, " "), tidy(string(failed.Stderr)))
	}
	return printed, err
}

// Entries asks the user's CLI for those of a stack's state. Their secrets stay encrypted.
func (p *Project) Entries(ctx context.Context, environ []string, stack string) ([]checkpoint.Entry, error) {
	printed, err := p.ask(ctx, environ, "stack", "export", "--stack", stack)
	if err != nil {
		return nil, err
	}

	var exported struct {
		Deployment struct {
			Resources []checkpoint.Entry
			Pending   []checkpoint.Operation `json:"pending_operations"`
		}
	}
	if err := json.Unmarshal(printed, &exported); err != nil {
		return nil, fmt.Errorf("`pulumi stack export` printed no state: %w", err)
	}
	entries := exported.Deployment.Resources
	for _, operation := range exported.Deployment.Pending {
		entries = append(entries, operation.Resource)
	}
	return entries, nil
}

// Stacks asks the user's CLI for the project's stacks. A name may start with its organization.
func (p *Project) Stacks(ctx context.Context, environ []string) ([]string, error) {
	printed, err := p.ask(ctx, environ, "stack", "ls", "--json")

	var stacks []struct{ Name string }
	if err == nil {
		err = json.Unmarshal(printed, &stacks)
	}

	var names []string
	for _, stack := range stacks {
		names = append(names, stack.Name)
	}
	return names, err
}

var stackFile = regexp.MustCompile(`^Pulumi\.(.+)\.ya?ml$`)

// StackFiles returns the names of the stacks that have a file.
func (p *Project) StackFiles() []string {
	files, _ := os.ReadDir(p.StackDir) // A folder that is not there has none.

	var names []string
	for _, file := range files {
		if match := stackFile.FindStringSubmatch(file.Name()); match != nil && filepath.Ext(match[1]) != ".deploy" {
			names = append(names, match[1])
		}
	}
	return slices.Compact(names)
}

// stackFile is empty if there is none that reads. The engine complains of one that does not.
func (p *Project) stackFile(stack string) workspace.ProjectStack {
	project := &workspace.Project{Name: tokens.PackageName(p.Name)}
	settings, err := workspace.LoadProjectStack(nil, project, p.stackPath(stack))
	if err != nil {
		return workspace.ProjectStack{}
	}
	return *settings
}

// Key returns the one that a stack's file names, or the zero value.
func (p *Project) Key(stack string) seal.Provider {
	if settings := p.stackFile(stack); settings.EncryptionSalt+settings.EncryptedKey != "" {
		return secrets.ProviderOf(settings)
	}
	return seal.Provider{}
}

// whyNotServed says what of a stack works only with a backend that the engine writes to itself, or returns "".
func (p *Project) whyNotServed(stack string) string {
	tags := map[string]string{"description": p.description}
	if value, isSet := p.stackFile(stack).Config[config.MustMakeKey("pulumi", "tags")]; isSet {
		text, _ := value.Value(config.NopDecrypter)
		if json.Unmarshal([]byte(text), &tags) != nil {
			return "pulumi:tags is not a map of texts"
		}
	}
	for name, value := range tags {
		if !tagName.MatchString(name) || len(value) > maxTag {
			return fmt.Sprintf("the engine would refuse %q as a tag, whose value can have %d characters", name, maxTag)
		}
	}

	if p.Key(stack).Type == "" {
		return "the stack's file names no key"
	}
	return ""
}

// The engine holds a stack's tags to these rules if it has a service for its backend. The project's description is one of them.
var tagName = regexp.MustCompile(`^[\w.:-]{1,40}$`)

const maxTag = 256

// Environment returns the definition of the ESC environment in a stack's file, or nothing.
func (p *Project) Environment(stack string) []byte {
	settings := p.stackFile(stack)
	return settings.EnvironmentBytes()
}

// HasKubeconfig reports whether a stack's file gives the default provider one.
func (p *Project) HasKubeconfig(stack string) bool {
	_, has := p.stackFile(stack).Config[config.MustMakeKey(kubernetes, "kubeconfig")]
	return has
}

// Context returns the one that a stack's file gives the default provider in the user's own kubeconfig, or "".
func (p *Project) Context(stack string) string {
	context := p.stackFile(stack).Config[config.MustMakeKey(kubernetes, "context")]
	if p.HasKubeconfig(stack) || context.Secure() {
		return ""
	}

	name, _ := context.Value(nil) // It is in clear.
	return name
}

func (p *Project) stackPath(stack string) string {
	return yamlFile(filepath.Join(p.StackDir, "Pulumi."+stack))
}

// SaveKey names a key in a stack's file, as `pulumi stack init` does. What else the file has stays.
func (p *Project) SaveKey(stack string, key seal.Provider) error {
	settings, err := workspace.LoadProjectStack(nil, &workspace.Project{Name: tokens.PackageName(p.Name)}, p.stackPath(stack))
	if err != nil {
		return err
	}
	named := secrets.Settings(key)
	settings.EncryptionSalt = named.EncryptionSalt
	settings.SecretsProvider = named.SecretsProvider
	settings.EncryptedKey = named.EncryptedKey
	return settings.Save(p.stackPath(stack))
}

// RemoveKey deletes a stack's file if that has a key and no settings.
func (p *Project) RemoveKey(stack string) error {
	settings := p.stackFile(stack)
	hasSettings := len(settings.Config)+len(settings.EnvironmentBytes()) > 0
	if hasSettings || p.Key(stack).Type == "" {
		return nil
	}
	return os.Remove(p.stackPath(stack))
}
