package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulumi/esc"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/common/tokens"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/seal"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/model/checkpoint"
	"github.com/belay/belay/internal/store/secrets"
)

// kubernetes is the namespace of the keys that configure the default Kubernetes provider.
const kubernetes = "kubernetes"

// Config is a program's Pulumi configuration. Its secrets are marked and in clear, until a job encrypts them with the
// stack's key. The zero value is empty.
type Config struct {
	values config.Map
	// provider, if not nil, is what the default Kubernetes provider gets in the place of its keys among the values.
	provider map[string]string
}

// NewConfig returns values that are no secrets. A key with no namespace is the project's.
func NewConfig(project string, values map[string]string) Config {
	c := Config{values: config.Map{}}
	for key, value := range values {
		c.values[keyOf(project, key)] = config.NewValue(value)
	}
	return c
}

// LoadConfig reads Pulumi.STACK.yaml in a folder, with the defaults in Pulumi.yaml, and lays values and secret values
// over them. Neither file has to be there.
func LoadConfig(
	ctx context.Context, dir string, name checkpoint.Name, keyring seal.Keyring, values, secretValues map[string]string,
) (Config, error) {
	project, source, err := loadProject(dir, name.Project)
	if err != nil {
		return Config{}, err
	}

	c := Config{values: config.Map{}}
	if project.Name.String() == name.Project {
		file := yamlFile(filepath.Join(dir, project.StackConfigDir, "Pulumi."+name.Stack))
		if c.values, err = loadStackFile(ctx, project, file, keyring); err != nil {
			return Config{}, err
		}
	} else {
		project.Config = nil // The files are another project's.
	}

	maps.Copy(c.values, NewConfig(name.Project, values).values)
	for key, value := range secretValues {
		c.values[keyOf(name.Project, key)] = config.NewSecureValue(value)
	}

	err = workspace.ValidateStackConfigAndApplyProjectConfig(ctx, name.Stack, project, esc.Value{}, c.values,
		config.NopEncrypter, config.NopDecrypter)
	if err != nil {
		return Config{}, fault.New(fault.Input, "%s: %w", source, err)
	}
	return c, nil
}

func keyOf(project, name string) config.Key {
	if key, err := config.ParseKey(name); err == nil {
		return key
	}
	return config.MustMakeKey(project, name)
}

// yamlFile adds the extension that the file has, of the two that Pulumi takes.
func yamlFile(base string) string {
	if _, err := os.Stat(base + ".yml"); err == nil {
		return base + ".yml"
	}
	return base + ".yaml"
}

func loadProject(dir, name string) (_ *workspace.Project, file string, err error) {
	file = yamlFile(filepath.Join(dir, "Pulumi"))
	project, err := workspace.LoadProject(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return &workspace.Project{Name: tokens.PackageName(name)}, file, nil
	case err != nil:
		return nil, file, fault.New(fault.Input, "%s", text.Where(file, err))
	default:
		return project, file, nil
	}
}

// loadStackFile decrypts with the file's own key, which need not be the state's.
func loadStackFile(ctx context.Context, project *workspace.Project, file string, keyring seal.Keyring) (config.Map, error) {
	settings, err := workspace.LoadProjectStack(nil, project, file)
	switch {
	case err != nil:
		return nil, fault.New(fault.Input, "%s", text.Where(file, err))
	case settings.Environment != nil:
		return nil, fault.New(fault.Input, "%s: environment needs Pulumi Cloud, which belay does not reach", file)
	case !settings.Config.HasSecureValue():
		return settings.Config, nil
	}

	key, err := keyring.Open(ctx, secrets.ProviderOf(*settings))
	if fault.Is(err, fault.Passphrase) {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var values config.Map
	if err == nil {
		values, err = settings.Config.Copy(decrypter{key}, config.NopEncrypter)
	}
	if err != nil {
		return nil, fault.New(fault.Input, "%s: cannot decrypt its secrets: %w", file, err)
	}
	return values, nil
}

// decrypter and encrypter are a key as Pulumi's configuration wants it.
type (
	decrypter struct{ *seal.Key }
	encrypter struct{ *seal.Key }
)

func (d decrypter) BatchDecrypt(ctx context.Context, values []string) ([]string, error) {
	return config.DefaultBatchDecrypt(ctx, d, values)
}

func (e encrypter) BatchEncrypt(ctx context.Context, values []string) ([]string, error) {
	return config.DefaultBatchEncrypt(ctx, e, values)
}

// Secrets returns the secret values.
func (c Config) Secrets() []string {
	var all []string
	for _, value := range c.values {
		secure, _ := value.SecureValues(config.NopDecrypter) // It has been read before.
		all = append(all, secure...)
	}
	return all
}

// ForProgram returns each value in clear, and the keys of those that are secret, as a program is handed them.
func (c Config) ForProgram() (values map[string]string, secretKeys []string, err error) {
	values = map[string]string{}
	for key, value := range c.values {
		if values[key.String()], err = value.Value(config.NopDecrypter); err != nil {
			return nil, nil, err
		}
		if value.Secure() {
			secretKeys = append(secretKeys, key.String())
		}
	}
	return values, secretKeys, nil
}

// Provider returns the settings of the default Kubernetes provider.
func (c Config) Provider() map[string]string {
	settings := map[string]string{}
	for key, value := range c.values {
		if key.Namespace() == kubernetes {
			settings[key.Name()], _ = value.Value(config.NopDecrypter) // It has been read before.
		}
	}
	return settings
}

// WithProvider returns the configuration with other settings for that provider. The program still reads the given ones.
func (c Config) WithProvider(settings map[string]string) Config {
	c.provider = settings
	return c
}

// sealed returns the values for the engine's stack file.
func (c Config) sealed(key *seal.Key) (config.Map, error) {
	values := config.Map{}
	maps.Copy(values, c.values)
	if c.provider != nil {
		maps.DeleteFunc(values, func(k config.Key, _ config.Value) bool { return k.Namespace() == kubernetes })
	}
	for name, value := range c.provider {
		k := config.MustMakeKey(kubernetes, name)
		values[k] = config.NewValue(value)
		if c.values[k].Secure() && value != checkpoint.Pinned {
			values[k] = config.NewSecureValue(value)
		}
	}
	return values.Copy(config.NopDecrypter, encrypter{key})
}

// restore takes the provider's settings back out of what the engine hands to the program.
func (c Config) restore(request *pulumirpc.RunRequest) (err error) {
	for name := range c.provider {
		delete(request.Config, config.MustMakeKey(kubernetes, name).String())
	}
	for key, value := range c.values {
		if key.Namespace() != kubernetes || request.Config == nil {
			continue
		}
		if request.Config[key.String()], err = value.Value(config.NopDecrypter); err != nil {
			return err
		}
		if value.Secure() && !slices.Contains(request.ConfigSecretKeys, key.String()) {
			request.ConfigSecretKeys = append(request.ConfigSecretKeys, key.String())
		}
	}
	return nil
}
