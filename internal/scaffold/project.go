package scaffold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/config"
	"github.com/belay/belay/internal/base/fault"
	"github.com/belay/belay/internal/base/text"
	"github.com/belay/belay/internal/pulumi/engine"
	"github.com/belay/belay/internal/pulumi/service"
	"github.com/belay/belay/internal/store/backend"
)

// localRecords is where belay's files go at first if the backend has no place for them.
const localRecords = "file://.belay/records"

// findProject returns the Pulumi project that a folder is, or else the only one below it if nothing else there could be
// deployed. It returns nil if there is none.
func findProject(root, configFile string) (*engine.Project, error) {
	if project, err := engine.LoadProject(root); !errors.Is(err, fs.ErrNotExist) {
		return project, err
	}

	candidates, projects, err := find(root, configFile)
	switch {
	case err != nil || len(projects) == 0 || len(candidates) > 0:
		return nil, err
	case len(projects) > 1:
		return nil, fault.New(fault.Input, "there are several Pulumi projects here, and each needs a belay.yaml:%s",
			text.Bullets(projects)).WithHint("Run `belay init` in the folder of each.")
	default:
		return engine.LoadProject(filepath.Join(root, projects[0]))
	}
}

// writeForProject writes a config with a stack for each of the project's.
func (o Options) writeForProject(ctx context.Context, root string, project *engine.Project) ([]string, error) {
	if o.Project != "" && o.Project != project.Name {
		return nil, fault.New(fault.Input, "%s names the project %s", project.File, project.Name).WithHint("Leave --project out.")
	}

	address, err := o.backendOf(ctx, project)
	if err != nil {
		return nil, err
	}
	// Pulumi is asked at the URL that belay would open.
	if normal := backend.Normalize(address); normal != address {
		o.Environ = append(slices.Clone(o.Environ), backendVariable+"="+normal)
	}
	organization, stacks, notes, err := o.stacksOf(ctx, project)
	if err != nil {
		return nil, err
	}

	cfg := &config.Config{File: o.File, Project: project.Name, Backend: forConfig(address, root, project),
		Stacks: map[string]config.Stack{}}
	if service.Serves(cfg.Backend) {
		cfg.Backend = strings.TrimSuffix(strings.TrimSuffix(cfg.Backend, "/")+"/"+organization, "/")
		cfg.Records = localRecords
	}

	dir, _ := filepath.Rel(root, project.Dir) // Both are absolute.
	var names []string
	for _, stack := range stacks {
		chosen, note := o.contextOf(ctx, project, stack)
		if note != "" {
			notes = append(notes, note)
		}
		names = append(names, stack.name)
		cfg.Stacks[stack.name] = config.Stack{Program: filepath.ToSlash(dir), Cluster: config.Cluster{Context: chosen}}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if err := create(o.File, projectConfig(cfg, names, o.contexts())); err != nil {
		return nil, err
	}

	notes = append(notes, fmt.Sprintf("wrote %s: the Pulumi project %s, with the %s %s",
		o.File, project.Name, map[bool]string{true: "stack", false: "stacks"}[len(names) == 1], strings.Join(names, ", ")))
	if chosen := cfg.Stacks[names[0]].Cluster.Context; chosen != "" {
		return append(notes, fmt.Sprintf("Next: check that %s is the cluster you mean, then run `%s`.", chosen, o.plan(names[0]))), nil
	}
	return append(notes, "Next: if the program uses the default Kubernetes provider, set cluster.context. Then run `"+
		o.plan(names[0])+"`."), nil
}

const backendVariable = "PULUMI_BACKEND_URL"

// backendOf chooses as Pulumi does.
func (o Options) backendOf(ctx context.Context, project *engine.Project) (string, error) {
	if chosen := cmp.Or(o.Getenv(backendVariable), project.Backend); chosen != "" {
		return chosen, nil
	}

	cli := engine.LookPath("pulumi", filepath.SplitList(o.Getenv("PATH")))
	address, err := service.Login{Environ: o.Environ, Home: engine.Home(o.Getenv), CLI: cli}.Current(ctx)
	if address == "" && o.Getenv("PULUMI_ACCESS_TOKEN") != "" {
		address = "https://api.pulumi.com"
	}
	if address == "" {
		return "", cmp.Or[error](err, fault.New(fault.Input,
			"Pulumi has no backend here, so belay cannot tell where the stacks are; run `pulumi login` first"))
	}
	return address, nil
}

// forConfig returns a backend's URL as the config is to have it.
func forConfig(address, root string, project *engine.Project) string {
	if parsed, err := url.Parse(address); err == nil {
		if _, hasPassword := parsed.User.Password(); hasPassword || parsed.Query().Has("password") {
			return "${" + backendVariable + "}" // The config is meant to be committed.
		}
	}

	// A relative folder starts at the project, and in the config at that.
	dir, isFile := strings.CutPrefix(address, "file://")
	isRelative := !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "~")
	if isFile && isRelative {
		dir, _ = filepath.Rel(root, filepath.Join(project.Dir, dir)) // Both are absolute.
		return "file://" + filepath.ToSlash(dir)
	}
	return address
}

// stacksOf asks Pulumi, and goes by the stack files if that fails. organization is set if all stacks name the same one.
func (o Options) stacksOf(
	ctx context.Context, project *engine.Project,
) (organization string, stacks []projectStack, notes []string, _ error) {
	listed, listErr := project.Stacks(ctx, o.Environ)
	if listErr != nil {
		listed = project.StackFiles()
		notes = []string{"went by the stack files, since " + listErr.Error()}
	}

	var owners []string
	for _, full := range listed {
		parts := strings.Split(full, "/")
		if name := parts[len(parts)-1]; o.Stack == "" || name == o.Stack {
			stacks = append(stacks, projectStack{name: name, fullName: full})
			owners = append(owners, strings.Join(parts[:min(len(parts)-1, 1)], ""))
		}
	}

	switch owners = slices.Compact(owners); {
	case len(stacks) == 0:
		name := cmp.Or(o.Stack, "dev")
		stacks = []projectStack{{name: name, fullName: name, isAbsent: listErr == nil}}
		return "", stacks, append(notes, "found no stack "+name+": make it with `pulumi stack init "+name+"`"), nil
	case len(owners) > 1:
		return "", nil, nil, fault.New(fault.Input, "the project has stacks in several organizations, and a config is for one:%s",
			text.Bullets(listed)).WithHint("Name a stack, as in `belay init %s`.", stacks[0].name)
	default:
		return owners[0], stacks, notes, nil
	}
}

func projectConfig(cfg *config.Config, names, contexts []string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "project: %s\nbackend: %s\n", quote(cfg.Project), quote(cfg.Backend))
	if cfg.Records != "" {
		b.WriteString("# belay's snapshots and lease are kept out of git. For a team or for CI, name a bucket that you share.\n")
		fmt.Fprintf(&b, "records: %s\n", quote(cfg.Records))
	}

	b.WriteString("stacks:\n")
	for _, name := range names {
		stack := cfg.Stacks[name]
		fmt.Fprintf(&b, "  %s:\n    program: %s\n", quote(name), quote(stack.Program))
		if stack.Cluster.Context != "" {
			fmt.Fprintf(&b, "    cluster:\n      context: %s\n", quote(stack.Cluster.Context))
			continue
		}

		b.WriteString("    # If the program uses the default provider, name its context. belay never uses the current one.\n")
		for _, context := range append(slices.Clip(contexts), placeholder)[:max(len(contexts), 1)] {
			fmt.Fprintf(&b, "    # cluster: {context: %s}\n", quote(context))
		}
	}
	return b.String()
}
